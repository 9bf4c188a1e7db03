"""When the stores, Jobs, certificates, Gateways and routes are ready."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from moorage.base.objects import Json, Query, Ref, condition, dig, labels_of
from moorage.blueprint import ClusterView, Crd, Health
from moorage.blueprint.object_kinds import ObjectKind, Readiness
from moorage.blueprint.object_rules import (
    GENERATION,
    Is,
    Not,
    Some,
    all_of,
    at,
    item,
    reports,
)
from moorage.blueprint.workloads import READY, is_observed, is_ready, job, stateful_set
from moorage.components.temporal.build.ingress import CERTIFICATE, GATEWAY, HTTP_ROUTE
from moorage.components.temporal.layout import COMPONENT
from moorage.errors import AccessDenied

_MEMBERSHIP_SECONDS = 90


def _store(obj: Json, cluster: ClusterView) -> Health:
    """An ordered StatefulSet waits for a broken pod even after its settings were mended."""
    health = stateful_set(obj, cluster)
    is_ordered = obj["spec"].get("podManagementPolicy") == "OrderedReady"
    if not (health.pods and is_ordered and is_observed(obj)):
        return health
    with contextlib.suppress(AccessDenied):
        for pod in cluster.find(health.pods):
            revision = labels_of(pod).get("controller-revision-hash")
            is_outdated = revision != dig(obj, "status", "updateRevision")
            if is_outdated and not is_ready(pod) and not dig(pod, "metadata", "deletionTimestamp"):
                ref = Ref.of(pod)
                reason = (
                    f"{ref.name} has the old settings and is not ready. If it stays so, run "
                    f"`kubectl delete pod -n {ref.namespace} {ref.name}`; its volume is kept"
                )
                return replace(health, reason=reason)
    return health


def _job(obj: Json, cluster: ClusterView) -> Health:
    """Servers that start soon after others have stopped are ready long before they serve."""
    health = job(obj, cluster)
    calls_them = labels_of(obj["spec"]["template"]).get(COMPONENT) == "namespaces"
    is_retrying = not (condition(obj, "Failed") or condition(obj, "FailureTarget"))
    return (
        replace(health, grace_seconds=_MEMBERSHIP_SECONDS) if calls_them and is_retrying else health
    )


def _why_not(obj: Json, status: Json, kind: str) -> str:
    """What this condition has against the present spec, if anything."""
    found, generation = condition({"status": status}, kind), dig(obj, *GENERATION.steps)
    if (
        found.get("status") in (None, "True")
        or found.get("observedGeneration", generation) != generation
    ):
        return ""
    return str(found.get("message") or found.get("reason") or f"not {kind}")


def _by_condition(crd: Crd, kind: str, if_unreported: str) -> ObjectKind:
    readiness = Readiness(reports(kind), is_well_known=True)

    def health(obj: Json, cluster: ClusterView) -> Health:
        if readiness.state(obj) == "ready":
            return READY
        return Health("waiting", _why_not(obj, obj.get("status") or {}, kind) or if_unreported)

    return ObjectKind(crd, readiness=readiness, health=health)


_OF_A_ROUTE = ("Accepted", "ResolvedRefs")
_IS_ROUTED = all_of(*(reports(kind, conditions=item("conditions")) for kind in _OF_A_ROUTE))
_ROUTE = Readiness(
    all_of(
        Not(Is(at("status", "parents", 0), None)),
        Not(Some(at("status", "parents"), Not(_IS_ROUTED))),
    ),
    is_well_known=True,
)


def _route(obj: Json, cluster: ClusterView) -> Health:
    """A Gateway that it no longer names may have left its report behind."""
    wanted = [parent["name"] for parent in obj["spec"]["parentRefs"]]
    parents = dig(obj, "status", "parents", default=[])
    current = [report for report in parents if dig(report, "parentRef", "name") in wanted]
    if _ROUTE.state(obj | {"status": {"parents": current}}) == "ready":
        return READY
    reasons = (_why_not(obj, report, kind) for report in current for kind in _OF_A_ROUTE)
    return Health("waiting", next(filter(None, reasons), "no Gateway has accepted it yet"))


KINDS = (
    _by_condition(CERTIFICATE, "Ready", "cert-manager has not seen it yet"),
    _by_condition(GATEWAY, "Programmed", "its controller has not seen it yet"),
    ObjectKind(HTTP_ROUTE, readiness=_ROUTE, health=_route),
    ObjectKind(Query("batch/v1", "Job"), health=_job),
    ObjectKind(Query("apps/v1", "StatefulSet"), health=_store),
)
