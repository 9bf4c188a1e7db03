"""When a Ceph cluster and its pools are healthy, and when the pools cannot go."""

from __future__ import annotations

import json

from moorage.base.objects import Json, Query, Ref, condition, dig
from moorage.base.trees import without
from moorage.blueprint import ClusterView, Health
from moorage.blueprint.object_kinds import Readiness
from moorage.blueprint.object_rules import (
    GENERATION,
    Is,
    Not,
    Test,
    all_of,
    any_of,
    at,
    holds,
    one_of,
)
from moorage.blueprint.workloads import READY, is_ready
from moorage.components.ceph import crds
from moorage.components.ceph.cluster import observed, reported

# Rook reports an error and tries again, often with success.
_GRACE_SECONDS = 300
_REMOVAL_GRACE_SECONDS = 90  # Rook reads Ceph's health once a minute
# The errors under which Rook goes on working on pools.
_OVERLOOKED = observed.CLEARED_BY_ROTATION | {"MDS_ALL_DOWN", "MGR_MODULE_ERROR"}
WIPE = {"spec": {"cleanupPolicy": {"confirmation": "yes-really-destroy-data"}}}

_PHASE, _SEEN = at("status", "phase"), at("status", "observedGeneration")
_HEALTH, _CHECKS = at("status", "ceph", "health"), ("status", "ceph", "details")


def _lacks(check: str) -> Test:
    return Is(at(*_CHECKS, check, "severity"), None)


def _lists(check: str) -> Test:
    return Not(_lacks(check))


_IS_UP, _IS_SEEN = one_of(_PHASE, "Ready", "Connected"), Is(_SEEN, GENERATION)
_ROOK_FAILED = Is(at("status", "state"), "Error")  # the phase stays Progressing
CLUSTER = Readiness(
    # A new cluster warns from the start.
    ready=all_of(
        _IS_UP, _IS_SEEN, one_of(_HEALTH, "HEALTH_OK", "HEALTH_WARN"), _lacks(reported.UNAVAILABLE)
    ),
    failed=any_of(
        Is(_HEALTH, "HEALTH_ERR"),
        _ROOK_FAILED,
        # Under these clients hang. Muted, they no longer show in the overall health.
        *map(_lists, ("OSD_FULL", "MDS_ALL_DOWN")),
        # A failure ends a sync at once, so peering must not count until clients wait.
        all_of(_lists(reported.UNAVAILABLE), _lists(reported.BLOCKED)),
    ),
)
POOL = Readiness(
    # With mirroring on, Rook rewrites the status without its observedGeneration.
    ready=all_of(_IS_UP, one_of(_SEEN, None, GENERATION)),
    failed=one_of(_PHASE, "Failure", "ReconcileFailed"),
)


def _pods(obj: Json, **labels: str) -> Query:
    return Query("v1", "Pod", Ref.of(obj).namespace, labels=labels)


def _deletion(obj: Json) -> Health | None:
    if not dig(obj, "metadata", "deletionTimestamp"):
        return None
    blocks = [condition(obj, kind) for kind in ("DeletionIsBlocked", "PoolDeletionIsBlocked")]
    causes = [block.get("message", "") for block in blocks if block.get("status") == "True"]
    return Health("failed", "; ".join(["it is being deleted", *causes]))


def _has_only(ceph: Json, names: set[str]) -> bool:
    found = reported.errors(ceph)
    return bool(found) and found <= names


def _is_broken(ceph: Json) -> bool:
    """By all of its checks, and by their messages, which `CLUSTER` cannot read.

    Muting an error mends nothing, though with old keys Ceph does serve.
    """
    return (
        CLUSTER.state(without(ceph, ("status", "state"))) == "failed"
        or bool(reported.errors(ceph) - observed.CLEARED_BY_ROTATION)
        or reported.has_outage(ceph)
    )


