"""`tabq.train`: the trainers that advance and stop a run, and the results that they fill."""
