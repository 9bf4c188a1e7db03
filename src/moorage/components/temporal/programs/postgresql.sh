#!/bin/bash
# shellcheck disable=SC2154 # it shares variables with data.sh
# What data.sh needs of PostgreSQL. Temporal's tables are in the schema `public`, and no other is
# dumped or replaced.
export PGHOST=${DB_HOST-} PGPORT=${DB_PORT-} PGUSER=${DB_USER-} PGPASSWORD=${DB_PASSWORD-}
export PGCONNECT_TIMEOUT=20 PGOPTIONS='' PGCLIENTENCODING=UTF8
case $TLS in
  verified) export PGSSLMODE=verify-full PGSSLROOTCERT=${CA:-$WORK/public-ca.crt} ;;
  unverified) export PGSSLMODE=require PGSSLROOTCERT=$CA ;; # with a file, it checks the signer
esac

run_psql() { psql --no-psqlrc --quiet --no-password --set=ON_ERROR_STOP=1 "$@"; }
sql() { run_psql --no-align --tuples-only --dbname="$1" --command="$2"; }

# A login may have no right to any database but its own.
on_server() { sql "$1" "$2" 2>/dev/null || sql postgres "$2"; }
exists() { on_server "$1" "SELECT count(*) FROM pg_database WHERE datname = '$1'"; }
create() { sql postgres "CREATE DATABASE \"$1\""; }
tables_in() { sql "$1" "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"; }
server_major() { on_server "$MAIN" "SELECT current_setting('server_version_num')::int / 10000"; }
cluster_ids() { sql "$MAIN" "SELECT substring(encode(data, 'escape') FROM '$1') FROM cluster_metadata_info"; }
client_major() { pg_dump --version | sed 's/[^0-9]*\([0-9]*\).*/\1/'; }

dump() {
  for role in $roles; do
    try "The database $(name_of "$role") cannot be dumped" \
      pg_dump --no-password --format=custom --schema=public --file="$files/$role.dump" "$(name_of "$role")"
  done
}

as_sql() {
  pg_restore --schema=public --no-owner --no-acl --no-comments --no-tablespaces --file=- "$files/$1.dump"
}

count_rows() {
  for role in $roles; do
    as_sql "$role" | LC_ALL=C awk -v role="$role" '
      table == "" && $1 == "COPY" { table = substr($2, length("public.") + 1); rows = bytes = 0; next }
      table != "" && $0 == "\\." { gsub(/"/, "", table); printf "%s %s %.0f %.0f\n", role, table, rows, bytes; table = "" }
      table != "" { rows++; bytes += length }' || return
  done
}

# All that is there goes first, or the tables of a later version would fail the next migration.
EMPTY="SELECT format('DROP %s IF EXISTS %s CASCADE', found.type, found.identity)
FROM pg_depend inside, pg_identify_object(inside.classid, inside.objid, 0) found
WHERE inside.refclassid = 'pg_namespace'::regclass AND inside.refobjid = 'public'::regnamespace
  AND found.type IN ('table', 'view', 'materialized view', 'sequence', 'function', 'type')
  AND NOT EXISTS (SELECT FROM pg_depend part WHERE part.classid = inside.classid
    AND part.objid = inside.objid AND part.deptype IN ('e', 'i'))
\\gexec"

# One transaction. Without the last line, which a cut dump never reaches, it changes nothing.
load() {
  {
    echo "BEGIN; SET client_min_messages = warning; $EMPTY"
    [ "$1" = main ] || echo 'CREATE EXTENSION IF NOT EXISTS btree_gin SCHEMA public;'
    as_sql "$1" && echo 'SET search_path = public;' && afterwards "$@" && echo 'COMMIT;'
  } | run_psql --dbname="$2" >/dev/null &&
    sql "$2" 'SET client_min_messages = error; ANALYZE'
}

read_table() {
  sql "$1" "SELECT count(*) FROM \"$2\" whole_row WHERE length(whole_row::text) > 0"
}

start_trial() {
  export PGHOST=$WORK PGPORT=5432 PGUSER=trial PGSSLMODE=disable PGDATA=$WORK/trial
  try "The throwaway database cannot be made" \
    initdb --username=trial --auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null
  settings="-k $WORK -c listen_addresses= -c fsync=off -c wal_level=minimal -c max_wal_senders=0"
  pg_ctl start --wait --silent --log="$WORK/trial.log" --options="$settings" ||
    fail "The throwaway database does not start. $(grep FATAL "$WORK/trial.log" | tail -n 1)"
}

stop_trial() { pg_ctl stop --silent --mode=immediate 2>/dev/null || true; }