def _ceph_error(obj: Json, rooks_error: str, daemons: Query, cluster: ClusterView) -> Health:
    reason = reported.summary(obj) + (f"; Rook: {rooks_error}" if rooks_error else "")
    if reported.has_outage(obj):
        reason = f"placement groups do not serve, so reads and writes hang: {reason}"
    elif observed.is_rotating(obj) or observed.is_rotating_filesystems(obj, cluster):
        # These last until the last daemon has its new key.
        if _has_only(obj, observed.CLEARED_BY_ROTATION) and not rooks_error:
            return Health("waiting", f"{reason}; Rook is replacing the keys", daemons)
    elif observed.reports_old_keys(obj):
        reason += f". If it lasts: {observed.rotation_advice(observed.reached_generation(obj) + 1)}"
    return Health("failed", reason, daemons, _GRACE_SECONDS)


def cluster_health(obj: Json, cluster: ClusterView) -> Health:
    status, namespace = obj.get("status") or {}, Ref.of(obj).namespace
    daemons = _pods(obj, rook_cluster=namespace)
    if deletion := _deletion(obj):
        return deletion
    if not status:
        return Health("waiting", f"no status yet: is a Rook operator watching {namespace}?")
    message = status.get("message") or "Rook gives no reason"
    has_failed = holds(_ROOK_FAILED, obj)
    if _is_broken(obj):
        return _ceph_error(obj, message if has_failed else "", daemons, cluster)
    if has_failed:
        return Health("failed", message, daemons, _GRACE_SECONDS)
    if not holds(_IS_UP, obj):
        return Health("waiting", message, daemons)
    if not holds(_IS_SEEN, obj):
        return Health("waiting", "Rook is still working on the change", daemons)
    # When no disk matches, Rook only logs it and reports Ready.
    has_osd = any(map(is_ready, cluster.find(_pods(obj, app="rook-ceph-osd"))))
    if not has_osd and not dig(obj, "spec", "external", "enable"):
        reason = (
            "no OSD is running. Rook takes only blank disks; `kubectl logs -n "
            f"{namespace} -l app=rook-ceph-osd-prepare` says which it passed over"
        )
        return Health("waiting", reason, daemons)
    # There is no outage, so groups that do not serve are only peering.
    if CLUSTER.state(without(obj, (*_CHECKS, reported.UNAVAILABLE))) != "ready":
        return Health("waiting", "Ceph has not reported its health yet", daemons)
    return READY if holds(Is(_HEALTH, "HEALTH_OK"), obj) else Health("ready", reported.summary(obj))


def pool_health(obj: Json, cluster: ClusterView) -> Health:
    """For filesystems, subvolume groups and object stores too."""
    state, phase = POOL.state(obj), dig(obj, "status", "phase")
    if deletion := _deletion(obj):
        return deletion
    if state == "failed":
        reason = dig(obj, "status", "message") or "Rook failed to set it up; its log says why"
        return Health("failed", reason, grace_seconds=_GRACE_SECONDS)
    if state == "waiting":
        return Health("waiting", "Rook is working on it" if phase else "Rook has not started on it")
    return READY


def _why_no_pool_goes(ceph: Json) -> str:
    """With the way out. Empty if Rook does delete this cluster's pools."""
    ref, health = Ref.of(ceph), dig(ceph, "status", "ceph", "health")
    is_armed = dig(ceph, "spec", "cleanupPolicy", "confirmation")
    if health in ("HEALTH_OK", "HEALTH_WARN") or _has_only(ceph, _OVERLOOKED):
        return ""
    if is_armed and dig(ceph, "metadata", "deletionTimestamp"):
        return ""
    target = f"cephcluster {ref.name} -n {ref.namespace}"
    return (
        f"Rook deletes no pool while Ceph {'is in ' + health if health else 'is not up'}. To give "
        "up the cluster and all its data, run these, and then `destroy --delete-data` again:\n"
        f"  kubectl patch {target} --type merge -p '{json.dumps(WIPE)}'\n"
        f"  kubectl delete {target} --wait=false"
    )


def pool_obstacle(pool: Json, cluster: ClusterView) -> Health | None:
    for ceph in cluster.find(crds.CLUSTER.query(Ref.of(pool).namespace)):
        if reason := _why_no_pool_goes(ceph):
            return Health("failed", reason, grace_seconds=_REMOVAL_GRACE_SECONDS)
    return None
