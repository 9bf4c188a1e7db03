#!/bin/sh
# Sends a workflow through every server, in a namespace of its own.
. "${0%/*}/lib.sh"
exec >/dev/null

# Servers that have just started can take a minute to find each other.
retry_seconds=90
prefix=moorage-verify-
own=$prefix$(date +%s)

t() { temporal "$@" --command-timeout 10s; }
clear_up() {
  for name in $(t operator namespace list 2>&1 | grep -oE "${prefix}[0-9]+" | sort -u); do
    t operator namespace delete --yes -n "$name" >/dev/null 2>&1
  done
}
give_up() {
  clear_up
  fail "$1. $(echo "$said" | tail -n 1)"
}
register() {
  t operator namespace describe -n "$own" || t operator namespace create -n "$own" \
    --retention 24h --history-archival-state disabled --visibility-archival-state disabled
}
shows() { t workflow list -n "$own" --query "WorkflowType='$1'" | grep -q "$1"; }
schedule() {
  t schedule create -n "$own" --schedule-id "s$(date +%s)" --interval 2s --remaining-actions 1 "$@"
}

# Each step leans on one more part than those before it, so the first to fail names the part.
try "The frontend does not answer" t operator cluster health
try "The frontend cannot read the database" t operator namespace list
try "The frontend cannot write to the database" register
try "The matching service does not answer" t task-queue describe -n "$own" -t verify
try "The history service starts no workflow" t workflow start -n "$own" -t verify --type Direct
try "A new workflow does not show in visibility" shows Direct
try "The history service makes no Schedule" schedule -t verify --type Scheduled
try "The worker service does not run a Schedule" shows Scheduled
clear_up || true
