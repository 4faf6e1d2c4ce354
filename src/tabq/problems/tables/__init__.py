"""Transition tables and logs, from files and data frames as people have them."""
