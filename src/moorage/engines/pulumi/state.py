"""Reads Pulumi's state and events in moorage's own terms."""

from __future__ import annotations

from pulumi import automation

from moorage.engines.kube.record import ObjectEntry, Record, ReleaseEntry
from moorage.manifest.tree import parse_path
from moorage.objects import Json, Ref, dig
from moorage.results import (
    Action,
    Change,
    FieldChange,
)
from moorage.stack import Member

_ACTIONS: dict[str, Action] = {
    "create": "create",
    "update": "update",
    "delete": "delete",
    "replace": "replace",
}


def _ref(type_: str, inputs: Json) -> Ref | None:
    if type_.endswith("helm.sh/v3:Release"):
        return Ref("helm.sh/v4", "HelmRelease", inputs["name"], inputs["namespace"])
    return Ref.of(inputs) if type_.startswith("kubernetes:") else None


def as_record(member: Member, resources: list[Json]) -> Record:
    objects, releases = {}, {}
    outputs: Json = {}
    for item in resources:
        ref = _ref(item["type"], item.get("inputs") or {})
        if item["type"] == "pulumi:pulumi:Stack":
            outputs = item.get("outputs") or {}
        elif ref and ref.kind == "HelmRelease":
            releases[ref.name] = ReleaseEntry(0)
        elif ref and ref.kind not in ("Namespace", "CustomResourceDefinition"):
            objects[ref] = ObjectEntry(
                0, keep=bool(item.get("retainOnDelete")), digest="in Pulumi's state"
            )
    volumes = member.blueprint.volumes
    return Record(
        identity=member.identity,
        state="applied",
        objects=objects,
        releases=releases,
        volumes=volumes,
        outputs=outputs,
    )


def change_of(step: automation.StepEventMetadata) -> Change | None:
    state = step.new or step.old
    ref = _ref(step.type, dict(state.inputs)) if state and state.inputs else None
    if ref is None or step.op.value not in _ACTIONS:
        return None
    paths = list(step.detailed_diff or step.diffs or ()) if step.op.value != "create" else []
    return Change(ref, _ACTIONS[step.op.value], tuple(_field(step, path) for path in paths))


def _field(step: automation.StepEventMetadata, path: str) -> FieldChange:
    steps = parse_path(path)
    if step.type.endswith(":Secret"):
        return FieldChange(path, "(hidden)", "(hidden, new)")
    before, after = (dig(state.inputs, *steps) if state else None for state in (step.old, step.new))
    return FieldChange(path, before, after)
