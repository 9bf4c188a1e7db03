"""The pods that the operator makes of an object, as far as admission and mirrors care."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from moorage.base.objects import Json, annotations_of, compact, dig, labels_of, map_leaves, named
from moorage.blueprint.workloads import with_claims
from moorage.components.clickhouse.crds import KEEPER
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.spec import KEEPER_IMAGE, SERVER_IMAGE

_LOG_IMAGE = "registry.access.redhat.com/ubi8/ubi-minimal:latest"


def of(obj: Json) -> Iterator[Json]:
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
