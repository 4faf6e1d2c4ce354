"""Learning from a log: the table, and what its policy is worth on rows it has not seen."""
