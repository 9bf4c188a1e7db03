"""Backups of a Temporal whose database is PostgreSQL or MySQL."""
