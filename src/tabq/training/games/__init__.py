"""Training on a game."""
