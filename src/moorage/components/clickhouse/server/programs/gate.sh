#!/bin/bash
# shellcheck disable=SC2154 # it shares variables with data.sh
# Keeps all but moorage and the operator from the data while a restore copies and replaces it.
#
# The gate is a settings profile for everyone else, and a database that notes what else to undo.
# Both are on the server's volume, so they outlast a restart and a killed run. No user is changed.
gate=moorage_restore
# These take rows from a source that will not hand them out again.
queue_engines="'Kafka', 'RabbitMQ', 'NATS', 'S3Queue', 'AzureQueue', 'FileLog'"
quoted_name="concat(toJSONString(database), '.', toJSONString(name))"
staff="SELECT name FROM system.users WHERE name IN ('moorage_backup', 'moorage_restore',
  'clickhouse_operator') OR name IN (SELECT user_name FROM system.settings_profile_elements
  WHERE inherit_profile = 'clickhouse_operator')"

# No query fits into one byte. The limit spares the server's own queries and those from its peers,
# so what is queued for a client still arrives, as it would not if that client lost its rights.
# A user's own profile beats this one. Then the next limit stands in, and a flush must lift it.
limit_clients() {
  taken=$(ask "$1" "list its profiles" "SELECT setting_name FROM system.settings_profile_elements
    WHERE value IS NOT NULL AND ifNull(profile_name, '') != '$gate'")
  limits='max_query_size = 1 CONST'
  if grep -qx max_query_size <<<"$taken"; then
    spare=$(printf '%s\n' max_ast_elements max_ast_depth max_parser_depth | grep -vxF -m 1 "$taken") ||
      fail "Profiles on ${1%:*} set every limit that could keep clients out. Unset max_query_size"
    limits+=", $spare = 1 MIN 1 MAX 999"
  fi
  names=$(ask "$1" "list its users" "SELECT toJSONString(name) FROM ($staff)" | paste -sd ,)
  ask "$1" "keep its clients out" \
    "CREATE SETTINGS PROFILE OR REPLACE $gate SETTINGS $limits TO ALL EXCEPT $names"
}

# Prints what a restart of this server would erase.
volatile() {
  [ -n "${HAS_VOLUMES:-}" ] || { echo "all data of ${1%:*}, which has no volume" && return; }
  [ -z "$KEEPING" ] || ask "$1" "list its tables" "
    SELECT concat('the rows of the Memory table ', $quoted_name) FROM system.tables
    WHERE database IN ($own_databases) AND engine = 'Memory' AND total_rows > 0
      AND NOT startsWith(name, '.') LIMIT 1"
}

require_no_client() {
  for _ in 1 2 3 4 5; do
    open=$(ask "$1" "count its clients" "SELECT sum(value) - 1 FROM system.metrics
      WHERE metric IN ('TCPConnection', 'MySQLConnection', 'PostgreSQLConnection')")
    [ "$open" -gt 0 ] || return 0
    sleep 1
  done
  fail "${1%:*} still has connections from before, and a restart to end them would erase $2." \
    "Stop those clients, and run moorage restore again"
}

# A session keeps the settings that it began with, and only a restart ends them all. On its way
# down a server stores its async inserts. It may lose a Buffer table's rows, which DETACH stores.
end_sessions() {
  restarting=
  for server in $servers; do
    is_done=$(ask "$server" "list its tables" "EXISTS $gate.sessions_ended")
    [ "$is_done" = 0 ] || continue
    at_stake=$(volatile "$server")
    if [ -z "$at_stake" ]; then
      restarting+=" $server"
    elif [ -n "$KEEPING" ]; then
      require_no_client "$server" "$at_stake"
    fi
  done
  for server in $restarting; do
    flush "$server"
    hold "$server" "'Buffer'"
  done
  began=$SECONDS
  for server in $restarting; do
    echo "Restarting ${server%:*}"
    client "$server" 'SYSTEM SHUTDOWN' || true # it may be gone before it answers
  done
  for server in $restarting; do
    until [ "$(client "$server" "SELECT uptime() <= $((SECONDS - began))" 2>/dev/null)" = 1 ]; do
      [ $((SECONDS - began)) -lt 1800 ] || fail "${server%:*} is not back from its restart"
      sleep 1
    done
    release_held "$server"
    ask "$server" "make a table" "CREATE TABLE $gate.sessions_ended (a UInt8) ENGINE = Null"
  done
}

# each SERVER WHAT QUERY: runs the statements that the query gives.
each() {
  statements=$(ask "$1" "$2" "$3")
  while read -r statement; do
    [ -z "$statement" ] || ask "$1" "$statement" "$statement" >/dev/null
  done <<<"$statements"
}

# hold SERVER ENGINES. Each table is noted first, which tells it from those that a person detached.
# One that another of them names, as a Buffer does its destination, goes last.
hold() {
  local settings=("${settings[@]}" --check_{,referential_}table_dependencies=0)
  tables="FROM system.tables WHERE database IN ($own_databases) AND engine IN ($2)
    AND NOT startsWith(name, '.')"
  ask "$1" "note the tables to detach" "INSERT INTO $gate.held SELECT $quoted_name $tables"
  each "$1" "list the tables to detach" "WITH (SELECT groupArray(engine_full) $tables) AS engines
    SELECT concat('DETACH TABLE IF EXISTS ', $quoted_name, ' PERMANENTLY SYNC') $tables
    ORDER BY arrayExists(one -> position(one, concat('''', name, '''')) > 0, engines)"
}

release_held() {
  each "$1" "list its detached tables" \
    "SELECT DISTINCT concat('ATTACH TABLE IF NOT EXISTS ', name) FROM $gate.held"
  ask "$1" "note its detached tables" "TRUNCATE TABLE $gate.held"
}

holds_queues() {
  found=$(ask "$1" "list its detached tables" "SELECT count() FROM $gate.held") || exit
  [ "$found" != 0 ]
}

# A failure shows in `backlog`.
flush() {
  statements=$(ask "$1" "list what is queued" "
    SELECT 'SYSTEM FLUSH ASYNC INSERT QUEUE' FROM system.metrics
    WHERE metric = 'PendingAsyncInsert' AND value > 0
    UNION ALL SELECT concat('OPTIMIZE TABLE ', $quoted_name) FROM system.tables
    WHERE database IN ($own_databases) AND engine = 'Buffer'
    UNION ALL SELECT DISTINCT concat('SYSTEM FLUSH DISTRIBUTED ', $quoted_name,
      (SELECT ifNull(any(concat(' SETTINGS ', setting_name, ' = 999')), '')
        FROM system.settings_profile_elements WHERE profile_name = '$gate' AND max = '999'))
    FROM (SELECT database, table AS name FROM system.distribution_queue WHERE data_files > 0)")
  while read -r statement; do
    [ -z "$statement" ] || patience=600 client "$1" "$statement" || true
  done <<<"$statements"
}

# Prints what is still on its way into a table.
backlog() {
  ask "$1" "list what is queued" "
    SELECT if(metric = 'StorageBufferRows', 'rows in a Buffer table', 'async inserts')
    FROM system.metrics WHERE metric IN ('StorageBufferRows', 'PendingAsyncInsert') AND value > 0
    UNION ALL SELECT concat('inserts queued for ', database, '.', table)
    FROM system.distribution_queue WHERE data_files > 0
    UNION ALL SELECT concat('a refresh of ', database, '.', view) FROM system.view_refreshes
    WHERE status = 'Running'
    UNION ALL SELECT concat('a query of ', user) FROM system.processes
    WHERE query_kind = 'Insert' AND user NOT IN ($staff)"
}

# Rows can pass from a server not yet asked to one that was, so it takes two quiet rounds on end.
drain() {
  quiet=0
  for _ in $(seq 20); do
    waiting=
    for server in $servers; do
      found=$(backlog "$server")
      [ -n "$found" ] || continue
      waiting="${server%:*} still has ${found%%$'\n'*}"
      flush "$server"
    done
    if [ -n "$waiting" ]; then
      quiet=0 stuck=$waiting
      sleep 1
    elif [ $((quiet += 1)) = 2 ]; then
      return
    fi
  done
  fail "$stuck, which a copy would lack. Run moorage apply, mend what holds that up, and restore again"
}

stop_the_servers_own_writes() {
  for server in $servers; do
    hold "$server" "$queue_engines"
    ask "$server" "stop its refreshable views" 'SYSTEM STOP VIEWS'
  done
}

inserts_so_far() {
  for server in $servers; do
    ask "$server" "count its inserts" "SELECT sum(value) FROM system.events WHERE event = 'InsertQuery'"
  done
}

stop() {
  wait_for_others
  for server in $servers; do
    ask "$server" "make a database" "CREATE DATABASE IF NOT EXISTS $gate ENGINE = Atomic"
    ask "$server" "make a table" "CREATE TABLE IF NOT EXISTS $gate.held (name String) ENGINE = Log"
    limit_clients "$server"
    # Some releases fail if there is none. One that writes on shows in `backlog`.
    client "$server" "KILL QUERY WHERE is_initial_query AND user != currentUser()
      AND user NOT IN ($staff) ASYNC" &>/dev/null || true
  done
  end_sessions
  stop_the_servers_own_writes
  [ -z "$KEEPING" ] || drain
}

# The database goes last, so that a run after a kill finds what is left to do.
resume() {
  wait_for_others
  for server in $servers; do
    is_noted=$(ask "$server" "list its tables" "EXISTS $gate.held")
    if [ "$is_noted" = 1 ]; then
      release_held "$server"
      ask "$server" "drop a table" "DROP TABLE IF EXISTS $gate.sessions_ended"
      ask "$server" "start its refreshable views" 'SYSTEM START VIEWS'
      ask "$server" "let its clients in" "DROP SETTINGS PROFILE IF EXISTS $gate"
    fi
    ask "$server" "drop a database" "DROP DATABASE IF EXISTS $gate SYNC"
  done
}
