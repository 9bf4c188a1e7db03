#!/bin/bash
# shellcheck disable=SC2153 # SHARDS is one of the pod's variables
# The middle container of a backup Job. A backup's folder has ClickHouse's own files in data/, and
# in files/ the shard count and the list of tables that a drill goes by. A copy of what a restore
# replaced is taken with its queue tables detached, so it has those in definitions/.
here=${0%/*}
. "$here/common.sh"
set -o pipefail
[ "$TASK" != list ] || exit 0

: "${KEEPING:=}" "${LATER:=}" "${LEFT_OUT:=}"
[ "$TASK" = stop ] || [ "$TASK" = resume ] || id=$(cat "$WORK/id") base=$(cat "$WORK/base")
s3_retries=--backup_restore_s3_retry_attempts=15
place() { echo "S3(moorage_backup, '$FOLDER/$1/${2:-data}')"; }
part_with_definitions() { if [ -e "$WORK/files/definitions" ]; then echo definitions; else echo data; fi; }
# A backup names its base too, but by a path that is wrong once the folder has moved.
from_base() { echo "${base:+base_backup = $(place "$base"),}"; }

left_out='system, information_schema, INFORMATION_SCHEMA, moorage_verify, moorage_restore'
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
      WHERE NOT match(storage, '^(users.xml|ldap)') AND name != '$gate'"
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
      printf "{\"version\":\"%s\",\"shards\":%d,\"replicas_needed\":%d,\"needs_keeper\":%s,",
        version, shards, replicas ? replicas : 1, keeper ? "true" : "false"
      printf "\"keeper\":%s}\n", ENVIRON["KEEPER"]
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

# It would lack the queue tables.
require_no_gate() {
  is_shut=$(ask "$first" "list its databases" "EXISTS DATABASE $gate")
  [ "$is_shut" = 0 ] || fail "A restore has not finished. Run moorage restore again, or moorage apply"
}

back_up() {
  wait_for_others
  version=$(ask "$first" "tell its version" 'SELECT version()')
  before=$(list_tables 1)
  extras=$(made_by_sql)
  if [ "$PURPOSE" = replaced ] && [ -z "$before$extras" ] && [ ! -e "$WORK/files/definitions" ]; then
    write nothing true
    return
  fi
  ids=$(server_ids)
  identify "$ids"
  # Decrypted, since the key of a disk may be lost with the servers.
  carry_out backup "BACKUP $(for extra in $extras; do printf 'TABLE system.%s, ' "$extra"; done)\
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

# A backup leaves out what is detached. What the queue tables consume meanwhile is in the copy.
copy_definitions() {
  for server in $servers; do release_held "$server"; done
  carry_out backup \
    "BACKUP ALL EXCEPT DATABASES $left_out $on_cluster TO $(place "$id" definitions) SETTINGS structure_only = 1"
  write files/definitions true
}

keep_a_copy() {
  wait_for_others
  for server in $servers; do
    if holds_queues "$server"; then
      copy_definitions
      break
    fi
  done
  stop_the_servers_own_writes
  drain
  inserts=$(inserts_so_far)
  back_up
  [ "$inserts" = "$(inserts_so_far)" ] ||
    fail "A client wrote, or a server restarted, while the copy was taken. Run moorage restore again"
}

# It needs no server, so a restore knows all this before it makes any.
inspect() {
  own=$id/$(part_with_definitions) full=${base:-none}/data
  both=$own
  [ -z "$base" ] || both="{$id,$base}/data"
  write definitions.sql sed "s|@FOLDER@|$FOLDER|; s|@ID@|$id|; s|@BOTH@|$both|; s|@OWN@|$own|g
    s|@BASE@|$full|g" "$here/definitions.sql"
  found=$(try "The backup $id cannot be read" locally "$WORK/definitions.sql")
  echo "contents: $found" >>"$WORK/report"
}

. "$here/drill.sh"
case $TASK in
  drill | inspect) ;;
  *) . "$here/servers.sh"; . "$here/gate.sh"; . "$here/load.sh" ;;
esac
case $TASK-$PURPOSE in
  drill-* | inspect-*) "$TASK" ;;
  backup-replaced) log_in moorage_restore "$RESTORE_PASSWORD"; keep_a_copy ;;
  backup-*) log_in moorage_backup "$BACKUP_PASSWORD"; require_no_gate; back_up ;;
  *) log_in moorage_restore "$RESTORE_PASSWORD"; "$TASK" ;;
esac
