#!/bin/sh
# register.sh NAME RETENTION...: makes or updates each namespace. An empty retention is left alone.
# ARCHIVAL has the flags that turn archival on.
#
# A plan knows only what moorage has set. So each namespace notes that, and any longer one is not cut.
# The Job is named after this text without its comments, so a change here runs it again everywhere.
set -e
seconds() { echo "$found" | sed -n "s/.*\"$1\": *\"\([0-9]*\).*/\1/p"; }
while [ "$#" -gt 0 ]; do
  case $2 in
    *d) wanted=$((${2%d} * 86400)) ;;
    *h) wanted=$((${2%h} * 3600)) ;;
    *) wanted=259200 ;;
  esac
  note=moorage_retention=$wanted
  if ! found=$(temporal operator namespace describe --namespace "$1" -o json 2>/dev/null); then
    temporal operator namespace create --namespace "$1" --retention "${2:-72h}" --data "$note"
  elif [ -n "$2" ]; then
    kept=$(seconds workflowExecutionRetentionTtl)
    if [ "${kept:?}" -gt "$wanted" ] && [ "$kept" != "$(seconds moorage_retention)" ]; then
      echo "shorten-retention: the namespace $1 keeps workflows for $((kept / 3600))h, which no" \
        "plan has compared with $2. Set its retention: $((kept / 3600))h and apply. You can" \
        "shorten it from there" >&2
      exit 1
    fi
    temporal operator namespace update --namespace "$1" --retention "$2" --data "$note"
  fi
  # A namespace that exists gets no default. With only the state, it takes the default address.
  # shellcheck disable=SC2086 # several words
  [ -z "${ARCHIVAL:-}" ] || temporal operator namespace update --namespace "$1" $ARCHIVAL
  shift 2
done
