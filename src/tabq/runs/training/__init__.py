"""`tabq.train`, for a table and for a DQN: the run, its file, and when it stops."""
