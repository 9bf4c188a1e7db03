#!/bin/sh
# Writes a row to each replica, and reads it from every replica of its shard.
. "${0%/*}/as_user.sh"

table=moorage_verify.probe
drop='DROP DATABASE IF EXISTS moorage_verify SYNC'
give_up() {
  for one in $servers; do ask "$one" "$drop" 2>&1; done
  is_excused && cannot_tell "the networks or rights of $user keep the check out. $(why)"
  fail "$1. $(why)"
}
has_rows() {
  found=$(ask "$1" "SELECT uniqExact(writer) FROM $table") || return
  [ "$found" = "$2" ] || { echo "It has $found of $2" >&2; return 1; }
}

become 0
for server in $servers; do
  try "${server%:*} does not let $user in" ask "$server" 'SELECT 1'
  try "${server%:*} cannot drop the table of an earlier check" ask "$server" "$drop"
done
shard=0
while read -r sort replicas; do
  shard=$((shard + 1)) count=0
  # Dropping a table's last replica removes its path from the Keeper. Each run takes a new path, so
  # that what a lost server left there is in nobody's way.
  path=$KEEPER_PATH-$shard-$(date +%s)
  for server in $replicas; do
    name=${server%:*} count=$((count + 1)) engine=MergeTree
    [ "$sort" = replicated ] && engine="ReplicatedMergeTree('$path', '$name')"
    try "$name makes no database" ask "$server" 'CREATE DATABASE IF NOT EXISTS moorage_verify'
    try "$name makes no $sort table" ask "$server" \
      "CREATE TABLE IF NOT EXISTS $table (writer String) ENGINE = $engine ORDER BY writer"
    try "$name takes no row" ask "$server" "INSERT INTO $table SELECT '$name'"
  done
  for server in $replicas; do
    try "${server%:*} lacks rows that its shard took" has_rows "$server" "$count"
  done
done <<END
$SHARDS
END
for server in $servers; do
  try "${server%:*} cannot drop the table" ask "$server" "$drop"
done
