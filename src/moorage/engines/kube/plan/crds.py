"""CRDs that we apply ourselves: a chart's `crds/`, and the sandbox's placeholders."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from moorage.base.notices import note
from moorage.base.objects import Json, Ref, annotations_of, dig, merge
from moorage.base.units import version_numbers
from moorage.blueprint import Chart, Crd, Finding, general_hazards
from moorage.charts.store import ChartCrd
from moorage.engines.kube.api.client import MANAGER, Client
from moorage.errors import AccessDenied
from moorage.results import Action, Change, FieldChange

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


_NAMED = 3


def schema_fields(crd: Json) -> set[str]:
    """Each as `VERSION.PATH`."""

    def walk(schema: Json, path: str) -> Iterator[str]:
        yield path
        for name, inner in (schema.get("properties") or {}).items():
            yield from walk(inner, f"{path}.{name}")
        if isinstance(schema.get("items"), dict):
            yield from walk(schema["items"], path)

    return {
        path
        for version in dig(crd, "spec", "versions", default=[])
        for path in walk(dig(version, "schema", "openAPIV3Schema", default={}), version["name"])
    }


def summed_up(before: Json, after: Json, changes: Sequence[FieldChange]) -> tuple[FieldChange, ...]:
    """The changes between two CRDs, with one entry for all those to their schemas."""
    rest = [change for change in changes if ".openAPIV3Schema" not in change.path]
    told = [FieldChange(one.path, _brief(one.before), _brief(one.after)) for one in rest]
    if len(rest) < len(changes):
        old, new = schema_fields(before), schema_fields(after)
        parts = [*_listed("loses", old - new), *_listed("gains", new - old)]
        summary = "; ".join(parts) or "the same fields, with other rules or descriptions"
        told.append(FieldChange("schema", "as installed", summary))
    return tuple(told)


def _listed(verb: str, paths: set[str]) -> Iterator[str]:
    if outermost := sorted(path for path in paths if path.rpartition(".")[0] not in paths):
        more = f" and {len(outermost) - _NAMED} more" if len(outermost) > _NAMED else ""
        yield f"{verb} {', '.join(outermost[:_NAMED])}{more}"


def _brief(value: Any) -> Any:
    """A version that comes or goes holds a whole schema."""
    if isinstance(value, list):
        return list(map(_brief, value))
    has_schema = isinstance(value, dict) and "schema" in value
    return {key: value.get(key) for key in ("name", "served", "storage")} if has_schema else value
