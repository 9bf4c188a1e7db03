#!/bin/sh
# Its usual host is the pod's address.
CQLSH_HOST=$HOSTNAME exec "$PYTHON" -S "$PYTHONPATH/bin/cqlsh" "$@"
