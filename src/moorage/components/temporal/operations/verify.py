"""Proves that a workflow gets through every server, with no worker of ours."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json
from moorage.base.trees import without
from moorage.blueprint.operations import RunJob
from moorage.components.shared import common, network_policy, script_jobs
from moorage.components.temporal import layout, programs
from moorage.components.temporal.build import admin_tools, network
from moorage.components.temporal.layout import Temporal

_HISTORY_PORT = 7234


def checks(manifest: Temporal) -> Iterator[RunJob]:
    command = script_jobs.command(programs, "verify.sh")
    job = admin_tools.single_run(manifest, {"name": "verify", "command": command})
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
