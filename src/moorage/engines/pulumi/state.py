"""Reads Pulumi's state and events in moorage's own terms."""

from __future__ import annotations

from dataclasses import replace

from pulumi import automation

from moorage.base.objects import Json, Ref, dig, matching, merge
from moorage.base.trees import walk
from moorage.blueprint.member import RunMember
from moorage.engines.kube.state.record import PULUMI, ObjectEntry, Record, ReleaseEntry, memory_of
from moorage.engines.pulumi import holders
from moorage.manifest.envelope import ENVIRONMENT_LABEL
from moorage.manifest.tree import parse_path
from moorage.results import Action, Change, FieldChange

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


def _last_manifest(member: RunMember, resources: list[Json]) -> Json:
    """The state holds none. Today's stands in, with the environment that was deployed."""
    own = (item.get("inputs") for item in resources if not item.get("retainOnDelete"))
    labels = (node for place, node in walk(list(own)) if place[-1:] == (ENVIRONMENT_LABEL,))
    environment = next(filter(None, labels), "")
    manifest = member.manifest.to_mapping()
    return merge(manifest, {"metadata": {"env": environment}}) if environment else manifest


def as_record(member: RunMember, resources: list[Json], earlier: Record | None) -> Record:
    """`earlier` is the record in the cluster, which an unfinished run has left beside the stack."""
    blueprint = member.blueprint
    base = earlier or Record(identity=member.identity, state="applied")
    objects, releases = dict(base.objects), dict(base.releases)
    remembered = {Ref.of(obj): obj for obj in base.remembered}
    outputs: Json = {}
    for stage, item in enumerate(resources):  # Pulumi lists each after what it depends on
        inputs = item.get("inputs") or {}
        ref = _ref(item["type"], inputs)
        if item["type"] == "pulumi:pulumi:Stack":
            outputs = item.get("outputs") or {}
        elif ref and ref.kind == "HelmRelease":
            releases.setdefault(ref.name, ReleaseEntry(stage))
        elif ref and ref.kind not in ("Namespace", "CustomResourceDefinition"):
            keep = bool(item.get("retainOnDelete"))
            objects[ref] = ObjectEntry(stage, keep=keep, digest="in Pulumi's state")
            if matching([inputs], (*blueprint.data_holders, *blueprint.remembered)):
                remembered[ref] = memory_of(inputs, member.manifest.metadata.public)
    return replace(
        base,
        state="applying" if base.state == "kept" else base.state,
        objects=objects,
        releases=releases,
        volumes=tuple(dict.fromkeys((*base.volumes, *blueprint.volumes))),
        remembered=tuple(remembered.values()),
        outputs=outputs,
        holders=base.holders | holders.read(resources),
        manifest=_last_manifest(member, resources),
        applied_by=PULUMI,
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
