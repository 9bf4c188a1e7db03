#!/bin/sh
# What the containers of a backup Job share. They hand over through files in $WORK:
#   id, base   the backup at hand, and the full one that it adds to
#   files/     what is uploaded with it, or was downloaded
#   found      a JSON object on one line: what a backup saw of the system
#   tables     a JSON object on each line, one for each table
#   amount     how many bytes of data it holds, if that is not the size of its upload
#   data, lineage, lineages, base-lineage    see `identify`
#   nothing    is there if a restore found no data to keep a copy of
. "${0%/*}/lib.sh"
set -eu
: "${PURPOSE:=regular}" "${FULL:=}" "${BACKUP:=}" "${OVERWRITE:=}" "${ENVIRONMENT:=}"

# For a command's output. With `try COMMAND >FILE`, a file that cannot be made would have no cause.
into() {
  file=$1
  shift
  "$@" >"$file"
}

# identify DATA: says which data a backup is of, before it is taken, and sets `base`.
# DATA has the system's own ids. A comma parts those of replicas, and a plus those of shards.
# It continues an earlier backup's lineage if each shard of that one still has one of its replicas.
identify() {
  lineage=$(awk -v now="$1" '
    BEGIN { for (n = split(now, ids, /[+,]/); n; n--) present[ids[n]] = 1 }
    {
      left = shards = split($2, shard, "+")
      for (s = 1; s <= shards; s++)
        for (n = split(shard[s], ids, ","); n; n--) if (ids[n] in present) { left--; break }
    }
    !left { print $1; exit }' "$WORK/lineages")
  base=$(cat "$WORK/base")
  [ -n "$lineage" ] && [ "$lineage" = "$(cat "$WORK/base-lineage")" ] || base=
  try "The scratch volume cannot be written" into "$WORK/data" echo "$1"
  try "The scratch volume cannot be written" into "$WORK/lineage" echo "$lineage"
  try "The scratch volume cannot be written" into "$WORK/base" echo "$base"
}

# For `check`, when the system holds data.
refuse_to_overwrite() {
  [ -n "$OVERWRITE" ] ||
    fail "$1, which the restore would replace. Pass --allow $NAME:overwrite-data"
}
