"""Folders for Flux and Argo CD. `layout.py` has what the two share."""
