"""Proves that a workflow gets through every server, with no worker of ours."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json
from moorage.base.trees import without
from moorage.blueprint.operations import RunJob
from moorage.components.shared import common, network_policy
from moorage.components.temporal import layout
from moorage.components.temporal.build import admin_tools, network
from moorage.components.temporal.layout import Temporal

_HISTORY_PORT = 7234

# Each step leans on one more part than those before it, so the first to fail names the part.
# Servers that have just started can take a minute to find each other.
SCRIPT = """\
prefix=moorage-verify-
own=$prefix$(date +%s)
t() { temporal "$@" --command-timeout 10s; }
must() {
  cause=$1; shift; end=$(($(date +%s) + 90))
  until said=$("$@" 2>&1); do
    if [ "$(date +%s)" -ge "$end" ]; then
      clear_up
      echo "$cause. $(echo "$said" | tail -n 1)"
      exit 1
    fi
    sleep 2
  done
}
clear_up() {
  for name in $(t operator namespace list 2>&1 | grep -oE "$prefix[0-9]+" | sort -u); do
    t operator namespace delete --yes -n "$name" >/dev/null 2>&1
  done
}
register() {
  t operator namespace describe -n "$own" || t operator namespace create -n "$own" \\
    --retention 24h --history-archival-state disabled --visibility-archival-state disabled
}
shows() { t workflow list -n "$own" --query "WorkflowType='$1'" | grep -q "$1"; }
schedule() {
  t schedule create -n "$own" --schedule-id "s$(date +%s)" --interval 2s --remaining-actions 1 "$@"
}

must "The frontend does not answer" t operator cluster health
must "The frontend cannot read the database" t operator namespace list
must "The frontend cannot write to the database" register
must "The matching service does not answer" t task-queue describe -n "$own" -t verify
must "The history service starts no workflow" t workflow start -n "$own" -t verify --type Direct
must "A new workflow does not show in visibility" shows Direct
must "The history service makes no Schedule" schedule -t verify --type Scheduled
must "The worker service does not run a Schedule" shows Scheduled
clear_up
exit 0
"""


def checks(manifest: Temporal) -> Iterator[RunJob]:
    job = admin_tools.single_run(manifest, {"name": "verify", "command": ["sh", "-c", SCRIPT]})
    yield RunJob("a scheduled workflow passes through every server, and is listed", job)
    yield network_policy.enforcement_check(_as_a_stranger(manifest))


def _as_a_stranger(manifest: Temporal) -> Json:
    """A Job that tries the history service, which has just been seen to answer."""

    def address(service: str, port: int) -> str:
        return f"{common.service_host(manifest, layout.chart_object(manifest, service))}:{port}"

    port = layout.users_value(manifest, "server", "history", "service", "port") or _HISTORY_PORT
    is_admitted = network.admits_its_namespace(manifest)
    control = address("frontend", network.grpc_port(manifest)) if is_admitted else ""
    command = network_policy.enforcement_command(address("history-headless", port), control)
    job = admin_tools.single_run(manifest, {"name": "stranger", "command": command})
    return without(job, ("spec", "template", "metadata", "labels", layout.INSTANCE))
