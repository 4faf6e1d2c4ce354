"""Following the random draws of a step function."""
