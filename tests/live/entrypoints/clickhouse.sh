#!/bin/sh
# Under the name clickhouse-ROLE, it is that program.
exec "$PYTHON" -S /clickhouse/program.py "${0##*-}" "$@"
