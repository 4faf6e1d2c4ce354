"""Fitted Q-learning, on a simulator that can be put in any state."""
