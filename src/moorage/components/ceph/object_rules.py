"""What Flux and Argo CD can tell of a Ceph cluster's health from Rook's objects alone."""

from __future__ import annotations

from moorage.blueprint.object_rules import (
    GENERATION,
    Is,
    ObjectRule,
    Readiness,
    all_of,
    any_of,
    at,
    one_of,
)
from moorage.components.ceph import crds

_PHASE, _SEEN = at("status", "phase"), at("status", "observedGeneration")
_HEALTH = at("status", "ceph", "health")
_IS_UP = one_of(_PHASE, "Ready", "Connected")

RULES: tuple[ObjectRule, ...] = (
    Readiness(
        api_version=crds.CLUSTER.api_version,
        kind=crds.CLUSTER.kind,
        # A new cluster warns from the start.
        ready=all_of(_IS_UP, Is(_SEEN, GENERATION), one_of(_HEALTH, "HEALTH_OK", "HEALTH_WARN")),
        failed=any_of(Is(_HEALTH, "HEALTH_ERR"), Is(at("status", "state"), "Error")),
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
