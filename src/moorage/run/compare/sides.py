"""One version of an installation with its charts expanded, and the changes between two."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from moorage.base.objects import Json, Ref, matching
from moorage.blueprint import Blueprint, HelmRelease, KubeObject
from moorage.blueprint.masking import masked, shown, without_tokens
from moorage.charts.rendering import Capabilities, Renderer, hook_events, placed
from moorage.engines.kube.helm.storage import is_kept_by_helm
from moorage.engines.kube.plan import crds, diff
from moorage.engines.kube.plan.objects import ObjectPlan, immutable_changes
from moorage.engines.snapshot import Snapshot
from moorage.results import Action, Change, FieldChange


@dataclass
class Side:
    """Empty for an installation that this version does not have."""

    objects: dict[Ref, Json] = field(default_factory=dict)
    """Those of its charts too, except hooks and Jobs."""
    releases: dict[str, HelmRelease] = field(default_factory=dict)
    made_by: dict[Ref, str] = field(default_factory=dict)
    """The release of each chart object."""
    jobs: dict[str, list[Ref]] = field(default_factory=dict)
    """By release."""
    crds: dict[str, dict[str, str]] = field(default_factory=dict)
    """By release, the digest of each CRD in its chart's `crds/`."""
    kept: set[Ref] = field(default_factory=set)

    @classmethod
    def of(cls, snapshot: Snapshot, renderer: Renderer) -> Side:
        side = cls({Ref.of(obj): obj for obj in snapshot.objects})
        side.kept = {ref for ref in side.objects if str(ref) in snapshot.kept}
        for release in snapshot.releases:
            name, chart = release.name, renderer.store.get(release.chart)
            side.releases[name], side.jobs[name] = release, []
            side.crds[name] = {crd.name: crd.digest for crd in chart.crds}
            for rendered in renderer.objects(release, release.values, Capabilities()):
                obj = masked(placed(rendered, release.namespace))
                ref, events = Ref.of(obj), hook_events(obj)
                if ref.kind == "Job" and not any("delete" in event for event in events):
                    side.jobs[name].append(ref)
                elif not events:
                    side.objects[ref], side.made_by[ref] = obj, name
                    side.kept |= {ref} if is_kept_by_helm(obj) else set()
        return side


def object_plans(blueprint: Blueprint, before: Side, after: Side) -> list[ObjectPlan]:
    """What leaves and is kept has no plan. Not every tool would keep a data holder."""
    plans = []
    for ref, new in after.objects.items():
        old, release = before.objects.get(ref), after.made_by.get(ref, "")
        action: Action = "create"
        fields = _without_derived(blueprint, ref, diff.differences(old, new)) if old else ()
        if old:
            is_replaced = immutable_changes(old, new, blueprint.replaceable)
            action = "replace" if is_replaced else "update" if fields else "unchanged"
        plans.append(ObjectPlan(Change(ref, action, fields, release), new, old))
    for ref, old in before.objects.items():
        stays = ref in before.kept and not matching([old], blueprint.data_holders)
        if ref not in after.objects and not stays:
            change = Change(ref, "delete", release=before.made_by.get(ref, ""))
            plans.append(ObjectPlan(change, live=old))
    return plans


def _without_derived(
    blueprint: Blueprint, ref: Ref, fields: tuple[FieldChange, ...]
) -> tuple[FieldChange, ...]:
    """What `settle` derives from the rest only repeats it."""
    derived = {
        change.path
        for resource in blueprint.resources()
        if isinstance(resource, KubeObject) and resource.settle and resource.ref == ref
        for change in diff.differences(without_tokens(resource.body), shown(resource))
    }
    return tuple(one for one in fields if one.path not in derived) or fields


def changes(before: Side, after: Side, plans: list[ObjectPlan]) -> Iterator[Change]:
    """The plain objects, then each release above its own."""
    yield from (plan.change for plan in plans if not plan.change.release)
    for name in after.releases | before.releases:
        old, new = before.releases.get(name), after.releases.get(name)
        within = [plan.change for plan in plans if plan.change.release == name]
        if new is None:
            yield from (Change(before.releases[name].ref, "delete"), *within)
            continue
        change = _release_change(old, new, within)
        for crd, digest in after.crds[name].items():
            earlier = before.crds.get(name, {}).get(crd)
            if earlier != digest:
                moved = replace(change, ref=crds.crd_ref(crd), fields=change.fields[:1])
                yield moved if earlier else Change(moved.ref, "create")
        yield from (change, *within)
        if change.action != "unchanged":
            yield from (Change(job, "run", release=name) for job in after.jobs[name])


def _release_change(old: HelmRelease | None, new: HelmRelease, within: list[Change]) -> Change:
    if old is None:
        return Change(new.ref, "create")
    fields = []
    if old.chart.version != new.chart.version:
        fields.append(FieldChange("chart version", old.chart.version, new.chart.version))
    if old.chart.repository != new.chart.repository:
        fields.append(FieldChange("chart repository", old.chart.repository, new.chart.repository))
    if not any(change.fields for change in within):
        fields += diff.changed_values(old.values, new.values, are_ours=True)
    return Change(new.ref, "unchanged" if old == new else "update", tuple(fields))
