#!/bin/bash
# shellcheck disable=SC2034,SC2154 # it shares variables with data.sh
# Replaces the servers' data with a backup's, behind the gate.
#
# LATER lists what `load` leaves out, and LEFT_OUT the part of that which `finish` does not add.
# Each is in base64, with a line for each: the database in quotes, and for a table a tab and its name.

# ClickHouse would report success, with shards left out or doubled.
require_same_shards() {
  taken=$(cat "$WORK/files/shards")
  [ "$taken" = "$shards" ] ||
    fail "The backup $id has a shard count of $taken, and this installation of $shards"
}

# The function s3 keeps trying a dead endpoint, and max_execution_time does not stop it.
require_readable() {
  local patience=45
  for server in $servers; do
    for one in $id $base; do
      ask "$server" "read the backup $one" "SELECT line FROM s3(moorage_backup,
        filename = '$FOLDER/$one/data/.backup', format = 'LineAsString') LIMIT 1 FORMAT Null"
    done
  done
}

check() {
  require_same_shards
  require_readable
  present=$(list_tables 1)
  extras=$(made_by_sql)
  if [ -n "$present" ]; then
    refuse_to_overwrite "ClickHouse holds tables, such as $(
      awk -F '\t' 'NR == 1 { print $4 "." $5 }' <<<"$present")"
  elif [ -n "$extras" ]; then
    refuse_to_overwrite "ClickHouse holds ${extras//$'\n'/ } that were made by SQL"
  fi
  drill
}

# A table must be attached to be dropped. With no view left, a queue table then consumes nothing.
drop_held_queues() {
  is_held=
  for server in $servers; do
    is_noted=$(ask "$server" "list its tables" "EXISTS $gate.held")
    if [ "$is_noted" = 1 ] && holds_queues "$server"; then is_held+=" $server"; fi
  done
  for server in ${is_held:+$servers}; do
    each "$server" "list its views" "SELECT concat('DROP TABLE IF EXISTS ', $quoted_name, ' SYNC')
      FROM system.tables WHERE database IN ($own_databases) AND engine IN ('MaterializedView', 'WindowView')"
  done
  for server in $is_held; do release_held "$server"; done
}

# Server by server, so that this does not depend on a queue in the Keeper.
drop_everything() {
  settings+=(--max_table_size_to_drop=0 --check_{,referential_}table_dependencies=0)
  drop_held_queues
  for server in $servers; do
    each "$server" "list its data" "
      SELECT concat('DROP DATABASE IF EXISTS ', toJSONString(name), ' SYNC') FROM ($databases)
      WHERE name != 'default'
      UNION ALL
      SELECT concat('DROP ', if(create_table_query LIKE 'CREATE DICTIONARY%', 'DICTIONARY', 'TABLE'),
        ' IF EXISTS default.', toJSONString(name), ' SYNC')
      FROM system.tables WHERE database = 'default'"
  done
  # For eight minutes after a plain DROP, such a table still has its path in the Keeper.
  wait_for "the removal of a dropped table" \
    "SELECT table FROM system.dropped_tables WHERE engine LIKE 'Replicated%'"
}

# RESTORE refuses a table that took a special setting to create, and no backup says which one.
permit_everything() {
  permitting=$(ask "$first" "list its settings" "
    SELECT DISTINCT concat('--', if(alias_for = '', name, alias_for), '=1') FROM system.settings
    WHERE type = 'Bool' AND value = '0' AND NOT readonly AND NOT is_obsolete
      AND match(name, '^allow_(suspicious|experimental|deprecated)_|^enable_.*_(type|index|codec)$')")
  for flag in $permitting; do settings+=("$flag"); done
}

all_except() {
  base64 -d <<<"$1" | awk -F '\t' '
    NF == 1 { databases = databases (databases ? ", " : " EXCEPT DATABASES ") $1 }
    NF == 2 { tables = tables (tables ? ", " : " EXCEPT TABLES ") $1 "." $2 }
    END { print "ALL" databases tables }'
}

# Every run starts from nothing, so it does not matter where an earlier one stopped.
load() {
  require_same_shards
  wait_for_others
  require_readable
  permit_everything
  drop_everything
  carry_out restore "RESTORE $(all_except "$LATER") $on_cluster FROM $(place "$id") \
SETTINGS $(from_base) allow_different_database_def = 1, create_access = 'replace', \
create_function = 'replace'"
  present=$(list_tables 1)
  missing=$({ base64 -d <<<"$LATER" && echo && echo "$present"; } | awk -F '\t' '
    NR == FNR { if (NF > 2) there[$2 FS $4 FS $5]; else later[$0]; next }
    !(($1 FS $3 FS $4) in there || ($3 FS $4) in later) { print $3 "." $4 " of shard " $1; exit }
  ' - "$WORK/files/tables")
  [ -z "$missing" ] || fail "The restore left out $missing"
}

# What consumes comes once no load will follow, since that would drop the rows that it has taken.
finish() {
  if [ "$LATER" != "$LEFT_OUT" ]; then
    wait_for_others
    permit_everything
    carry_out restore "RESTORE $(all_except "$LEFT_OUT") $on_cluster \
FROM $(place "$id" "$(part_with_definitions)") SETTINGS $(from_base) structure_only = 1, \
allow_different_database_def = 1, allow_different_table_def = 1"
  fi
  resume
}
