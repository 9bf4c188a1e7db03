"""The operator's tasks: the id that names a spec, and what the status says has become of it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from moorage.base.objects import Json, Ref, compact, dig, digest, named
from moorage.blueprint import ClusterView, UpkeepWrite
from moorage.blueprint.workloads import is_ready
from moorage.components.clickhouse.crds import KEEPER
from moorage.components.clickhouse.server.object_kinds import keeper_roll
from moorage.components.clickhouse.server.observed import Observed, is_on
from moorage.errors import AccessDenied


def finished_task(obj: Json) -> str:
    """The task that the status speaks of. A Keeper leaves its list of tasks blank."""
    listed = dig(obj, "status", "taskIDsCompleted", 0)
    return str(listed or dig(obj, "status", "normalizedCompleted", "spec", "taskID", default=""))


def with_task_id(body: Json, live: Json | None) -> Json:
    """Names the spec, so that a wait can tell its outcome from the previous one's.

    The operator never retries an unchanged spec, so an aborted task gets a successor.
    """
    task = digest([body["spec"], body["metadata"]])[:16]
    live_task = str(dig(live, "spec", "taskID", default=""))
    if live and live_task.startswith(task):
        task = next_attempt(live_task) if is_aborted(live) else live_task
    return body | {"spec": compact(body["spec"]) | {"taskID": task}}


def next_attempt(task: str) -> str:
    first, _, attempt = task.partition("-")
    return f"{first}-{int(attempt) + 1 if attempt.isdecimal() else 2}"


def is_aborted(obj: Json) -> bool:
    """Whether the operator gave up on the current spec."""
    started = dig(obj, "status", "normalized", "spec", "taskID")
    is_current = dig(obj, "spec", "taskID") in (finished_task(obj), started)
    return is_current and dig(obj, "status", "status") == "Aborted"


def is_completed(obj: Json) -> bool:
    task: str = obj["spec"].get("taskID")
    return finished_task(obj) == task and dig(obj, "status", "status") == "Completed"


def writes(live: Json, cluster: ClusterView, began: float) -> Iterator[UpkeepWrite]:
    one, task = Observed(live), dig(live, "spec", "taskID")
    is_running = not (
        is_on(dig(live, "spec", "stop")) or dig(live, "metadata", "deletionTimestamp")
    )
    if task and is_running and is_completed(live) and (gone := _lost_claims(one, cluster)):
        outcome = f"handed to the operator again, to make {', '.join(gone)} anew"
        yield UpkeepWrite(live, outcome, {"spec": {"taskID": next_attempt(task)}})
    elif one.crd == KEEPER:
        yield from keeper_roll.writes(live, cluster, began)


def _lost_claims(one: Observed, cluster: ClusterView) -> list[str]:
    with contextlib.suppress(AccessDenied):
        found = {Ref.of(claim).name for claim in cluster.find(one.made("PersistentVolumeClaim"))}
        serving = {Ref.of(pod).name for pod in cluster.find(one.made("Pod")) if is_ready(pod)}
        return [
            host.claim_name(template)
            for host in one.hosts
            if f"{host.stateful_set}-0" not in serving
            for template in host.claims
            if host.claim_name(template) not in found
            and not named(dig(host.pod_template, "spec", "volumes"), template)
        ]
    return []
