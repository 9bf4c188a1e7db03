"""Health, drift and history of one installation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Blueprint, Identity
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.health import Judge, scrubber
from moorage.engines.kube.helm.storage import ReleaseHistory
from moorage.engines.kube.inventory import installed, unrecorded
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.plan import diff, holders
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.kube.plan.observe import observe
from moorage.engines.kube.review import warnings
from moorage.engines.kube.state import copies
from moorage.engines.kube.state.journal import without_credentials
from moorage.engines.kube.state.lock import is_held
from moorage.engines.kube.state.record import Record
from moorage.engines.kube.state.store import RecordStore
from moorage.errors import MoorageError
from moorage.results import MOORAGE, Change, History, Installation, ResourceStatus, Revision

_BY_HAND = ("kubectl-edit", "kubectl-patch")


def summary(cluster: Cluster, record: Record) -> Installation:
    cursor = cluster.cursor(record.identity, record)
    return Installation(
        identity=record.identity,
        target=cluster.description,
        state=record.state,
        manager=record.manager,
        outputs=record.outputs,
        applied_by=record.applied_by,
        applied_at=record.applied_at,
        operation=f"step {cursor.position}: {cursor.title}" if cursor else "",
        operation_name=cursor.operation if cursor else "",
        operation_has_stopped=bool(cursor) and not is_held(cluster.client, record.identity),
    )


def removed_by_operation(cluster: Cluster, identity: Identity) -> Installation:
    """The summary of one that has nothing left but its cursor. A later step brings it back."""
    return summary(cluster, Record(identity=identity, state="kept"))


def listed(cluster: Cluster, found: Inventory) -> Installation:
    """The summary of one that no record tells of."""
    state, manager = "unrecorded" if found.manager == MOORAGE else "applied", found.manager
    return Installation(
        identity=found.identity, target=cluster.description, state=state, manager=manager
    )


def outputs(cluster: Cluster, member: RunMember) -> Installation:
    found = installed.require(cluster, member.blueprint)
    if not (record := found.record) or not found.is_on_record:
        told = note(
            "",
            f"{member.identity} is managed by {found.manager}, and has no record, so "
            "these outputs follow from the manifest as it is now",
        )
        return replace(listed(cluster, found), outputs=member.blueprint.outputs, notices=(told,))
    if record.state == "kept":
        raise MoorageError(f"{record.identity} was destroyed, and only its data is left")
    if record.state == "copied":
        raise MoorageError(str(copies.objection(record)))
    return summary(cluster, record)


def status(cluster: Cluster, member: RunMember) -> Installation:
    record = cluster.record(member.identity)
    if record and record.state == "copied":
        notice = replace(copies.objection(record), level="warning")
        return replace(summary(cluster, record), notices=(notice,))
    if record and record.state != "kept":
        observed = observe(cluster, member, Options())
        if not observed.marked:
            return _on_record(cluster, observed, record)
    if not record and cluster.cursor(member.identity, None):
        return removed_by_operation(cluster, member.identity)
    found = installed.require(cluster, member.blueprint)
    return (
        summary(cluster, record)
        if record and found.is_on_record
        else _by_manifest(cluster, member, found)
    )


def _by_manifest(cluster: Cluster, member: RunMember, found: Inventory) -> Installation:
    """Another tool writes marks and revisions of its own, so drift is for that tool to tell."""
    blueprint, view = member.blueprint, CachedView(cluster.client)
    own = unrecorded.wanted(cluster, view, blueprint)
    judge = Judge(cluster, blueprint, view, scrubber(cluster, own.inventory))
    resources = (
        *(_release(ref, history) for ref, history in own.histories.items()),
        *(judge.resource(plan) for plan in own.plans if plan.ref.kind != "Job"),
        *judge.unfinished_jobs(plan.ref for plan in own.plans),
    )
    whole = replace(listed(cluster, found), outputs=blueprint.outputs, resources=resources)
    return replace(whole, backups=judge.backups())


def by_labels(cluster: Cluster, found: Inventory, sample: Blueprint | None) -> Installation:
    """With no manifest. `sample` is any blueprint of its kind, for the health rules."""
    client = cluster.client
    live = list(filter(None, client.each(client.get, map(Ref.of, found.live))))
    judge = Judge(cluster, sample, CachedView(client), scrubber(cluster, replace(found, live=live)))
    plans = (ObjectPlan(Change(Ref.of(obj), "unchanged"), _as_asked_for(obj), obj) for obj in live)
    return replace(listed(cluster, found), resources=tuple(map(judge.resource, plans)))


def _as_asked_for(live: Json) -> Json:
    """No replicas is what was asked for only if the tool that applies it has written that."""
    writes = dig(live, "metadata", "managedFields", default=[])
    applied = (one for one in writes if not (one.get("subresource") or one["manager"] in _BY_HAND))
    is_asked = any("f:replicas" in dig(one, "fieldsV1", "f:spec", default=()) for one in applied)
    return live if is_asked else {"spec": {"replicas": 1}}


def _on_record(cluster: Cluster, observed: Observation, record: Record) -> Installation:
    member = observed.member
    judge = Judge(cluster, member.blueprint, CachedView(cluster.client), observed.secrets.scrub)
    # With the manifest that was applied, whatever differs was changed behind our back.
    is_as_applied = (
        record.state == "applied"
        and record.manifest == member.manifest.to_mapping()
        and not cluster.is_for_other_engine
    )
    # It judges what is installed, though the manifest may be ahead of that or behind it.
    refs = {ref for entry in record.releases.values() for ref in (*entry.objects, *entry.hooks)}
    refs |= record.objects.keys()
    is_other = record.state == "applied" and not is_as_applied and not cluster.is_for_other_engine
    plans = [
        plan
        for plan in observed.object_plans()
        if plan.ref.kind != "Job"
        and ((plan.live or plan.ref in refs) if is_other else plan.desired)
    ]
    refs |= {plan.ref for plan in observed.object_plans()}
    resources = (
        *_lost_data(observed),
        *_releases(observed, record if is_other else None),
        *(judge.resource(plan, is_as_applied) for plan in plans),
        *judge.unfinished_jobs(refs),
    )
    found = (*observed.findings, *warnings.findings(observed, Options()))
    notices = [finding for finding in found if isinstance(finding, Notice)]
    pending = (one for one in observed.changes() if one.action not in ("unchanged", "run"))
    if not is_as_applied and not all(change.drift for change in pending):
        notices.append(
            note("", "the manifest differs from what is installed: `moorage plan` shows how")
        )
    located = tuple(map(member.manifest.locate, notices))
    whole = replace(summary(cluster, record), resources=resources, backups=judge.backups())
    return replace(whole, notices=located)


def _lost_data(observed: Observation) -> Iterator[ResourceStatus]:
    for holding in (one for one in observed.holdings if one.is_lost):
        advice = holders.recovery(observed.member.blueprint, holding.store)
        for ref, fate in holding.lost.items():
            reason = f"lost-data: it {fate}, so {holding.store.name} has lost its data. {advice}"
            yield ResourceStatus(ref, "failed", reason)


def _releases(observed: Observation, other: Record | None) -> Iterator[ResourceStatus]:
    """`other` is the record, if it is of another manifest."""
    for name, plan in observed.releases.items():
        if other and name not in other.releases:
            continue
        for crd in plan.crds:
            if crd.change.action == "create" or crd.change.drift:
                gone = crd.change.action == "create"
                yield ResourceStatus(
                    crd.change.ref,
                    "missing" if gone else "failed",
                    "" if gone else "edited by hand",
                )
        if plan.history:
            entry = observed.record.releases.get(name) if observed.record else None
            is_foreign = entry and entry.inputs and entry.revision_uid != plan.history.latest.uid
            remark = ", and was not made by moorage" if is_foreign else ""
            yield _release(plan.change.ref, plan.history, remark)
        elif plan.change.action == "create":
            yield ResourceStatus(plan.change.ref, "missing")


def _release(ref: Ref, history: ReleaseHistory, remark: str = "") -> ResourceStatus:
    latest = history.latest
    reason = f"revision {latest.number} is {latest.status}{remark}"
    return ResourceStatus(ref, "ready" if latest.status == "deployed" else "failed", reason)


def history(cluster: Cluster, member: RunMember) -> History:
    if not (record := cluster.record(member.identity)):
        manager = installed.require(cluster, member.blueprint).manager
        raise installed.without_record(member.identity, manager, "it has no journal")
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
