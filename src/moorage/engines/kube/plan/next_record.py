"""What the record says once a plan has been carried out."""

from __future__ import annotations

from dataclasses import replace

from moorage.base.objects import Json, Ref, matching
from moorage.blueprint import HelmRelease, NeededObject
from moorage.engines.base import Cursor
from moorage.engines.kube.helm.storage import is_kept_by_helm
from moorage.engines.kube.plan import crds, diff
from moorage.engines.kube.plan.observation import Observation, fingerprint
from moorage.engines.kube.plan.releases import ReleasePlan
from moorage.engines.kube.state import journal
from moorage.engines.kube.state.lock import who
from moorage.engines.kube.state.record import ObjectEntry, Record, ReleaseEntry, memory_of


def next_record(observed: Observation) -> Record:
    """The record once the run has finished, except that it does not vouch for what changes."""
    blueprint, old = observed.member.blueprint, observed.record
    objects = {ref: old.objects[ref] for ref in observed.retained} if old else {}
    releases = {}
    for index, stage in enumerate(blueprint.stages):
        for resource in stage.resources:
            if isinstance(resource, HelmRelease):
                releases[resource.name] = _release_entry(
                    observed, observed.releases[resource.name], index
                )
            else:
                plan = observed.objects[resource.ref]
                vouched = plan.change.action == "unchanged"
                digest = fingerprint(plan.desired) if plan.desired and vouched else ""
                objects[resource.ref] = ObjectEntry(index, resource.keep, digest)
    for dropped in observed.uninstall:
        objects |= kept_entries(dropped.kept, dropped.ref.name)
    for name, release in observed.releases.items():
        left = [plan.live for plan in release.objects if plan.live and not plan.desired]
        objects |= kept_entries([obj for obj in left if is_kept_by_helm(obj)], name)
    desired = [plan.desired for plan in observed.object_plans() if plan.desired]
    remembered = matching(desired, (*blueprint.data_holders, *blueprint.remembered))
    public = observed.member.manifest.metadata.public
    live = [plan.live for plan in observed.object_plans() if plan.live]
    earlier = blueprint.retentions_in(live, old.retentions if old else ())
    retentions = blueprint.retentions_in(desired, earlier.values())
    return Record(
        identity=blueprint.identity,
        state="applied",
        objects=objects,
        releases=releases,
        volumes=tuple(dict.fromkeys((*(old.volumes if old else ()), *blueprint.volumes))),
        remembered=tuple(memory_of(obj, public) for obj in remembered if not diff.is_secret(obj)),
        holders={ref: one for held in observed.holdings for ref, one in held.intact.items()},
        retentions=tuple(
            retention for retention in retentions.values() if retention.outlasts_its_setting
        ),
        revisions=dict(observed.secrets.revisions),
        needs=tuple(sorted({one.ref for one in blueprint.needs if isinstance(one, NeededObject)})),
        journal=old.journal if old else (),
        outputs=dict(blueprint.outputs),
        manifest=observed.member.manifest.to_mapping(),
        applied_by=who(),
        applied_at=journal.now(),
    )


def cursor_after(observed: Observation, running: Cursor | None) -> Cursor | None:
    """Any apply ends an operation that had stopped, but only another manifest ends an upgrade."""
    stored, record = observed.cursor, observed.record
    if running or not (stored and record and stored.operation == "upgrade"):
        return running
    present = record.applying.manifest if record.applying else record.manifest
    return stored if present == observed.member.manifest.to_mapping() else None


def needs_writing(observed: Observation) -> bool:
    return observed.has_changes or observed.record != next_record(observed)


def kept_entries(objects: list[Json], release: str) -> dict[Ref, ObjectEntry]:
    """For what a chart marks to keep. Its CRDs are not listed, because we never delete them."""
    return {
        Ref.of(obj): ObjectEntry(0, keep=True, release=release)
        for obj in objects
        if obj["kind"] != crds.KIND
    }


def _release_entry(observed: Observation, plan: ReleasePlan, stage: int) -> ReleaseEntry:
    old = observed.record.releases.get(plan.release.name) if observed.record else None
    if old and plan.change.action == "unchanged":
        return replace(old, stage=stage)
    hooks = {*map(Ref.of, plan.hooks), *(old.hooks if old else ())}
    objects = plan.known | {item.ref for item in plan.objects} - hooks
    started = old.started if old else 0
    return ReleaseEntry(stage, tuple(sorted(objects)), tuple(sorted(hooks)), started=started)
