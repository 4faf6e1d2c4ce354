"""`tabq.compare`: many seeds and settings, on many cores or many machines."""
