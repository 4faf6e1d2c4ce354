"""Q-tables and arrays made elsewhere, lined up with a problem."""
