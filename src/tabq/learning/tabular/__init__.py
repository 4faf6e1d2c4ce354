"""Learning a table: update rules, exploration, restarts and replay, and the loops around them."""
