#!/bin/sh
# stranger.sh CLOSED [CONTROL]: fails if this pod reaches CLOSED. Each is HOST:PORT of something
# that listens, and CONTROL is one that a stranger may reach.
. "${0%/*}/lib.sh"

# The images have either BusyBox or bash.
reaches() {
  if command -v bash >/dev/null; then
    # shellcheck disable=SC2016 # bash expands them
    timeout 5 bash -c ': </dev/tcp/$0/$1' "${1%:*}" "${1##*:}"
  else
    nc -z -w 5 "${1%:*}" "${1##*:}"
  fi 2>/dev/null
}

if reaches "$1"; then
  fail "A pod that is not one of its own reached $1, so any pod of the cluster can"
fi
if ! getent hosts "${1%:*}" >/dev/null || { [ -n "$2" ] && ! reaches "$2"; }; then
  cannot_tell "the pod that tried cannot reach what it may, either"
fi
