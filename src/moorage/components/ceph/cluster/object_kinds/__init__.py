"""Rook's kinds, with the pods that it makes from them and the changes that restart those.

Each pod has what quotas and admission policies judge: its image, size, priority, labels and access
to the node. Rook's init containers and sidecars are left out.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.objects import Json, compact, dig
from moorage.blueprint.object_kinds import ObjectKind
from moorage.components.ceph import crds, versions
from moorage.components.ceph.cluster.object_kinds.health import (
    CLUSTER,
    POOL,
    cluster_health,
    pool_health,
)

# What of a CephCluster's spec is written into its daemons' pod templates.
_IN_PODS = (
    "annotations",
    "cephVersion.image",
    "cephVersion.imagePullPolicy",
    "dashboard.port",
    "dashboard.ssl",
    "healthCheck.livenessProbe",
    "healthCheck.startupProbe",
    "labels.all",
    "labels.mgr",
    "labels.mon",
    "labels.osd",
    "logCollector",
    "network",
    "placement",
    "priorityClassNames",
    "resources",
    "security.cephx.daemon",
)
_SET_KEYS = ("placement", "resources")


def _pod(role: str, image: str, settings: Json, **access: object) -> Json:
    labels = {**dig(settings, "labels", default={}), "app": f"rook-ceph-{role}"}
    container = {"name": role, "image": image, "resources": settings.get("resources")}
    if role == "osd":
        container["securityContext"] = {"privileged": True}
    spec = {
        "priorityClassName": settings.get("priorityClassName"),
        "containers": [compact(container)],
    }
    metadata = compact({"labels": labels, "annotations": settings.get("annotations")})
    return {"metadata": metadata, "spec": compact(spec | access)}


def _daemons(cluster: Json) -> Iterator[Json]:
    spec = cluster["spec"]
    if dig(spec, "external", "enable"):
        return
    folder = {"name": "data", "hostPath": {"path": spec.get("dataDirHostPath") or "/var/lib/rook"}}
    on_host = dig(spec, "network", "provider") == "host" or None
    for role in ("mon", "mgr", "osd"):
        settings = {
            key: dig(spec, key, role, default={}) | dig(spec, key, "all", default={})
            for key in ("labels", "annotations")
        }
        classes = dig(spec, "priorityClassNames", default={})
        settings["priorityClassName"] = classes.get(role, classes.get("all"))
        settings["resources"] = dig(spec, "resources", role)
        image = versions.ceph_image(cluster)
        yield _pod(role, image, settings, volumes=[folder], hostNetwork=on_host)


def _in_pods(cluster: Json) -> Json:
    sets = dig(cluster, "spec", "storage", "storageClassDeviceSets", default=[])
    return {path: dig(cluster, "spec", *path.split(".")) or None for path in _IN_PODS} | {
        f"set {one.get('name')}": [one.get(key) or None for key in _SET_KEYS] for one in sets
    }


def _cluster_restarts(live: Json, new: Json) -> bool:
    before, after = _in_pods(live), _in_pods(new)
    return any(before[key] != after[key] for key in before.keys() & after.keys())


def _servers_restart(block: str, count: str, live: Json, new: Json) -> bool:
    """More or fewer servers leave the others running."""
    before, after = (
        compact(dig(obj, "spec", block, default={}) | {count: None}) for obj in (live, new)
    )
    return before != after


_pool = partial(ObjectKind, readiness=POOL, health=pool_health)
KINDS = (
    ObjectKind(
        crds.CLUSTER,
        readiness=CLUSTER,
        health=cluster_health,
        pods=_daemons,
        restarts=_cluster_restarts,
    ),
    _pool(crds.BLOCK_POOL),
    _pool(crds.FILESYSTEM, restarts=partial(_servers_restart, "metadataServer", "activeCount")),
    _pool(crds.SUBVOLUME_GROUP),
    _pool(crds.OBJECT_STORE, restarts=partial(_servers_restart, "gateway", "instances")),
)
