"""The verbs. Each takes what `load` takes, or what it returned, and prints nothing."""
