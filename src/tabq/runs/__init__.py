"""Whole jobs (train, solve, fit, compare) and their saved results."""
