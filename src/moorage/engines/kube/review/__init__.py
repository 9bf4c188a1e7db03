"""What stops a run before its first write, or is worth telling about it."""
