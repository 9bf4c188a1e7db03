"""What Flux and Argo CD can tell of a Ceph cluster's health from Rook's objects alone."""

from __future__ import annotations

from moorage.blueprint.object_rules import (
    GENERATION,
    Is,
    Not,
    ObjectRule,
    Readiness,
    Test,
    all_of,
    any_of,
    at,
    one_of,
)
from moorage.components.ceph import crds
from moorage.components.ceph.cluster.object_kinds.reported import BLOCKED, UNAVAILABLE

_PHASE, _SEEN = at("status", "phase"), at("status", "observedGeneration")
_HEALTH = at("status", "ceph", "health")
_IS_UP = one_of(_PHASE, "Ready", "Connected")
# The errors under which clients hang. Muted, they no longer show in the overall health.
_STOPPING = ("OSD_FULL", "MDS_ALL_DOWN")


def _lists(check: str) -> Test:
    return Not(Is(at("status", "ceph", "details", check, "severity"), None))


RULES: tuple[ObjectRule, ...] = (
    Readiness(
        api_version=crds.CLUSTER.api_version,
        kind=crds.CLUSTER.kind,
        # A new cluster warns from the start.
        ready=all_of(
            _IS_UP,
            Is(_SEEN, GENERATION),
            one_of(_HEALTH, "HEALTH_OK", "HEALTH_WARN"),
            Is(at("status", "ceph", "details", UNAVAILABLE, "severity"), None),
        ),
        failed=any_of(
            Is(_HEALTH, "HEALTH_ERR"),
            Is(at("status", "state"), "Error"),
            *map(_lists, _STOPPING),
            # A failure ends a sync at once, so peering must not count until clients wait.
            all_of(_lists(UNAVAILABLE), _lists(BLOCKED)),
        ),
    ),
    *(
        Readiness(
            api_version=crd.api_version,
            kind=crd.kind,
            # With mirroring on, Rook rewrites the status without its observedGeneration.
            ready=all_of(_IS_UP, one_of(_SEEN, None, GENERATION)),
            failed=one_of(_PHASE, "Failure", "ReconcileFailed"),
        )
        for crd in crds.ROOK
        if crd != crds.CLUSTER
    ),
)
