"""The kinds. Each is a pure function from a manifest to a blueprint."""
