"""Helm and its charts: finding, pulling and rendering. Nothing here needs a cluster."""
