"""Planton's stack inputs, and `convert`."""
