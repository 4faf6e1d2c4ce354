"""Finding the best parameters of a rule."""
