"""Observes one installation and works out its changes. Writes nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from moorage.blueprint import Finding, Generated, Hazard, HelmRelease, KubeObject, ManagedSecret
from moorage.blueprint.masking import shown
from moorage.diagnostics import note, warning
from moorage.engines.base import Options
from moorage.engines.kube import diff, ownership
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm_storage import History, release_of
from moorage.engines.kube.installed import InstalledRelease, installed_release, live_if_ours
from moorage.engines.kube.object_plan import ObjectPlan, plan_object
from moorage.engines.kube.record import Record, applyset_id
from moorage.engines.kube.release_plan import ReleasePlan, ReleasePlanner
from moorage.engines.kube.secret_book import SecretBook
from moorage.errors import AccessDenied
from moorage.objects import Json, Ref, dig, digest, matching
from moorage.results import Change
from moorage.stack import Member


@dataclass
class Observation:
    member: Member
    record: Record | None
    book: SecretBook
    objects: dict[Ref, ObjectPlan] = field(default_factory=dict)
    releases: dict[str, ReleasePlan] = field(default_factory=dict)
    prune: list[ObjectPlan] = field(default_factory=list)
    uninstall: list[InstalledRelease] = field(default_factory=list)
    retained: list[Ref] = field(default_factory=list)
    """No longer asked for, but kept with the data."""
    adopted: set[Ref] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)

    @property
    def owner(self) -> str:
        return applyset_id(self.member.identity)

    def object_plans(self) -> Iterator[ObjectPlan]:
        yield from self.objects.values()
        for release in self.releases.values():
            yield from release.objects
        yield from self.prune
        for dropped in self.uninstall:
            yield from dropped.deletions()

    def histories(self) -> dict[str, History]:
        return {name: plan.history for name, plan in self.releases.items() if plan.history}

    def changes(self) -> Iterator[Change]:
        for resource in self.member.blueprint.resources():
            if isinstance(resource, HelmRelease):
                yield from self.releases[resource.name].changes()
            else:
                yield self.objects[resource.ref].change
        yield from (item.change for item in self.prune)
        for dropped in self.uninstall:
            yield Change(dropped.ref, "delete")
            yield from (item.change for item in dropped.deletions())

    def body(self, resource: KubeObject, live: Json | None) -> Json:
        body = self.book.resolve(resource.body)
        return ownership.labelled(
            resource.settle(body, live) if resource.settle else body, self.owner
        )


def fingerprint(body: Json) -> str:
    """A Secret's values stay out of it. They are compared directly."""
    return digest(body | {"data": sorted(body["data"])} if diff.is_secret(body) else body)[:20]


def observe(cluster: Cluster, member: Member, options: Options) -> Observation:
    record = cluster.record(member.identity)
    with contextlib.suppress(AccessDenied):
        if not record and not cluster.client.get(Ref("v1", "Namespace", member.identity.namespace)):
            cluster = replace(
                cluster, client=cluster.client.knowing_absent(member.identity.namespace)
            )
    book = SecretBook(cluster.client, member.identity.namespace, record.revisions if record else {})
    seen = Observation(member, record, book)
    resources = list(member.blueprint.resources())
    # Secrets first: the others may carry their revisions.
    for secret in (item for item in resources if isinstance(item, ManagedSecret)):
        seen.objects[secret.ref] = _plan_secret(cluster, seen, secret, options)
    plain = [item for item in resources if isinstance(item, KubeObject)]
    for plan in cluster.client.each(lambda item: _plan_plain(cluster, seen, item, options), plain):
        seen.objects[plan.ref] = plan
    planner = ReleasePlanner(cluster, options, seen.owner, member.blueprint.replaceable)
    for release in member.blueprint.releases():
        entry = record.releases.get(release.name) if record else None
        plan_ = planner.plan(release, book.resolve(release.merged_values), entry)
        # An object that moves out of a chart is ours to keep, not Helm's to delete.
        plan_.objects = [
            item for item in plan_.objects if item.desired or item.ref not in seen.objects
        ]
        seen.releases[release.name] = plan_
        seen.findings += plan_.findings
    _check_ownership(cluster, seen, options)
    _plan_pruning(cluster, seen)
    seen.findings += _remarks(seen, options)
    for problem in book.problems:
        unchecked = replace(problem, level="note", message=f"went unchecked: {problem.message}")
        seen.findings.append(problem if options.writing else unchecked)
    return seen


def _plan(
    cluster: Cluster, seen: Observation, body: Json, live: Json | None, options: Options
) -> ObjectPlan:
    ref = Ref.of(body)
    entry = seen.record.objects.get(ref) if seen.record else None
    adopting = options.adopt and live is not None and not ownership.owner_of(live)
    if adopting:
        seen.adopted.add(ref)
    return plan_object(
        cluster.client,
        body,
        live,
        applied_before=entry is not None and entry.digest == fingerprint(body),
        replaceable=seen.member.blueprint.replaceable,
        adopting=adopting,
    )


def _unreadable(seen: Observation, body: Json) -> ObjectPlan:
    ref = Ref.of(body)
    known = seen.record is not None and ref in seen.record.objects
    return ObjectPlan(
        Change(ref, "unchanged" if known else "create", unchecked="no right to read it"), body
    )


