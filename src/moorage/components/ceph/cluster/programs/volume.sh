#!/bin/sh
# volume.sh FOLDER: writes a file there, and reads it back.
. "${0%/*}/lib.sh"

own=$(mktemp -d) && head -c 1048576 /dev/urandom >"$own/written" || exit 1
try "The volume cannot be written" dd if="$own/written" of="$1/sample" bs=1M conv=fsync status=none
# A direct read comes from Ceph, and not from the node's cache.
try "The volume cannot be read" dd if="$1/sample" of="$own/read" bs=1M iflag=direct status=none
[ "$(sha256sum <"$own/written")" = "$(sha256sum <"$own/read")" ] ||
  fail "The volume gives back other data than was written"
