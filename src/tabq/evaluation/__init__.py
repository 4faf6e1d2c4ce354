"""Any policy, and what it is worth: exactly with a model, and from episodes without one."""
