"""What is learned: the MDP type, and every source that becomes one."""
