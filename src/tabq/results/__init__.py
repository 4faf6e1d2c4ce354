"""What every result can do, its files, and the verbs that need no learning."""
