#!/bin/bash
# Starts a Cassandra node through its image's entrypoint, with what the image has no variable for.
#   SYNC_EVERY_WRITE      if set, a write is on disk before it is acknowledged
#   CASSANDRA_PASSWORD    if set, clients log in as `cassandra` with it
set -u
config=$CASSANDRA_CONF/cassandra.yaml
ready=/tmp/login-is-set

# replace KEYS LINE...: drops the top-level keys that match the pattern, and adds the lines.
replace() {
  rest=$(awk -v keys="^$1:" '/^[^ #]/ { drop = $0 ~ keys } !drop' "$config") || exit
  shift
  printf '%s\n' "$rest" "$@" > "$config" || exit
}

# cql PASSWORD STATEMENT...: through files, so that no list of processes shows a password.
cql() {
  printf '[authentication]\nusername = cassandra\npassword = %s\n' "$1" > cqlshrc
  shift
  printf '%s;\n' "$@" > statements
  HOME=$PWD cqlsh --cqlshrc=cqlshrc --file=statements
}

number_after() { sed -n "s/.*\"$1\": \"\{0,1\}\([0-9]*\).*/\1/p" answer; }

# Takes one step, and succeeds if none is left. A node may be killed between any two.
#
# Cassandra keeps one copy of the login, whose node would be a single point of failure. A login
# reads a quorum, so copies are added one at a time, and the read at ALL fills each new one.
step() {
  if ! cql "$CASSANDRA_PASSWORD" \
    "SELECT JSON count(*) AS peers FROM system.peers" \
    "SELECT JSON replication FROM system_schema.keyspaces WHERE keyspace_name = 'system_auth'" \
    "CONSISTENCY ALL" \
    "SELECT * FROM system_auth.roles" > answer 2> problem; then
    cql cassandra "ALTER ROLE cassandra WITH PASSWORD = '${CASSANDRA_PASSWORD//\'/\'\'}'" &> /dev/null
    return 1
  fi
  copies=$(number_after replication_factor)
  if [ "${copies:=3}" -ge 3 ] || [ "$copies" -gt "$(number_after peers)" ]; then return 0; fi
  more="{'class': 'SimpleStrategy', 'replication_factor': $((copies + 1))}"
  cql "$CASSANDRA_PASSWORD" "ALTER KEYSPACE system_auth WITH replication = $more" &> problem
  return 1
}

set_login() {
  umask 077
  cd "$(mktemp -d)" || exit
  said=
  until step; do
    last=$(grep . problem | tail -n 1)
    [ "$last" = "$said" ] || echo "The login is not set up yet: $last"
    said=$last
    if grep -q 'Cannot achieve consistency' problem; then
      touch "$ready" # other nodes are down, and may start only once this one is ready
      sleep 10
    fi
    sleep 2
  done
  touch "$ready"
}

if [ "${SYNC_EVERY_WRITE:-}" ]; then
  replace 'commitlog_sync[a-z_]*' 'commitlog_sync: batch'
  case $CASSANDRA_VERSION in
    3.*) replace commitlog_sync_batch_window_in_ms 'commitlog_sync_batch_window_in_ms: 2' ;;
  esac
fi
if [ "${CASSANDRA_PASSWORD:-}" ]; then
  replace authenticator 'authenticator: PasswordAuthenticator'
  rm -f "$ready"
  set_login &
fi
exec docker-entrypoint.sh "$@"
