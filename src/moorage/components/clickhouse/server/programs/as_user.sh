#!/bin/sh
# What the Jobs of `verify` share. They read the variables that `client.variables` gives.
# User N has USER_N, PASSWORD_N and EXCUSE_N: the error codes that its own limits may cause.
. "${0%/*}/lib.sh"
. "${0%/*}/client.sh"
exec >/dev/null

# A server that has just started can take a minute to find the Keepers.
retry_seconds=60
user='' excuse=''

# The client takes the password from its environment, so that it is in no argument.
become() {
  eval "user=\$USER_$1 excuse=\$EXCUSE_$1 CLICKHOUSE_PASSWORD=\$PASSWORD_$1"
  export CLICKHOUSE_PASSWORD
}
ask() {
  timeout 20 clickhouse-client --config-file "$config" ${SECURE:+--secure} \
    --host "${1%:*}" --port "${1##*:}" --user "$user" --query "$2" </dev/null
}
is_excused() { [ -n "$excuse" ] && echo "$said" | grep -qE "Code: ($excuse)\."; }
is_final() { is_excused; }
why() { echo "$said" | grep -m 1 'Code: ' || echo "${said:-No answer in 20 s}" | tail -n 1; }
