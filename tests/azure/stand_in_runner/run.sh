#!/usr/bin/env bash
# Behaves as the runner's script of this name does: the listener has a process group of its own, is
# stopped with INT, and is started again after code 2. Every other code but 7 becomes 0.
[[ -n $RUNNER_MANUALLY_TRAP_SIG ]] && trap 'kill -INT -- "-$listener"' TERM INT
set -m
while true; do
  "$STAND_IN_PYTHON" -IS listener.py "$@" &
  listener=$!
  wait "$listener"
  code=$?
  ((code == 2)) || break
  echo "Restarting runner..."
done
wait
[[ $code == 7 && -n $ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE ]] && exit 7
echo "Exiting runner..."
