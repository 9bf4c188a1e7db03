# The first and the last container of a backup Job: `fetch` and `store`. It needs only BusyBox.
#
# A backup is the folder TIME-OWNER. It counts once it has backup.json, which is written last.
. "${0%/*}/common.sh"

export RCLONE_CONFIG=/dev/null RCLONE_S3_NO_CHECK_BUCKET=true RCLONE_LOG_FORMAT=nolevel
export RCLONE_CONTIMEOUT=20s RCLONE_RETRIES=2 RCLONE_LOW_LEVEL_RETRIES=3
top=":s3:$BUCKET/$FOLDER"
owner=$(echo "$NAMESPACE/$NAME/$OWNER" | sha256sum | cut -c 1-8)
a_backup='[0-9]\{8\}T[0-9]\{6\}Z-[0-9a-f]\{8\}'

# Sets, oldest first: `begun` and `described` to folders, `heads` to the first line of each
# description, and `whole` to "ID FULL-BACKUP PURPOSE" for each that can be restored.
survey() {
  listed=$(try "The bucket $BUCKET cannot be read. Check spec.backup.s3" rclone lsf -R --max-depth 2 --files-only "$top/")
  begun=$(echo "$listed" | sed -n "s|^\($a_backup\)/.*|\1|p" | sort -u)
  described=$(echo "$listed" | sed -n "s|^\($a_backup\)/backup.json\$|\1|p" | sort)
  heads=$(for one in $described; do head_of "$one" || exit; done)
  whole=$(echo "$heads" | awk -F '"' '
    $6 != "" { if ($10 == "") full[$6] = 1; root = $10 == "" ? $6 : $10 }
    $6 != "" && root in full { print $6, root, $14 }')
}

head_of() {
  text=$(try "The description of $1 cannot be read" rclone cat "$top/$1/backup.json") || exit
  echo "$text" | sed -n "1{/^{\"format\":1,\"id\":\"$1\",.*},\$/p;}"
}

# A copy of what a restore replaced is never the newest, nor a base, nor one of those to keep.
own_backups() { echo "$whole" | grep "^[^ ]*-$owner " | grep -v ' replaced$' || true; }

field() { echo "$heads" | grep -F "\"id\":\"$1\"" | cut -d '"' -f "$2"; }

report() {
  is_own=false is_whole=false
  case $1 in *-"$owner") is_own=true ;; esac
  if echo "$whole" | grep -q "^$1 "; then is_whole=true; fi
  echo "$heads" | sed -n "/\"id\":\"$1\"/s/.*/backup: &\"own\":$is_own,\"whole\":$is_whole}/p"
}

checksum() { (cd "$WORK/files" && sha256sum -- *) | sha256sum | cut -c 1-64; }

# The last full backup, unless its chain is long enough. After a failure the next backup is full
# too, since the base may be what failed.
choose_base() {
  last=$(own_backups | tail -n 1)
  [ -z "$FULL" ] && [ "$PURPOSE" != replaced ] || return 0
  [ "${last%% *}" = "$(echo "$begun" | grep -e "-$owner" | tail -n 1)" ] || return 0
  full=$(echo "$last" | cut -d ' ' -f 2)
  [ "$(own_backups | grep -c " $full ")" -ge "$FULL_EVERY" ] || echo "$full"
}

begin() {
  while id=$(date -u +%Y%m%dT%H%M%SZ)-$owner && echo "$begun" | grep -qx "$id"; do sleep 1; done
  base=$(choose_base)
  try "The bucket cannot be written" rclone touch "$top/$id/started"
}

download() {
  id=${BACKUP:-$(own_backups | tail -n 1 | cut -d ' ' -f 1)}
  [ -n "$BACKUP" ] || newest_is_whole
  [ -n "$id" ] || fail "This installation has no backup of its own in $BUCKET/$FOLDER yet. Run moorage backup create"
  [ -n "$(field "$id" 6)" ] || fail "$BUCKET/$FOLDER has no backup $id with a readable description"
  base=$(field "$id" 10)
  echo "$whole" | grep -q "^$id " || fail "The backup $id adds to $base, which is gone"
  try "The backup $id cannot be downloaded" rclone copy "$top/$id/files" "$WORK/files"
  [ "$(checksum)" = "$(field "$id" 18)" ] ||
    fail "The backup $id is damaged: its files are not those that were uploaded"
}

