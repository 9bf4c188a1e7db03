#!/bin/bash
# Dumps, tries and loads Temporal's databases. They are known by their roles, `main` and
# `visibility`, so that a backup fits other names too. $BACKEND.sh has what differs:
#   sql DATABASE TEXT      prints the rows of a query
#   exists, create, tables_in, load, read_table    each for one database
#   cluster_ids PATTERN    prints the first match in each row of cluster_metadata_info
#   server_major, client_major, dump, start_trial, stop_trial
#   count_rows             reads the whole dump, and prints "ROLE TABLE ROWS BYTES" for each table
. "${0%/*}/common.sh"
set -o pipefail
: "${VISIBILITY:=}" "${MAY_CREATE:=}" "${TLS:=}" "${CA:=}"
files=$WORK/files
# shellcheck source=postgresql.sh
. "${0%/*}/$BACKEND.sh"

# Visibility comes first. It may then lag behind the main database, but lists nothing unknown.
roles=${VISIBILITY:+visibility }main
name_of() { if [ "$1" = main ]; then echo "$MAIN"; else echo "$VISIBILITY"; fi; }

# From the file of "ROLE DATABASE SCHEMA-VERSION" lines that goes with the dump.
dumped() { awk -v role="$1" -v column="$2" '$1 == role { print $column }' "$files/databases"; }

survey() {
  for role in $roles; do
    name=$(name_of "$role")
    version=$(try "The database $name has no readable Temporal schema" \
      sql "$name" "SELECT curr_version FROM schema_version WHERE db_name = '$name'") || exit
    [ -n "$version" ] || fail "The database $name has no schema version of its own"
    echo "$role $name $version"
  done
}

# Sets `holder` to a database that has tables, and `missing` to one that does not exist.
look_for_data() {
  holder='' missing=''
  for role in $roles; do
    name=$(name_of "$role")
    found=$(try "The database server cannot be reached" exists "$name")
    if [ "$found" = 0 ]; then
      missing=$name
    else
      found=$(try "The database $name cannot be read" tables_in "$name")
      [ -z "$found" ] || holder=$name
    fi
  done
}

require_same_major() {
  major=$(try "The database server cannot be reached" server_major)
  [ "$BACKEND" = mysql ] || [ "$major" = "$(client_major)" ] ||
    fail "The database is PostgreSQL $major, but the client is $(client_major). Set spec.backup.clientVersion: \"$major\""
}

back_up() {
  if [ "$PURPOSE" = replaced ]; then
    look_for_data
    [ -n "$holder" ] || { touch "$WORK/nothing" && return; }
  fi
  require_same_major
  before=$(survey)
  try "The scratch volume cannot be written" into "$files/databases" echo "$before"
  # Temporal makes its id up when it first starts on a database, and a dump carries it along.
  ids=$(try "The database $MAIN cannot be read" cluster_ids '[0-9a-f]{8}-[-0-9a-f]{27}')
  identify "$(echo "${ids:-never-started}" | paste -s -d +)"
  dump
  after=$(survey)
  [ "$before" = "$after" ] || fail "The schema was migrated during the dump"
  try "The dump cannot be read back" into "$files/rows" count_rows
  grep -q '^main executions ' "$files/rows" || fail "The dump holds no table of workflows"
  try "The scratch volume cannot be written" describe
}

describe() {
  awk '{ printf "{\"database\":\"%s\",\"table\":\"%s\",\"rows\":%s,\"bytes\":%s}\n", $1, $2, $3, $4 }' \
    "$files/rows" >"$WORK/tables" &&
    printf '{"backend":"%s","databaseVersion":"%s","database":"%s","schema":"%s","visibilityDatabase":"%s","visibilitySchema":"%s"}' \
      "$BACKEND" "$major" "$(dumped main 2)" "$(dumped main 3)" \
      "$(dumped visibility 2)" "$(dumped visibility 3)" >"$WORK/found"
}

# Temporal finds its schema version under the database's name, and its peers by their last address.
afterwards() {
  echo "DELETE FROM schema_version WHERE db_name <> '$(dumped "$1" 2)';"
  echo "UPDATE schema_version SET db_name = '$2';"
  [ "$1" != main ] || echo "DELETE FROM cluster_membership;"
}

load_all() {
  dumped_roles=$(cut -d ' ' -f 1 "$files/databases")
  for role in $dumped_roles; do
    name=$(name_of "$role")
    found=$(try "The database server cannot be reached" exists "$name")
    [ "$found" != 0 ] || try "The database $name cannot be made" create "$name"
    try "The backup cannot be loaded into $name" load "$role" "$name"
  done
}

# The real load, into a server that listens on no port. In a subshell, which keeps its own address.
trial() (
  MAIN=main VISIBILITY=visibility
  trap stop_trial EXIT
  start_trial
  load_all
  while read -r role table rows _; do
    found=$(try "The table $table cannot be read" read_table "$role" "$table" </dev/null)
    [ "$table" = cluster_membership ] || [ "$table" = schema_version ] || [ "$found" = "$rows" ] ||
      fail "The table $table has $found rows after a restore, and had $rows"
  done <"$files/rows"
)

case $TASK in
  backup) back_up ;;
  drill) trial ;;
  check)
    look_for_data
    [ -z "$holder" ] || refuse_to_overwrite "The database $holder holds data"
    [ -z "$missing" ] || [ -n "$MAY_CREATE" ] ||
      fail "The database $missing does not exist, and the manifest lets moorage make none"
    require_same_major
    trial
    ;;
  load) load_all ;;
esac
