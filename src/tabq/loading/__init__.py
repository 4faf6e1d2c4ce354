"""`tabq.load`: opening a saved result of any kind, and of any earlier format."""
