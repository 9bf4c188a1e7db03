#!/bin/sh
# shellcheck shell=busybox
# The first and the last container of a backup Job: `fetch` and `store`. It needs only BusyBox.
#
# A backup is the folder TIME-OWNER. It counts once it has backup.json, which is written last.
# Its lineage is its owner, its environment and its data. A backup prunes only its own lineage.
. "${0%/*}/common.sh"

export RCLONE_CONFIG=/dev/null RCLONE_S3_NO_CHECK_BUCKET=true RCLONE_LOG_FORMAT=nolevel
export RCLONE_CONTIMEOUT=20s RCLONE_RETRIES=2 RCLONE_LOW_LEVEL_RETRIES=3
top=":s3:$BUCKET/$FOLDER"
owner=$(echo "$NAMESPACE/$NAME/${OWNER:?}" | sha256sum | cut -c 1-8)
a_backup='[0-9]\{8\}T[0-9]\{6\}Z-[0-9a-f]\{8\}'
column_names='id base purpose lineage environment data amount checksum'

# Sets, oldest first: `begun`, `described` and `kept` to folders, `heads` to what head.awk prints of
# each description, and `whole` to "ID FULL-BACKUP PURPOSE LINEAGE" for each that can be restored.
survey() {
  listed=$(try "The bucket $BUCKET cannot be read. Check spec.backup.s3" rclone lsf -R --max-depth 2 --files-only "$top/")
  begun=$(folders_with '.*')
  described=$(folders_with backup.json)
  kept=$(folders_with kept)
  heads=$(for one in $described; do head_of "$one" || exit; done)
  whole=$(columns id base purpose lineage | awk '
    { if ($2 == "-") { full[$1] = 1; $2 = $1 } }
    $2 in full')
}

folders_with() { echo "$listed" | sed -n "s|^\($a_backup\)/$1\$|\1|p" | sort -u; }

# Prints nothing for a description that makes no sense. Such a backup is neither listed nor pruned.
head_of() {
  text=$(try "The description of $1 cannot be read" rclone cat "$top/$1/backup.json") || exit
  printf '%s\n' "$text" | LC_ALL=C awk -v id="$1" -v columns="$column_names" -f "${0%/*}/head.awk"
}

# For each head, the values of these keys. One that is empty or absent is a dash.
columns() {
  printf '%s\n' "$heads" | awk -v columns="$column_names" -v keys="$*" '
    BEGIN { for (n = split(columns, name, " "); n; n--) place[name[n]] = n; count = split(keys, key, " ") }
    NF { for (n = 1; n <= count; n++) printf "%s%s", $(place[key[n]]), (n < count ? " " : "\n") }'
}

field() { columns id "$2" | awk -v id="$1" '$1 == id && $2 != "-" { print $2 }'; }

is_in() { echo "$2" | grep -qxF "$1"; }

# A copy of what a restore replaced is never the newest, nor a base, nor one of those to keep.
own_backups() { echo "$whole" | grep "^[^ ]*-$owner " | grep -v ' replaced ' || true; }

of_lineage() { own_backups | awk -v lineage="$lineage" '$4 "" == lineage ""'; }

# "LINEAGE DATA ID PURPOSE AMOUNT" of our backups of this environment, newest first.
lineages() {
  columns id environment lineage data purpose amount | sort -r |
    awk -v owner="-$owner\$" -v own="${ENVIRONMENT:--}" '
      $1 ~ owner && $2 "" == own "" && $3 != "-" { print $3, $4, $1, $5, $6 }'
}

report() {
  is_own=false is_whole=false is_kept=false
  case $1 in *-"$owner") is_own=true ;; esac
  if echo "$whole" | grep -q "^$1 "; then is_whole=true; fi
  if is_in "$1" "$kept"; then is_kept=true; fi
  printf '%s\n' "$heads" |
    LC_ALL=C awk -v id="$1" -v more="\"own\":$is_own,\"whole\":$is_whole,\"kept\":$is_kept" '
      $1 == id { print "backup: " substr($0, index($0, "{")) more "}" }'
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
  while id=$(date -u +%Y%m%dT%H%M%SZ)-$owner && is_in "$id" "$begun"; do sleep 1; done
  base=$(choose_base)
  try "The scratch volume cannot be written" into "$WORK/lineages" lineages
  try "The scratch volume cannot be written" into "$WORK/base-lineage" field "$base" lineage
  try "The bucket cannot be written" rclone touch "$top/$id/started"
}

