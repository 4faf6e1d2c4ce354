"""The truth: solving a model, evaluating a policy, grading a table."""
