"""When the stores, Jobs, certificates, Gateways and routes are ready."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from moorage.base.objects import Json, Ref, condition, dig, labels_of
from moorage.blueprint import ClusterView, Health, HealthRule
from moorage.blueprint.workloads import READY, is_observed, is_ready, job, stateful_set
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


def _by_condition(obj: Json, status: Json, kind: str, if_unreported: str) -> Health:
    found = condition({"status": status}, kind)
    generation = dig(obj, "metadata", "generation", default=1)
    if not found or found.get("observedGeneration", generation) < generation:
        return Health("waiting", if_unreported)
    if found.get("status") == "True":
        return READY
    return Health("waiting", found.get("message") or found.get("reason") or f"not {kind}")


def _certificate(obj: Json, cluster: ClusterView) -> Health:
    return _by_condition(obj, obj.get("status") or {}, "Ready", "cert-manager has not seen it yet")


def _gateway(obj: Json, cluster: ClusterView) -> Health:
    return _by_condition(
        obj, obj.get("status") or {}, "Programmed", "its controller has not seen it yet"
    )


def _route(obj: Json, cluster: ClusterView) -> Health:
    wanted = [parent["name"] for parent in obj["spec"]["parentRefs"]]
    reports = dig(obj, "status", "parents", default=[])
    current = [report for report in reports if dig(report, "parentRef", "name") in wanted]
    verdicts = (
        _by_condition(obj, report, kind, "no Gateway has accepted it yet")
        for report in current or [{}]
        for kind in ("Accepted", "ResolvedRefs")
    )
    return next((verdict for verdict in verdicts if verdict.state != "ready"), READY)


RULES: dict[str, HealthRule] = {
    "Certificate": _certificate,
    "Gateway": _gateway,
    "HTTPRoute": _route,
    "Job": _job,
    "StatefulSet": _store,
}
