"""Calling a step function on many states at once, by tracing it and running the trace on arrays."""
