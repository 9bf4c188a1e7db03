"""`backup`: what the servers need for it, and the Jobs."""
