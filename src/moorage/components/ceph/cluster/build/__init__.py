"""The objects and chart values. `blueprint.py` puts them together."""