# A drill must not pass on an older backup because the newest is broken.
newest_is_whole() {
  for one in $(echo "$described" | grep -e "-$owner"); do
    [ "$one" \> "$id" ] && [ "$(field "$one" 14)" != replaced ] && id=$one
  done
  true
}

describe() {
  printf '{"format":1,"id":"%s","base":"%s","purpose":"%s","checksum":"%s",' \
    "$id" "$base" "$PURPOSE" "$(checksum)"
  printf '"kind":"%s","source":"%s","size":%s,"facts":%s,"found":%s,\n' \
    "$KIND" "$NAMESPACE/$NAME" "$size" "$(or_empty facts.json)" "$(cat "$WORK/found")"
  printf '"tables":[\n%s\n],\n' "$(sed '$!s/$/,/' "$WORK/tables")"
  printf '"manifest":%s}\n' "$(or_empty manifest.json)"
}

or_empty() { if [ -e "$FACTS/$1" ]; then cat "$FACTS/$1"; else echo '{}'; fi; }

upload() {
  try "The backup cannot be uploaded" rclone copy "$WORK/files" "$top/$id/files"
  try "The upload differs from the backup" rclone check "$WORK/files" "$top/$id/files"
  size=$(try "The backup cannot be measured" rclone size --json "$top/$id")
  size=$(echo "$size" | sed 's/.*"bytes":\([0-9]*\).*/\1/')
  try "The description cannot be written" into "$WORK/backup.json" describe
  try "The description cannot be uploaded" rclone copy "$WORK/backup.json" "$top/$id"
}

# The description goes first, so that it no longer counts. The mark goes last, so that the next
# run finds what this one leaves.
remove() {
  for files in /backup.json '/*/**' '/*'; do
    try "$1 cannot be removed" rclone delete --include "$files" "$top/$1"
  done
  echo "Removed $1"
}

# Of our own: all that is older than the full backup which the oldest kept one needs, and what
# never got a description. The newest goes first, so that no backup outlives its base.
prune() {
  oldest=$(own_backups | tail -n "$KEEP" | cut -d ' ' -f 2 | sort | head -n 1)
  [ "$(own_backups | wc -l)" -ge "$KEEP" ] || oldest=
  for one in $(echo "$begun" | grep -e "-$owner" | sort -r); do
    if [ "$one" \< "$oldest" ]; then
      remove "$one"
    elif [ "$one" \< "$id" ] && ! echo "$described" | grep -qx "$one"; then
      remove "$one"
    fi
  done
}

finish_backup() {
  if [ -e "$WORK/nothing" ]; then
    remove "$id"
    return
  fi
  upload
  survey
  echo "$whole" | grep -q "^$id " || fail "The backup $id, or its base, is not in the bucket"
  [ "$PURPOSE" != regular ] || prune
  report "$id"
}

case $1-$TASK in
  fetch-list) ;;
  store-list)
    survey
    for one in $described; do report "$one"; done
    ;;
  fetch-*)
    survey
    try "The scratch volume cannot be written" mkdir -p "$WORK/files"
    # Some database images have none of their own.
    try "The scratch volume cannot be written" cp /etc/ssl/certs/ca-certificates.crt "$WORK/public-ca.crt"
    if [ "$TASK" = backup ]; then begin; else download; fi
    echo "$id" >"$WORK/id"
    echo "$base" >"$WORK/base"
    report "$id" >"$WORK/report"
    ;;
  store-backup)
    id=$(cat "$WORK/id") base=$(cat "$WORK/base")
    finish_backup
    ;;
  store-*) cat "$WORK/report" ;;
esac
