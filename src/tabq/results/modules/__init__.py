"""A policy as a Python module that needs no tabq."""
