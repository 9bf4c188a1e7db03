#!/bin/sh
# How every program runs a command, and fails with the cause.

# The last line of output is what moorage shows.
fail() {
  echo "$*" >&2
  exit 1
}

# For a check that neither passed nor failed. moorage knows these words.
cannot_tell() { fail "Cannot tell: $*"; }

# try CAUSE COMMAND...: if the command fails, so does the Job, with the cause and its error.
try() {
  cause=$1
  shift
  attempt "$@" || give_up "$cause"
}

# attempt COMMAND...: sets `said` to its errors. It goes on for `retry_seconds`, if that is set.
attempt() {
  [ -z "${retry_seconds:-}" ] || last_try=$(($(date +%s) + retry_seconds))
  until { said=$("$@" 2>&1 >&3); } 3>&1; do
    [ -n "${retry_seconds:-}" ] && ! is_final && [ "$(date +%s)" -lt "$last_try" ] || return 1
    sleep 2
  done
}

# A program may define the next two anew. This one tells whether `said` makes another try useless.
is_final() { false; }

give_up() {
  echo "$said" >&2
  fail "$1. $(echo "$said" | grep -iE 'error|fatal|fail' | tail -n 1 | grep . || echo "$said" | tail -n 1)"
}
