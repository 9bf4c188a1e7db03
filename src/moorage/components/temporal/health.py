"""When the certificates, Gateways and routes are ready."""

from __future__ import annotations

from moorage.blueprint import ClusterView, Health, HealthRule
from moorage.blueprint.workloads import READY
from moorage.objects import Json, condition, dig


def _judge(obj: Json, status: Json, kind: str, silence: str) -> Health:
    found = condition({"status": status}, kind)
    generation = dig(obj, "metadata", "generation", default=1)
    if not found or found.get("observedGeneration", generation) < generation:
        return Health("waiting", silence)
    if found.get("status") == "True":
        return READY
    return Health("waiting", found.get("message") or found.get("reason") or f"not {kind}")


def _certificate(obj: Json, cluster: ClusterView) -> Health:
    return _judge(obj, obj.get("status") or {}, "Ready", "cert-manager has not seen it yet")


def _gateway(obj: Json, cluster: ClusterView) -> Health:
    return _judge(obj, obj.get("status") or {}, "Programmed", "its controller has not seen it yet")


def _route(obj: Json, cluster: ClusterView) -> Health:
    wanted = [parent["name"] for parent in obj["spec"]["parentRefs"]]
    reports = dig(obj, "status", "parents", default=[])
    current = [report for report in reports if dig(report, "parentRef", "name") in wanted]
    verdicts = (
        _judge(obj, report, kind, "no Gateway has accepted it yet")
        for report in current or [{}]
        for kind in ("Accepted", "ResolvedRefs")
    )
    return next((verdict for verdict in verdicts if verdict.state != "ready"), READY)


RULES: dict[str, HealthRule] = {
    "Certificate": _certificate,
    "Gateway": _gateway,
    "HTTPRoute": _route,
}
