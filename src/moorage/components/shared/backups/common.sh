# What the containers of a backup Job share. They hand over through files in $WORK:
#   id, base   the backup at hand, and the full one that it adds to
#   files/     what is uploaded with it, or was downloaded
#   found      a JSON object on one line: what a backup saw of the system
#   tables     a JSON object on each line, one for each table
#   nothing    is there if a restore found no data to keep a copy of
set -eu
: "${PURPOSE:=regular}" "${FULL:=}" "${BACKUP:=}" "${OVERWRITE:=}"

# The last line of output is what moorage shows.
fail() {
  echo "$*" >&2
  exit 1
}

# try CAUSE COMMAND...: if the command fails, so does the Job, with the cause and its last error.
try() {
  cause=$1
  shift
  { said=$("$@" 2>&1 >&3); } 3>&1 && return
  echo "$said" >&2
  fail "$cause. $(echo "$said" | grep -iE 'error|fatal|fail' | tail -n 1 | grep . || echo "$said" | tail -n 1)"
}

# For a command's output. With `try COMMAND >FILE`, a file that cannot be made would have no cause.
into() {
  file=$1
  shift
  "$@" >"$file"
}

# For `check`, when the system holds data.
refuse_to_overwrite() {
  [ -n "$OVERWRITE" ] ||
    fail "$1, which the restore would replace. Pass --allow $NAME:overwrite-data"
}
