"""Health with reasons, drift, and the component's own tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from moorage.base.notices import Notice, note, warning
from moorage.base.objects import dig
from moorage.blueprint.azure import AzureResource, Table, ref_of
from moorage.engines.azure import diff
from moorage.engines.azure.observation import (
    KEPT,
    Observation,
    failures,
    is_busy,
    provisioning_state,
)
from moorage.errors import MoorageError
from moorage.results import Installation, ResourceStatus, StepResult

_OUTCOMES: dict[str, Literal["passed", "failed", "skipped"]] = {
    "ready": "passed",
    "failed": "failed",
    "waiting": "skipped",
}


def _state(observed: Observation) -> str:
    if observed.content == KEPT:
        return "kept" if observed.succeeded else "destroying"
    if provisioning_state(observed.stack) == "deleting":
        return "destroying"
    return "applied" if observed.succeeded else "applying"


def summary(observed: Observation) -> Installation:
    outputs = dig(observed.stack, "properties", "outputs", default={})
    return Installation(
        identity=observed.member.identity,
        target=observed.target,
        state=_state(observed),
        outputs={key: output["value"] for key, output in outputs.items()},
        applied_by=dig(observed.stack, "systemData", "lastModifiedBy", default=""),
        applied_at=dig(observed.stack, "systemData", "lastModifiedAt", default=""),
    )


def _stack_status(observed: Observation) -> ResourceStatus:
    if observed.succeeded:
        return ResourceStatus(observed.ref, "ready")
    state = provisioning_state(observed.stack)
    if is_busy(observed.stack):
        return ResourceStatus(observed.ref, "waiting", state)
    return ResourceStatus(observed.ref, "failed", "; ".join(failures(observed.stack)) or state)


def _resource_status(observed: Observation, resource: AzureResource) -> ResourceStatus:
    ref, live = ref_of(resource.id), observed.live[resource.id]
    if live is None:
        return ResourceStatus(ref, "missing")
    drift = tuple(diff.drift(live, observed.last_declared(resource) or resource.body))
    state = provisioning_state(live)
    if state in ("", "succeeded"):
        return ResourceStatus(ref, "ready", drift=drift)
    has_failed = state in ("failed", "canceled")
    return ResourceStatus(ref, "failed" if has_failed else "waiting", f"Azure says {state}", drift)


def status(observed: Observation) -> Installation:
    if observed.content == KEPT:
        return replace(summary(observed), resources=(_stack_status(observed),))
    resources = [_resource_status(observed, item) for item in observed.wanted.resources]
    tables: dict[str, list[dict[str, Any]]] = {}
    notices: list[Notice] = []
    if observed.content != observed.wanted_content:
        notices.append(note("", "the manifest is not what was last applied", "Run `moorage plan`"))
    scene = observed.scene([])
    for report in observed.wanted.reports:
        try:
            for found in report(scene):
                if isinstance(found, Table):
                    tables[found.title] = found.rows
                else:
                    notices.append(found)
        except MoorageError as problem:
            notices.append(warning("", f"a table is left out: {problem}"))
    return replace(
        summary(observed),
        resources=(_stack_status(observed), *resources),
        tables=tables,
        notices=tuple(notices),
        checks=tuple(_checks(observed)),
    )


def _checks(observed: Observation) -> Iterator[StepResult]:
    try:
        for proof in observed.wanted.proofs:
            for title, health in proof(observed.scene([])):
                yield StepResult(title, _OUTCOMES[health.state], health.reason)
    except MoorageError as problem:
        yield StepResult("its work can be read", "failed", str(problem))
