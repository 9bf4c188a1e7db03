"""The exit codes beside 0 for done and 1 for an error."""

CHANGES_PENDING = 2
REFUSED = 3
UNHEALTHY = 4
