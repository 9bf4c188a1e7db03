"""The operator's two kinds, the pods that it makes of them, and what it leaves undone."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from moorage.base.objects import (
    Json,
    Ref,
    annotations_of,
    compact,
    dig,
    labels_of,
    map_leaves,
    named,
)
from moorage.blueprint import ClusterView, Upkeep, UpkeepWrite
from moorage.blueprint.object_kinds import ObjectKind
from moorage.blueprint.workloads import is_ready, with_claims
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.object_kinds import health, keeper_roll, restarts
from moorage.components.clickhouse.server.object_kinds.tasks import (
    READINESS,
    is_completed,
    next_attempt,
)
from moorage.components.clickhouse.server.observed import Observed, claim_names, is_on
from moorage.components.clickhouse.server.spec import KEEPER_IMAGE, SERVER_IMAGE
from moorage.errors import AccessDenied

_LOG_IMAGE = "registry.access.redhat.com/ubi8/ubi-minimal:latest"


def _pods(obj: Json) -> Iterator[Json]:
    """As far as admission and mirrors care."""
    one = Observed(obj)
    for host in one.hosts:
        spec = dict(dig(host.pod_template, "spec", default={}))
        containers = list(spec.get("containers") or ())
        if one.crd == KEEPER and not named(containers, "clickhouse-keeper"):
            containers.append({"name": "clickhouse-keeper", "image": f"{KEEPER_IMAGE}:latest"})
        containers = containers or [{"name": "clickhouse", "image": f"{SERVER_IMAGE}:latest"}]
        has_log = one.crd != KEEPER and "logVolumeClaimTemplate" in host.references
        if has_log and not named(containers, "clickhouse-log"):
            containers.append({"name": "clickhouse-log", "image": _LOG_IMAGE})
        marks = {
            "labels": labels_of(obj) | labels_of(host.pod_template),
            "annotations": annotations_of(obj) | annotations_of(host.pod_template),
        }
        spec |= map_leaves(compact({"affinity": spec.get("affinity")}), _without_macros)
        pod = {
            "metadata": map_leaves(compact(marks), _without_macros),
            "spec": spec | {"containers": containers},
        }
        yield with_claims(pod, list(host.claims))


def _without_macros(value: Any) -> Any:
    """The operator fills in such as {shard}, which no label may hold."""
    return re.sub(r"\{\w+\}", "0", value) if isinstance(value, str) else value


def _writes(live: Json, cluster: ClusterView, began: float) -> Iterator[UpkeepWrite]:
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


_kind = partial(
    ObjectKind, readiness=READINESS, health=health.health, pods=_pods, claims=claim_names
)
KINDS = (
    _kind(INSTALLATION, restarts=restarts.restarts_pods),
    _kind(KEEPER, restarts=keeper_roll.restarts_pods),
)
UPKEEP = Upkeep(objects=INSTALLATION.query(), further=(KEEPER.query(),), writes=_writes)