download() {
  id=${BACKUP:-$(own_backups | tail -n 1 | cut -d ' ' -f 1)}
  [ -n "$BACKUP" ] || newest_is_whole
  [ -n "$id" ] || fail "This installation has no backup of its own in $BUCKET/$FOLDER yet. Run moorage backup create"
  [ -n "$(field "$id" id)" ] || fail "$BUCKET/$FOLDER has no backup $id with a readable description"
  base=$(field "$id" base)
  echo "$whole" | grep -q "^$id " || fail "The backup $id adds to $base, which is gone"
  try "The backup $id cannot be downloaded" rclone copy "$top/$id/files" "$WORK/files"
  [ "$(checksum)" = "$(field "$id" checksum)" ] ||
    fail "The backup $id is damaged: its files are not those that were uploaded"
}

# A drill must not pass on an older backup because the newest is broken.
newest_is_whole() {
  for one in $(echo "$described" | grep -e "-$owner"); do
    [ "$one" \> "$id" ] && [ "$(field "$one" purpose)" != replaced ] && id=$one
  done
  true
}

describe() {
  printf '{"format":1,"id":"%s","base":"%s","purpose":"%s","checksum":"%s",' \
    "$id" "$base" "$PURPOSE" "$(checksum)"
  printf '"lineage":"%s","environment":"%s","data":"%s","amount":%s,' \
    "$lineage" "$ENVIRONMENT" "$data" "$amount"
  printf '"kind":"%s","source":"%s","size":%s,"facts":%s,"found":%s,\n' \
    "$KIND" "$NAMESPACE/$NAME" "$size" "$(or_empty facts.json)" "$(cat "$WORK/found")"
  printf '"tables":[\n%s\n],\n' "$(sed '$!s/$/,/' "$WORK/tables")"
  printf '"manifest":%s}\n' "$(or_empty manifest.json)"
}

or_empty() { if [ -e "$FACTS/$1" ]; then cat "$FACTS/$1"; else echo '{}'; fi; }

# Before this one counts, so that no run can see the drop and miss the mark.
keep_the_one_before_a_drop() {
  previous=$(awk -v lineage="$lineage" -v amount="$amount" '
    $1 "" == lineage "" && $4 != "replaced" { if (amount * 10 < $5 + 0) print $3; exit }' "$WORK/lineages")
  [ -n "$previous" ] && [ "$PURPOSE" != replaced ] || return 0
  try "The bucket cannot be written" rclone touch "$top/$previous/kept"
  echo "This backup holds under a tenth of $previous, which stays until you delete it"
}

upload() {
  try "The backup cannot be uploaded" rclone copy "$WORK/files" "$top/$id/files"
  try "The upload differs from the backup" rclone check "$WORK/files" "$top/$id/files"
  sizes=$(try "The backup cannot be measured" rclone lsf -R --files-only --format s "$top/$id")
  size=$(echo "$sizes" | awk '{ sum += $1 } END { printf "%.0f", sum }')
  amount=$size
  [ ! -e "$WORK/amount" ] || amount=$(cat "$WORK/amount")
  keep_the_one_before_a_drop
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

# Those that stay whatever their age, with the full backups that they need: the last before a drop,
# and one from before an upgrade for KEEP further backups.
spared() {
  of_lineage | sort -r | awk -v keep="$KEEP" -v kept="$(echo "$kept" | tr '\n' ' ')" '
    index(kept, $1) || ($3 == "upgrade" && later <= keep + 0) { print $1; print $2 }
    $3 == "regular" { later++ }'
}

# Of this lineage, all that is older than the full backup which the oldest to keep needs. Of this
# owner, what never got a description. The newest goes first, so that no backup outlives its base.
prune() {
  regular=$(of_lineage | grep ' regular ')
  oldest=$(echo "$regular" | tail -n "$KEEP" | cut -d ' ' -f 2 | sort | head -n 1)
  [ "$(echo "$regular" | wc -l)" -ge "$KEEP" ] || oldest=
  staying=$(spared)
  for one in $(echo "$begun" | grep -e "-$owner" | sort -r); do
    if ! is_in "$one" "$described"; then
      [ "$one" \> "$id" ] || remove "$one"
    elif [ "$one" \< "$oldest" ] && [ "$(field "$one" lineage)" = "$lineage" ]; then
      is_in "$one" "$staying" || remove "$one"
    fi
  done
}

finish_backup() {
  if [ -e "$WORK/nothing" ]; then
    remove "$id"
    return
  fi
  [ -s "$WORK/data" ] || fail "The backup does not say which data it is of"
  data=$(cat "$WORK/data") lineage=$(cat "$WORK/lineage")
  : "${lineage:=$(echo "$owner/$ENVIRONMENT/$data" | sha256sum | cut -c 1-8)}"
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
