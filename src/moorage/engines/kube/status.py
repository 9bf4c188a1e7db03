"""Health, drift and history of one installation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, dig
from moorage.blueprint.member import RunMember
from moorage.blueprint.workloads import BUILT_IN
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.backups import last_successes
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.execute import diagnose
from moorage.engines.kube.plan import diff, holders
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.kube.plan.observe import observe
from moorage.engines.kube.review import warnings
from moorage.engines.kube.state import copies
from moorage.engines.kube.state.journal import without_credentials
from moorage.engines.kube.state.record import Record
from moorage.engines.kube.state.store import RecordStore
from moorage.engines.restore_point import RestorePoint
from moorage.errors import AccessDenied, MoorageError
from moorage.results import Change, History, Installation, ResourceStatus, Revision

_LOG_LINES = 5


def summary(cluster: Cluster, record: Record) -> Installation:
    return Installation(
        identity=record.identity,
        target=cluster.description,
        state=record.state,
        outputs=record.outputs,
        applied_by=record.applied_by,
        applied_at=record.applied_at,
        operation=f"step {record.cursor.position}: {record.cursor.title}" if record.cursor else "",
        is_restoring=bool(RestorePoint.of(record.cursor)),
    )


def outputs(cluster: Cluster, record: Record) -> Installation:
    if record.state == "kept":
        raise MoorageError(f"{record.identity} was destroyed, and only its data is left")
    if record.state == "copied":
        raise MoorageError(str(copies.objection(record)))
    return summary(cluster, record)


def status(cluster: Cluster, member: RunMember, record: Record) -> Installation:
    if record.state == "kept":
        return summary(cluster, record)
    if record.state == "copied":
        notice = replace(copies.objection(record), level="warning")
        return replace(summary(cluster, record), notices=(notice,))
    observed = observe(cluster, member, Options())
    view = CachedView(cluster.client)
    # With the manifest that was applied, whatever differs was changed behind our back.
    is_as_applied = (
        record.state == "applied"
        and record.manifest == member.manifest.to_mapping()
        and not cluster.is_for_other_engine
    )
    plans = [plan for plan in observed.object_plans() if plan.desired and plan.ref.kind != "Job"]
    resources = [
        *_lost_data(observed),
        *_releases(observed),
        *(_resource(cluster, observed, plan, view, is_as_applied) for plan in plans),
        *_unfinished_jobs(cluster, observed, view),
    ]
    found = (*observed.findings, *warnings.findings(observed, Options()))
    notices = [finding for finding in found if isinstance(finding, Notice)]
    pending = (one for one in observed.changes() if one.action not in ("unchanged", "run"))
    if not is_as_applied and not all(change.drift for change in pending):
        notices.append(
            note("", "the manifest differs from what is installed: `moorage plan` shows how")
        )
    located = tuple(map(member.manifest.locate, notices))
    backups = member.blueprint.backups
    ages = [
        replace(one, failure=observed.secrets.scrub(one.failure))
        for one in (last_successes(cluster, backups) if backups else ())
    ]
    whole = replace(summary(cluster, record), resources=tuple(resources), backups=tuple(ages))
    return replace(whole, notices=located)


def _lost_data(observed: Observation) -> Iterator[ResourceStatus]:
    for holding in (one for one in observed.holdings if one.is_lost):
        advice = holders.recovery(observed.member.blueprint, holding.store)
        for ref, fate in holding.lost.items():
            reason = f"lost-data: it {fate}, so {holding.store.name} has lost its data. {advice}"
            yield ResourceStatus(ref, "failed", reason)


def _releases(observed: Observation) -> Iterator[ResourceStatus]:
    for name, plan in observed.releases.items():
        for crd in plan.crds:
            if crd.change.action == "create" or crd.change.drift:
                gone = crd.change.action == "create"
                yield ResourceStatus(
                    crd.change.ref,
                    "missing" if gone else "failed",
                    "" if gone else "edited by hand",
                )
        if plan.history:
            latest = plan.history.latest
            entry = observed.record.releases.get(name) if observed.record else None
            reason = f"revision {latest.number} is {latest.status}"
            if entry and entry.inputs and entry.revision_uid != latest.uid:
                reason += ", and was not made by moorage"
            yield ResourceStatus(
                plan.change.ref, "ready" if latest.status == "deployed" else "failed", reason
            )
        elif plan.change.action == "create":
            yield ResourceStatus(plan.change.ref, "missing")


def _unfinished_jobs(
    cluster: Cluster, observed: Observation, view: CachedView
) -> Iterator[ResourceStatus]:
    """Ours, the charts' and their hooks. One that is gone has finished, and was cleared away."""
    refs = {plan.ref for plan in observed.object_plans()}
    for entry in observed.record.releases.values() if observed.record else ():
        refs |= {*entry.objects, *entry.hooks}
    jobs = (ref for ref in refs if ref.kind == "Job")
    for ref in sorted(ref for ref in jobs if not cluster.client.is_known_to_lack(ref)):
        with contextlib.suppress(AccessDenied):
            if live := cluster.client.get(ref):
                plan = ObjectPlan(Change(ref, "unchanged"), live=live)
                if (job := _resource(cluster, observed, plan, view)).state != "ready":
                    yield job


def _resource(
    cluster: Cluster,
    observed: Observation,
    plan: ObjectPlan,
    view: CachedView,
    is_as_applied: bool = False,
) -> ResourceStatus:
    drift = plan.change.fields if plan.change.drift or is_as_applied else ()
    if plan.live is None:
        unread = plan.change.action == "unchanged"
        return ResourceStatus(
            plan.ref, "unchecked" if unread else "missing", plan.change.unchecked if unread else ""
        )
    if dig(plan.live, "spec", "replicas") == 0 and dig(plan.desired, "spec", "replicas"):
        return ResourceStatus(plan.ref, "failed", "it was scaled to 0", drift)
    rule = {**BUILT_IN, **observed.member.blueprint.health}.get(plan.ref.kind)
    if rule is None:
        return ResourceStatus(plan.ref, "ready", drift=drift)
    try:
        health = rule(plan.live, view)
    except AccessDenied as denial:
        return ResourceStatus(plan.ref, "unchecked", str(denial), drift)
    if health.state == "ready":
        return ResourceStatus(plan.ref, "ready", health.reason, drift)
    has_ended = plan.ref.kind == "Job" and health.state == "failed"
    if cluster.sandbox and not has_ended:
        return ResourceStatus(plan.ref, "unchecked", "nothing runs in the sandbox", drift)
    found = list(
        map(observed.secrets.scrub, diagnose.causes(cluster.client, plan.ref, health.pods))
    )
    log = [line.removeprefix(diagnose.LOG) for line in found if line.startswith(diagnose.LOG)]
    causes = (line for line in found if not line.startswith(diagnose.LOG))
    reason = "; ".join([observed.secrets.scrub(health.reason), *causes])
    return ResourceStatus(plan.ref, health.state, reason, drift, tuple(log[-_LOG_LINES:]))


def history(cluster: Cluster, record: Record) -> History:
    store, revisions = RecordStore(cluster.client), []
    before: Json | None = None
    for entry in (*record.journal, *filter(None, [record.applying])):
        manifest = store.manifest_of(record.identity, entry)
        changes = diff.differences(before, manifest) if before else ()
        safe = replace(entry, manifest=without_credentials(manifest))
        revisions.append(Revision(**vars(safe), changes=changes))
        before = manifest
    unfinished = revisions.pop() if record.applying else None
    return History(record.identity, tuple(revisions), unfinished)
