# The middle container of a backup Job. A backup's folder has ClickHouse's own files in data/, and
# in files/ the shard count and the list of tables that a drill goes by.
here=${0%/*}
. "$here/common.sh"
set -o pipefail
[ "$TASK" != list ] || exit 0

id=$(cat "$WORK/id") base=$(cat "$WORK/base")
s3_retries=--backup_restore_s3_retry_attempts=15
place() { echo "S3(moorage_backup, '$FOLDER/$1/data')"; }
# A backup names its base too, but by a path that is wrong once the folder has moved.
from_base() { echo "${base:+base_backup = $(place "$base"),}"; }

left_out='system, information_schema, INFORMATION_SCHEMA, moorage_verify'
databases="SELECT name FROM system.databases WHERE name NOT IN ('${left_out//, /\', \'}')"
# The others show the tables of another system.
own_databases="$databases AND engine IN ('Atomic', 'Ordinary', 'Replicated', 'Memory', 'Overlay')"

# ClickHouse follows an error with the query, or with advice.
only_the_error() {
  { said=$("$@" 2>&1 >&3 </dev/null); } 3>&1 && return
  : "${said:=${patience:+No answer in $patience s}}" "${said:=$1 was killed, perhaps for memory}"
  grep -m 1 'Code: ' <<<"$said" >&2 || echo "$said" >&2
  return 1
}

# Prints the tables of every server, each after ROUND, its shard and its replica.
list_tables() {
  query=$(cat "$here/tables.sql") shard=0
  while read -r _ replicas; do
    shard=$((shard + 1)) replica=0
    for server in $replicas; do
      replica=$((replica + 1))
      ask "$server" "list its tables" "${query//OWN_DATABASES/$own_databases}" |
        sed "s/^/$1\t$shard\t$replica\t/" || exit
    done
  done <<<"$SHARDS"
}

# Prints the system tables that hold something made by SQL. What is from a file stays out.
made_by_sql() {
  query="SELECT DISTINCT 'functions' FROM system.functions WHERE origin = 'SQLUserDefined'"
  for table in users roles settings_profiles row_policies quotas; do
    query+=" UNION ALL SELECT DISTINCT '$table' FROM system.$table
      WHERE NOT match(storage, '^(users.xml|ldap)')"
  done
  for server in $servers; do ask "$server" "list its users and functions" "$query"; done | sort -u
}

# Of the listings from before and after a backup, the tables that were there throughout:
#   shard, replica, database, table, engine, data (replicated, own or none), rows, twin, columns
# What replicas share is listed once. Rows are null unless all listings saw the same parts.
recorded() {
  printf '%s\n' "$@" | awk -F '\t' -v OFS='\t' '
    NF { table = $2 OFS ($7 == "own" ? $3 : 0) OFS $4 OFS $5 }
    NF && $1 == 1 && !(table in line) { order[++count] = table; line[table] = $0; mark[table] = $11 }
    NF && $11 "" != mark[table] "" { changed[table] = 1 }
    NF && $1 == 2 { stayed[table] = 1 }
    END {
      for (n = 1; n <= count; n++) {
        $0 = line[table = order[n]]
        if (table in stayed) print $2, $3, $4, $5, $6, $7, table in changed ? "null" : $8, $9, $10
      }
    }'
}

tables_as_json() {
  awk -F '\t' '{
    printf "{\"shard\":%s,\"replica\":%s,\"database\":%s,\"table\":%s,", $1, $2, $3, $4
    printf "\"engine\":\"%s\",\"rows\":%s}\n", $5, $7
  }' "$WORK/files/tables"
}

findings() {
  awk -F '\t' -v version="$version" -v shards="$shards" '
    $6 == "replicated" { keeper = 1 }
    $6 == "own" && $7 != "0" && $2 > replicas { replicas = $2 }
    END {
      printf "{\"version\":\"%s\",\"shards\":%d,\"replicas_needed\":%d,\"needs_keeper\":%s}\n",
        version, shards, replicas ? replicas : 1, keeper ? "true" : "false"
    }' "$WORK/files/tables"
}

write() { try "The scratch volume cannot be written" into "$WORK/$1" "${@:2}"; }

# A server keeps its id on its volume. The list is in the form that `identify` takes.
server_ids() {
  while read -r _ replicas; do
    for server in $replicas; do ask "$server" "tell its id" 'SELECT serverUUID()'; done |
      paste -sd , || exit
  done <<<"$SHARDS" | paste -sd +
}

back_up() {
  wait_for_others
  version=$(ask "$first" "tell its version" 'SELECT version()')
  before=$(list_tables 1)
  extras=$(made_by_sql)
  if [ "$PURPOSE" = replaced ] && [ -z "$before$extras" ]; then
    write nothing true
    return
  fi
  ids=$(server_ids)
  identify "$ids"
  # Decrypted, since the key of a disk may be lost with the servers.
  carry_out backup "BACKUP $(for table in $extras; do printf 'TABLE system.%s, ' "$table"; done)\
ALL EXCEPT DATABASES $left_out $on_cluster TO $(place "$id") \
SETTINGS $(from_base) decrypt_files_from_encrypted_disks = 1"
  # This counts the files that are in its base too.
  amount=$(ask "$first" "measure the backup" "SELECT total_size FROM system.backups WHERE id = '$run'")
  [ -n "$amount" ] || fail "${first%:*} restarted during the backup, which therefore failed"
  after=$(list_tables 2)
  write amount echo "$amount"
  write files/shards echo "$shards"
  write files/tables recorded "$before" "$after"
  write tables tables_as_json
  write found findings
}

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
    refuse_to_overwrite "ClickHouse holds $(echo $extras) that were made by SQL"
  fi
  drill
}

# Server by server, so that this does not depend on a queue in the Keeper.
drop_everything() {
  settings+=(--max_table_size_to_drop=0 --check_{,referential_}table_dependencies=0)
  for server in $servers; do
    statements=$(ask "$server" "list its data" "
      SELECT concat('DROP DATABASE IF EXISTS ', toJSONString(name), ' SYNC') FROM ($databases)
      WHERE name != 'default'
      UNION ALL
      SELECT concat('DROP ', if(create_table_query LIKE 'CREATE DICTIONARY%', 'DICTIONARY', 'TABLE'),
        ' IF EXISTS default.', toJSONString(name), ' SYNC')
      FROM system.tables WHERE database = 'default'")
    while read -r statement; do
      [ -z "$statement" ] || ask "$server" "$statement" "$statement"
    done <<<"$statements"
  done
  # For eight minutes after a plain DROP, such a table still has its path in the Keeper.
  wait_for "the removal of a dropped table" \
    "SELECT table FROM system.dropped_tables WHERE engine LIKE 'Replicated%'"
}

# RESTORE refuses a table that took a special setting to create, and no backup says which one.
permissions() {
  ask "$first" "list its settings" "
    SELECT DISTINCT concat('--', if(alias_for = '', name, alias_for), '=1') FROM system.settings
    WHERE type = 'Bool' AND value = '0' AND NOT readonly AND NOT is_obsolete
      AND match(name, '^allow_(suspicious|experimental|deprecated)_|^enable_.*_(type|index|codec)$')"
}

# Every run starts from nothing, so it does not matter where an earlier one stopped.
load() {
  require_same_shards
  wait_for_others
  require_readable
  permitting=$(permissions)
  settings+=($permitting)
  drop_everything
  carry_out restore "RESTORE ALL $on_cluster FROM $(place "$id") SETTINGS $(from_base) \
allow_different_database_def = 1, create_access = 'replace', create_function = 'replace'"
  present=$(list_tables 1)
  missing=$(awk -F '\t' 'NR == FNR { there[$2 FS $4 FS $5]; next }
    !(($1 FS $3 FS $4) in there) { print $3 "." $4 " of shard " $1; exit }
  ' - "$WORK/files/tables" <<<"$present")
  [ -z "$missing" ] || fail "The restore left out $missing"
}

. "$here/drill.sh"
[ "$TASK" = drill ] || . "$here/servers.sh"
case $TASK in
  backup) log_in moorage_backup "$BACKUP_PASSWORD" ;;
  check | load) log_in moorage_restore "$RESTORE_PASSWORD" ;;
esac
case $TASK in
  backup) back_up ;;
  drill | check | load) "$TASK" ;;
esac
