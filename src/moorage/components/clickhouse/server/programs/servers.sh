#!/bin/bash
# shellcheck disable=SC2034,SC2154 # it shares variables with data.sh
# Talks to the live servers. SHARDS has a line for each shard: a word, then its HOST:PORTs.
export TMPDIR=$WORK
. "$here/client.sh"

shards=$(echo "$SHARDS" | grep -c .)
first=$(echo "$servers" | awk '{ print $1; exit }')
on_cluster=
[ "$servers" = "$first" ] || on_cluster="ON CLUSTER '{cluster}'"

# Whatever the profile `default` says. A thousand retries would outlast any deadline.
settings=(--max_execution_time=0 --join_use_nulls=0 --receive_timeout=3600 "$s3_retries")

# A caller may set `patience`, in seconds.
client() {
  only_the_error ${patience:+timeout "$patience"} \
    clickhouse-client --config-file "$config" ${SECURE:+--secure} "${settings[@]}" \
    --host "${1%:*}" --port "${1##*:}" --user "$user" --format TSVRaw --query "$2"
}

# ask SERVER WHAT QUERY
ask() { try "${1%:*} cannot $2" client "$1" "$3"; }

# The client takes the password from its environment, so that it is in no argument.
log_in() {
  user=$1
  export CLICKHOUSE_PASSWORD=$2
  [ -n "${OWN_IDENTITY:-}" ] || return 0
  # From 26.7 on, a query must ask for the pod's identity. Earlier releases refuse the setting.
  name=$(ask "$first" "list its settings" \
    "SELECT name FROM system.settings WHERE name = 's3_allow_server_credentials_in_user_queries'")
  settings+=(${name:+"--$name=1"})
}

# wait_for WHAT QUERY: until the query finds no row on any server.
wait_for() {
  for server in $servers; do
    told=
    while found=$(ask "$server" "look for $1" "$2 LIMIT 1") || exit; [ -n "$found" ]; do
      [ -n "$told" ] || echo "Waiting for $1 on ${server%:*}: $found"
      told=yes
      sleep 2
    done
  done
}

# A statement goes on when the Job that sent it is killed.
wait_for_others() {
  wait_for "an earlier backup or restore" \
    "SELECT name FROM system.backups WHERE status IN ('CREATING_BACKUP', 'RESTORING')"
}

# carry_out WHAT STATEMENT: sets `run` to its id in system.backups.
# Only the server that took it knows how it goes, until that restarts.
carry_out() {
  echo "$2"
  started=$(ask "$first" "start the $1" "$2 ASYNC")
  run=${started%%$'\t'*}
  query="SELECT concat(toString(status), ' ', splitByChar('\\n', error)[1]) FROM system.backups
    WHERE id = '$run'"
  pause=0 silences=0
  while sleep "$pause"; do
    pause=$((pause < 10 ? pause + 1 : pause))
    if ! state=$(client "$first" "$query" 2>&1); then
      [ $((silences += 1)) -lt 12 ] || fail "${first%:*} stopped answering during the $1. $state"
      continue
    fi
    silences=0
    case $state in
      CREATING_BACKUP\ * | RESTORING\ *) ;;
      BACKUP_CREATED\ * | RESTORED\ *) return ;;
      '') fail "${first%:*} restarted during the $1, which therefore failed" ;;
      *) state=${state%%, Stack trace*} && fail "The $1 failed. ${state#* }" ;;
    esac
  done
}
