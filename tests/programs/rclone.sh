#!/bin/sh
# rclone for a bucket that is a folder in $BUCKETS, as far as bucket.sh uses it.
# `make live` runs the same tests with the real one.
for word; do
  shift
  case $word in :s3:*) word=$BUCKETS/${word#:s3:} ;; esac
  set -- "$@" "$word"
done
case $* in
  "lsf -R --max-depth 2 --files-only "*) [ ! -d "$6" ] || { cd "$6" && find . -maxdepth 2 -type f | cut -c 3-; } ;;
  "lsf -R --files-only --format s "*) find "$6" -type f -exec stat -c %s {} + ;;
  "cat "*) cat "$2" ;;
  "touch "*) mkdir -p "${2%/*}" && touch "$2" ;;
  "copy "*) mkdir -p "$3" && if [ -d "$2" ]; then cp -R "$2/." "$3"; else cp "$2" "$3"; fi ;;
  "check "*) diff -r "$2" "$3" >&2 ;;
  "delete --include /backup.json "*) rm -f "$4/backup.json" ;;
  "delete --include /*/** "*) rm -rf "$4"/*/ ;;
  "delete --include /* "*) find "$4" -maxdepth 1 -type f -exec rm {} + ;;
  *) echo "error: the stand-in does not know $*" >&2 && exit 1 ;;
esac
