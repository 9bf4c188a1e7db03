"""What moorage must know about this system's objects: readiness, pods, restarts and upkeep."""
