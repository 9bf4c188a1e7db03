"""The default engine: Helm releases and server-side apply."""
