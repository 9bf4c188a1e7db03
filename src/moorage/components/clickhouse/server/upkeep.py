"""What the operator does only in a task, and so must be given a new one for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from moorage.blueprint import Chore, ClusterView
from moorage.blueprint.workloads import is_ready
from moorage.components.clickhouse.crds import KEEPER
from moorage.components.clickhouse.server import keeper_roll
from moorage.components.clickhouse.server.observed import Observed, is_on
from moorage.components.clickhouse.server.tasks import is_completed, next_attempt
from moorage.errors import AccessDenied
from moorage.objects import Json, Ref, dig, named


def chores(live: Json, cluster: ClusterView, began: float) -> Iterator[Chore]:
    one, task = Observed(live), dig(live, "spec", "taskID")
    is_running = not (
        is_on(dig(live, "spec", "stop")) or dig(live, "metadata", "deletionTimestamp")
    )
    if task and is_running and is_completed(live) and (gone := _lost_claims(one, cluster)):
        outcome = f"handed to the operator again, to make {', '.join(gone)} anew"
        yield Chore(live, outcome, {"spec": {"taskID": next_attempt(task)}})
    elif one.crd == KEEPER:
        yield from keeper_roll.chores(live, cluster, began)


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
