#!/bin/bash
# Whether the node at this address takes clients, and cassandra_start.sh has set their login.
test -e /tmp/login-is-set && : < "/dev/tcp/$1/9042"
