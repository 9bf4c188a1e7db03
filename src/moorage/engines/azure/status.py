"""Health with reasons, drift, and the component's own tables."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from moorage.blueprint.azure import AzureResource, Table
from moorage.diagnostics import Notice, note, warning
from moorage.engines.azure import diff
from moorage.engines.azure.observation import (
    KEPT,
    Observation,
    failures,
    is_busy,
    provisioning_state,
    ref_of,
)
from moorage.errors import MoorageError
from moorage.objects import dig
from moorage.results import Installation, ResourceStatus


def _state(seen: Observation) -> str:
    if seen.content == KEPT:
        return "kept" if seen.succeeded else "destroying"
    if provisioning_state(seen.stack) == "deleting":
        return "destroying"
    return "applied" if seen.succeeded else "applying"


def summary(seen: Observation) -> Installation:
    outputs = dig(seen.stack, "properties", "outputs", default={})
    return Installation(
        identity=seen.member.identity,
        target=seen.target,
        state=_state(seen),
        outputs={key: output["value"] for key, output in outputs.items()},
        applied_by=dig(seen.stack, "systemData", "lastModifiedBy", default=""),
        applied_at=dig(seen.stack, "systemData", "lastModifiedAt", default=""),
    )


def _stack_status(seen: Observation) -> ResourceStatus:
    if seen.succeeded:
        return ResourceStatus(seen.ref, "ready")
    state = provisioning_state(seen.stack)
    if is_busy(seen.stack):
        return ResourceStatus(seen.ref, "waiting", state)
    return ResourceStatus(seen.ref, "failed", "; ".join(failures(seen.stack)) or state)


def _resource_status(seen: Observation, resource: AzureResource) -> ResourceStatus:
    ref, live = ref_of(resource.id), seen.live[resource.id]
    if live is None:
        return ResourceStatus(ref, "missing")
    drift = tuple(diff.drift(live, seen.last_declared(resource) or resource.body))
    state = provisioning_state(live)
    if state in ("", "succeeded"):
        return ResourceStatus(ref, "ready", drift=drift)
    has_failed = state in ("failed", "canceled")
    return ResourceStatus(ref, "failed" if has_failed else "waiting", f"Azure says {state}", drift)


def status(seen: Observation) -> Installation:
    if seen.content == KEPT:
        return replace(summary(seen), resources=(_stack_status(seen),))
    resources = [_resource_status(seen, item) for item in seen.wanted.resources]
    tables: dict[str, list[dict[str, Any]]] = {}
    notices: list[Notice] = []
    if seen.content != seen.wanted_content:
        notices.append(note("", "the manifest is not what was last applied", "Run `moorage plan`"))
    scene = seen.scene([])
    for report in seen.wanted.reports:
        try:
            for found in report(scene):
                if isinstance(found, Table):
                    tables[found.title] = found.rows
                else:
                    notices.append(found)
        except MoorageError as problem:
            notices.append(warning("", f"a table is left out: {problem}"))
    return replace(
        summary(seen),
        resources=(_stack_status(seen), *resources),
        tables=tables,
        notices=tuple(notices),
    )
