"""Learning from samples: update rules, exploration, schedules and the loops that run them."""
