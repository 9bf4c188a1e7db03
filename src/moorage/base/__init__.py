"""What every other package may use. Nothing here knows a manifest or a cluster."""
