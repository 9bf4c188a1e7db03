#!/bin/bash
# shellcheck disable=SC2154 # it shares variables with data.sh
# What data.sh needs of MySQL. Both databases are in one dump, and so of one moment.
export MYSQL_PWD=${DB_PASSWORD-}
login=(--no-defaults --host="${DB_HOST-}" --port="${DB_PORT-}" --user="${DB_USER-}" --protocol=tcp)
case $TLS in
  verified) login+=(--ssl-mode=VERIFY_IDENTITY --ssl-ca="${CA:-$WORK/public-ca.crt}") ;;
  unverified) login+=(--ssl-mode=REQUIRED) ;;
  *) login+=(--get-server-public-key) ;;
esac

client() { "$1" "${login[@]}" --default-character-set=utf8mb4 --max-allowed-packet=1G "${@:2}"; }
sql() { client mysql --connect-timeout=20 --batch --skip-column-names ${1:+--database="$1"} --execute="$2"; }

exists() { sql '' "SELECT count(*) FROM information_schema.schemata WHERE schema_name = '$1'"; }
create() { sql '' "CREATE DATABASE \`$1\` CHARACTER SET utf8mb4"; }
tables_in() { sql "$1" 'SHOW TABLES'; }
server_major() { sql '' "SELECT substring_index(version(), '.', 2)"; }
cluster_ids() { sql "$MAIN" "SELECT regexp_substr(convert(data USING latin1), '$1') FROM cluster_metadata_info"; }

write_dump() {
  client mysqldump --single-transaction --no-tablespaces --set-gtid-purged=OFF --no-create-db \
    --hex-blob --column-statistics=0 --databases ${VISIBILITY:+"$VISIBILITY"} "$MAIN" |
    gzip >"$files/dump.sql.gz"
}

dump() { try "The databases cannot be dumped" write_dump; }

# The settings at the top, and the part for one database. It fails for a dump that is cut short.
as_sql() {
  gzip --decompress --stdout "$files/dump.sql.gz" | LC_ALL=C awk -v own="USE \`$(dumped "$1" 2)\`;" '
    /^-- Dump completed/ { whole = 1 }
    /^USE `/ { other = $0 != own; next }
    !other { print }
    END { if (!whole) { print "error: the dump is cut short" > "/dev/stderr"; exit 1 } }'
}

# An INSERT has many rows. Text in quotes goes first, since it may look like the end of one.
count_rows() {
  for role in $roles; do
    as_sql "$role" | LC_ALL=C awk -F '`' -v role="$role" -v text="'[^']*'" '
      /^CREATE TABLE `/ { tables[++count] = $2 }
      /^INSERT INTO `/ {
        table = $2; bytes[table] += length
        gsub(/\\./, ""); gsub(text, ""); rows[table] += 1 + gsub(/\),\(/, "")
      }
      END { for (n = 1; n <= count; n++) printf "%s %s %.0f %.0f\n", role, tables[n], rows[tables[n]], bytes[tables[n]] }' ||
      return
  done
}

# All that is there goes first, or the tables of a later version would fail the next migration.
load() {
  tables=$(tables_in "$2") || return
  {
    echo 'SET foreign_key_checks = 0;'
    for table in $tables; do echo "DROP TABLE \`$table\`;"; done
    as_sql "$1" && afterwards "$@"
  } | client mysql --database="$2"
}

read_table() { sql "$1" "CHECKSUM TABLE \`$2\` EXTENDED; SELECT count(*) FROM \`$2\`" | tail -n 1; }

start_trial() {
  server=(mysqld --no-defaults --datadir="$WORK/trial" --tmpdir="$WORK" --skip-log-bin --log-error-verbosity=1)
  try "The throwaway database cannot be made" "${server[@]}" --initialize-insecure
  "${server[@]}" --skip-networking --mysqlx=OFF --socket="$WORK/mysql.sock" --max-allowed-packet=1G \
    --innodb-flush-log-at-trx-commit=0 --secure-file-priv=NULL 2>"$WORK/trial.log" &
  process=$! login=(--no-defaults --user=root --socket="$WORK/mysql.sock") MYSQL_PWD=''
  until sql '' 'DO 1' 2>/dev/null; do
    kill -0 "$process" 2>/dev/null ||
      fail "The throwaway database does not start. $(grep ERROR "$WORK/trial.log" | head -n 1)"
    sleep 1
  done
}

stop_trial() { kill -KILL "${process-}" 2>/dev/null && wait "$process" 2>/dev/null || true; }
