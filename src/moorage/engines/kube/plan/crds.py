"""CRDs that we apply ourselves: a chart's `crds/`, and the sandbox's placeholders."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from moorage.blueprint import Chart, Crd, Finding, general_hazards
from moorage.charts.store import ChartCrd
from moorage.diagnostics import note
from moorage.engines.kube.api.client import MANAGER, Client
from moorage.engines.kube.plan.crd_summary import schema_fields
from moorage.errors import AccessDenied
from moorage.objects import Json, Ref, annotations_of, dig, merge
from moorage.results import Action, Change, FieldChange
from moorage.units import version_numbers

KIND = "CustomResourceDefinition"
_VERSION = "moorage.dev/chart-version"
_DIGEST = "moorage.dev/crd-digest"
_PLACEHOLDER = "moorage.dev/placeholder"
_write_locks: dict[str, threading.Lock] = {}


def crd_ref(name: str) -> Ref:
    return Ref("apiextensions.k8s.io/v1", KIND, name)


def write_lock(name: str) -> threading.Lock:
    """Installations run side by side, and two of them may bring one CRD."""
    return _write_locks.setdefault(name, threading.Lock())


def is_placeholder(live: Json | None) -> bool:
    return _PLACEHOLDER in annotations_of(live)


def placeholder(crd: Crd) -> Json:
    annotations = {_PLACEHOLDER: "true"}
    if crd.group.endswith(".k8s.io"):
        annotations["api-approved.kubernetes.io"] = "unapproved, a placeholder in a sandbox"
    version = {
        "name": crd.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": KIND,
        "metadata": {"name": crd.name, "annotations": annotations},
        "spec": {
            "group": crd.group,
            "scope": "Namespaced" if crd.namespaced else "Cluster",
            "names": {"kind": crd.kind, "plural": crd.plural},
            "versions": [version],
        },
    }


def unmark_placeholder(client: Client, ref: Ref) -> None:
    """After a release has taken the CRD over."""
    client.patch(ref, {"metadata": {"annotations": {_PLACEHOLDER: None}}})


def own_by_apply(client: Client, ref: Ref) -> None:
    """Hands the fields of a CRD that we created over to our applies, which can then drop them."""
    live = client.get(ref, metadata_only=True)
    entries = dig(live, "metadata", "managedFields", default=[])
    ours = [entry for entry in entries if entry["manager"] == MANAGER]
    if [entry["operation"] for entry in ours] == ["Update"]:
        ours[0]["operation"] = "Apply"
        client.patch(ref, {"metadata": {"managedFields": entries}})


@dataclass(frozen=True)
class CrdPlan:
    crd: ChartCrd
    chart: Chart
    change: Change
    findings: tuple[Finding, ...] = ()

    def body(self) -> Json:
        stamps = {_VERSION: self.chart.version, _DIGEST: self.crd.digest}
        return merge(self.crd.body(), {"metadata": {"annotations": stamps}})


def plan_crd(client: Client, crd: ChartCrd, chart: Chart) -> CrdPlan:
    ref = crd_ref(crd.name)

    def planned(
        action: Action, *findings: Finding, before: str = "", drift: bool = False
    ) -> CrdPlan:
        moved = action == "update" and not drift
        fields = (FieldChange("chart version", before or None, chart.version),) if moved else ()
        return CrdPlan(crd, chart, Change(ref, action, fields, drift=drift), findings)

    try:
        live = client.get(ref, metadata_only=True)
    except AccessDenied:
        return planned(
            "unchanged", note("", "no right to read CRDs, so the chart's went unchecked")
        )
    if live is None:
        return planned("create")
    stamped = annotations_of(live).get(_VERSION, "")
    if version_numbers(stamped) > version_numbers(chart.version):
        return planned("unchanged", note("", f"the CRDs stay at the newer chart version {stamped}"))
    # An edit takes the ownership of `versions`, which holds the whole schema, away from us.
    ours = [
        entry for entry in live["metadata"].get("managedFields", ()) if entry["manager"] == MANAGER
    ]
    intact = any("f:versions" in dig(entry, "fieldsV1", "f:spec", default={}) for entry in ours)
    is_this_chart = (annotations_of(live).get(_DIGEST), stamped) == (crd.digest, chart.version)
    if intact and is_this_chart:
        return planned("unchanged")
    if intact or is_placeholder(live):
        return planned("update", before=stamped or "placeholder")
    # Someone else wrote it, so only its fields tell whether it is newer than ours.
    theirs, wanted = schema_fields(client.get(ref) or {}), schema_fields(crd.body())
    if theirs > wanted:
        return planned(
            "unchanged", note("", f"{crd.name} is newer than chart {chart}'s, and stays")
        )
    if lost := sorted(theirs - wanted):
        loss = (
            f"{crd.name} would lose {len(lost)} fields such as {lost[0]}, hiding them in live "
            "objects"
        )
        advice = "Allow it if this chart is newer than the one that installed the CRD"
        return planned("update", general_hazards.REPLACE_CRDS.hazard(loss, advice))
    return planned("update", before=stamped, drift=is_this_chart)
