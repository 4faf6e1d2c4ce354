"""Results as people see them: reports, plots, replays and notebooks."""
