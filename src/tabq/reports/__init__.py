"""Results as people see them: the sections of a report, and figures."""
