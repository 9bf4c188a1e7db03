"""Installs or upgrades one release, and mends what an earlier Helm left half done."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.base.objects import Json, Ref
from moorage.blueprint import HelmRelease
from moorage.charts.rendering import hook_events
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import remove, wait, write
from moorage.engines.kube.execute.hook_jobs import HookJobs
from moorage.engines.kube.execute.recorder import Recorder
from moorage.engines.kube.helm import runs, storage
from moorage.engines.kube.helm.storage import ReleaseHistory, StoredRevision
from moorage.engines.kube.plan import crds
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.kube.plan.releases import ReleasePlan, inputs_digest
from moorage.engines.kube.state import ownership
from moorage.errors import MoorageError


def apply(run: RunContext, observed: Observation, recorder: Recorder, name: str) -> list[Ref]:
    """Returns the Jobs to wait for, whose names only Helm knows."""
    plan = observed.releases[name]
    written = write.chart_crds(run, plan.crds)
    if plan.may_use(written):
        wait.until_served(run, written)
    made = [] if plan.change.action == "unchanged" else _upgrade(run, observed, recorder, plan)
    wait.until_served(run, written)
    return [Ref.of(obj) for obj in made if obj["kind"] == "Job"]


def _upgrade(
    run: RunContext, observed: Observation, recorder: Recorder, plan: ReleasePlan
) -> list[Json]:
    release = plan.release
    run.report(release.ref, "working", f"installing chart {release.chart}")
    remove.make_way(run, plan.replaced)
    for item in plan.objects:  # an upgrade would not mend a hook that is only for installs
        if item.desired and item.change.action != "run" and hook_events(item.desired):
            run.client.apply(item.desired, manager="helm")
    values = observed.secrets.resolve(release.merged_values)
    revision = _run_helm(run, observed, recorder, plan, values)
    made = [
        storage.as_helm_applies(obj, release.name, release.namespace)
        for obj in revision.objects(run.client)
    ]
    _clear_up(run, observed, plan, made)
    # A hook may be named by its revision, and then outlives the later ones.
    earlier = run.client.each(run.client.get, recorder.record.releases[release.name].hooks)
    hooks = set(map(Ref.of, (*filter(None, earlier), *revision.hooks(run.client))))
    recorder.note_release(
        release.name,
        objects=tuple(sorted(map(Ref.of, made))),
        hooks=tuple(sorted(hooks)),
        inputs=inputs_digest(run.cluster, release, values),
        revision_uid=revision.uid,
        dead_values=plan.dead_values,
    )
    recorder.remember(made)
    run.report(release.ref, "done", f"revision {revision.number}")
    return made


def _run_helm(
    run: RunContext, observed: Observation, recorder: Recorder, plan: ReleasePlan, values: Json
) -> StoredRevision:
    release, jobs = plan.release, HookJobs(run, plan.hooks)
    marks = ownership.marks(observed.member.manifest)

    def prepare() -> None:
        history = _heal(run, release)
        # So that a later run knows a pending revision for ours, and may heal it.
        recorder.note_release(release.name, started=history.latest.number + 1 if history else 1)
        recorder.write_intent()
        if run.sandbox:
            _apply_plain_hooks(run, plan.hooks, "upgrade" if history else "install")

    try:
        runs.upgrade(
            run,
            release,
            values,
            labels=marks["labels"] | {storage.OWNER_LABEL: observed.owner},
            amendments={item.ref: item.amendment for item in plan.objects},
            take_ownership=plan.takes_ownership,
            prepare=prepare,
            watch=jobs.look,
        )
    except runs.HelmFailed as failure:
        raise jobs.explain(str(failure)) from None
    jobs.finish()
    history = storage.read_history(run.client, release.name, release.namespace)
    if history is None or history.latest.status != "deployed":
        raise MoorageError(f"Helm could not store the outcome of release {release.name}")
    storage.supersede_earlier(run.client, history)
    return history.latest


def _heal(run: RunContext, release: HelmRelease) -> ReleaseHistory | None:
    """Returns the history that Helm will find."""
    client = run.client
    history = storage.read_history(client, release.name, release.namespace)
    if history and (history.never_succeeded or history.is_copy):
        # Helm would retry the first as an upgrade, and skip the install hooks; for a copy it would
        # work in the original's namespace. An install takes the existing objects over, but cannot
        # change a Job.
        refs = {Ref.of(obj) for revision in history.revisions for obj in revision.objects(client)}
        jobs = list(filter(None, (client.get(ref) for ref in refs if ref.kind == "Job")))
        # These go first, or a killed run would leave them where `read_history` does not look.
        query = storage.secrets_of(release.name, release.namespace)
        superseded = client.find(query, selector="status=superseded", metadata_only=True)
        for obj in (
            *jobs,
            *superseded,
            *(revision.secret for revision in reversed(history.revisions)),
        ):
            client.delete(obj)
        wait.until_gone(run, jobs)
        return None
    if history and history.latest.is_unfinished:
        storage.mark_failed(client, history.latest)
    return history


def _apply_plain_hooks(run: RunContext, hooks: Sequence[Json], moment: str) -> None:
    """The sandbox runs nothing, but can still check the hooks that are plain objects."""
    for hook in hooks:
        is_due = hook_events(hook) & {f"pre-{moment}", f"post-{moment}"}
        if is_due and hook["kind"] not in ("Job", "Pod"):
            run.client.apply(hook, manager="helm")


def _clear_up(run: RunContext, observed: Observation, plan: ReleasePlan, made: list[Json]) -> None:
    for item in plan.objects:
        if crds.is_placeholder(item.live):
            crds.unmark_placeholder(run.client, item.ref)
    wait.until_served(run, [obj for obj in made if obj["kind"] == crds.KIND])
    # Helm misses what only a killed revision made, and does not wait for what it deletes.
    dropped = plan.known - set(map(Ref.of, made)) - observed.objects.keys()
    left = filter(None, run.client.each(run.client.get, sorted(dropped)))
    ours = (obj for obj in left if storage.belongs_to(obj, plan.release.ref))
    remove.objects(run, [obj for obj in ours if not storage.is_kept_by_helm(obj)], quiet=True)
