#!/bin/bash
# shellcheck disable=SC2154 # it shares variables with data.sh
# Restores each table by itself in a throwaway process, into a twin that has only its columns and
# keys. So nothing needs a Keeper or a special disk, nothing starts to consume, and no row expires.

uuid=00000000-0000-4000-8000-000000000001

# Prints how many rows there are. RESTORE itself notices no damage, so every column is read.
# Unlike CREATE, ATTACH takes the types that the original needed a special setting for.
trial() {
  echo "CREATE DATABASE drill ENGINE = Atomic;
    ATTACH TABLE drill.twin UUID '$uuid' $twin;
    SYSTEM STOP MERGES drill.twin;
    RESTORE TABLE $database.$table AS drill.twin FROM $(place "$id")
    SETTINGS $(from_base) shard_num_in_backup = $shard, replica_num_in_backup = $replica,
      create_table = 'must-exist', allow_different_table_def = 1,
      structure_only = $([ "$data" = none ] && echo 1 || echo 0) FORMAT Null;
    SELECT count() FROM drill.twin WHERE NOT ignore($columns) FORMAT Null;
    SELECT sum(rows) FROM system.parts
    WHERE database = 'drill' AND active AND NOT startsWith(name, 'patch-');"
}

# locally FILE: runs its queries in a throwaway process.
locally() {
  only_the_error clickhouse-local --config-file "$here/bucket.xml" --path "$WORK/drill" \
    --queries-file "$1" --max_threads=2 --max_query_size=100000000 "$s3_retries"
}

drill() {
  count=0
  while IFS=$'\t' read -r shard replica database table _ data rows twin columns; do
    name="$database.$table of shard $shard"
    try "The scratch volume cannot be written" mkdir -p "$WORK/drill/store/000/$uuid"
    write trial.sql trial
    found=$(try "The backup $id fails at $name" locally "$WORK/trial.sql")
    rm -rf "$WORK/drill"
    [ "$rows" = null ] || [ "$rows" = "$found" ] ||
      fail "The backup $id has $found rows of $name, which had $rows"
    echo "Read $name"
    count=$((count + 1))
  done <"$WORK/files/tables"
  echo "All $count tables of $id can be restored"
}
