"""Building the exact model of a step function, and checking it."""