def _plan_plain(
    cluster: Cluster, seen: Observation, resource: KubeObject, options: Options
) -> ObjectPlan:
    try:
        live = cluster.client.get(resource.ref)
    except AccessDenied:
        if options.writing:
            raise
        return _unreadable(seen, seen.body(resource, None))
    body = seen.body(resource, live)
    plan = _plan(cluster, seen, body, live, options)
    # What `settle` derives from the rest only repeats it.
    derived = (
        {
            field.path
            for field in diff.differences(
                ownership.labelled(seen.book.resolve(resource.body), seen.owner), body
            )
        }
        if plan.change.fields
        else set()
    )
    told = tuple(field for field in plan.change.fields if field.path not in derived)
    return replace(plan, change=replace(plan.change, fields=told)) if told else plan


def _plan_secret(
    cluster: Cluster, seen: Observation, secret: ManagedSecret, options: Options
) -> ObjectPlan:
    try:
        live = cluster.client.get(secret.ref)
    except AccessDenied:
        if options.writing:
            raise
        seen.book.unreadable(secret.ref.name)
        return _unreadable(seen, shown(secret))
    body = ownership.labelled(seen.book.build(secret, live, rotate=options.rotate), seen.owner)
    plan = _plan(cluster, seen, body, live, options)
    seen.findings += _lost_passwords(seen, secret, live)
    # The record holds nothing about values, so it cannot tell a new one from an edited one.
    return replace(plan, change=replace(plan.change, drift=plan.change.drift and live is None))


def _lost_passwords(
    seen: Observation, secret: ManagedSecret, live: Json | None
) -> Iterator[Finding]:
    entry = seen.record.objects.get(secret.ref) if seen.record else None
    for key, source in secret.data.items() if entry and entry.digest else ():
        if isinstance(source, Generated) and not dig(live, "data", key):
            if source.rotatable:
                yield warning("", f"the password in {secret.ref} was deleted, so it gets a new one")
            else:
                loss = (
                    f"the password in {secret.ref} was deleted. The data store keeps its own "
                    "copy, so a new one would lock everyone out"
                )
                advice = (
                    f"Restore the Secret with its key {key}, or set a password in the store and "
                    "put that there"
                )
                yield Hazard("lost-password", loss, advice)


def _check_ownership(cluster: Cluster, seen: Observation, options: Options) -> None:
    namespace = seen.member.identity.namespace
    for ref, plan in seen.objects.items():
        if plan.live is None:
            continue
        owner, entry = (
            ownership.owner_of(plan.live),
            seen.record.objects.get(ref) if seen.record else None,
        )
        from_our_chart = release_of(plan.live) in [(name, namespace) for name in seen.releases]
        unlabelled_by_hand = not owner and entry is not None and bool(entry.digest)
        retained = (
            cluster.is_borrowed and not owner and ownership.other_engine(plan.live) == "Pulumi"
        )
        if not (owner == seen.owner or from_our_chart or unlabelled_by_hand or retained):
            seen.findings += ownership.objections(cluster.client, plan.live, adopt=options.adopt)


def _remarks(seen: Observation, options: Options) -> Iterator[Finding]:
    for plan in seen.object_plans():
        if plan.live and plan.desired and (added := diff.added_by_hand(plan.live, plan.desired)):
            message = (
                f"{plan.ref} has fields that were added with kubectl, and they stay: "
                f"{', '.join(added)}"
            )
            yield warning("", message, "Remove them with kubectl if they are not meant")
    before, after = (
        dig(seen.record and seen.record.manifest, "metadata", "env"),
        seen.member.manifest.metadata.env,
    )
    if before and before != after:
        message = (
            f"this changes the installation of environment {before}, but the manifest is for "
            f"{after or 'none'}"
        )
        yield warning("metadata.env", message, "Environments need a namespace or a context each")
    if options.rotate and not any(
        isinstance(source, Generated) and source.rotatable
        for secret in seen.member.blueprint.resources()
        if isinstance(secret, ManagedSecret)
        for source in secret.data.values()
    ):
        yield note("", f"{seen.member.identity} has no generated password that can be rotated")


def _plan_pruning(cluster: Cluster, seen: Observation) -> None:
    record = seen.record
    if record is None:
        return
    wanted = {plan.ref for plan in seen.object_plans() if plan.desired}
    for ref, entry in sorted(record.objects.items(), key=lambda item: -item[1].stage):
        if ref in wanted:
            continue
        if ref.kind == "Secret" and entry.keep:
            seen.retained.append(ref)
        elif live := live_if_ours(cluster, record, ref):
            if entry.keep and (
                entry.release or not matching([live], seen.member.blueprint.data_holders)
            ):
                seen.retained.append(ref)
            else:
                seen.prune.append(ObjectPlan(Change(ref, "delete"), live=live))
    for name in record.releases.keys() - seen.releases.keys():
        dropped = installed_release(cluster, record, name)
        seen.uninstall.append(dropped)
        seen.findings += dropped.findings
