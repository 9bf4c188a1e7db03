"""Runs every check on an installation that is about to be destroyed, and gives the verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from moorage.base.notices import error, note
from moorage.base.objects import Ref
from moorage.blueprint import Finding, Hazard, Identity, Scene
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.inventory.installed import find
from moorage.engines.kube.inventory.labelled import rebuilt_record
from moorage.engines.kube.plan import gitops_tools, namespaces
from moorage.engines.kube.plan.objections import SAME_TOOL
from moorage.engines.kube.plan.teardown import Teardown
from moorage.engines.kube.review import neighbours, rules, volumes
from moorage.engines.kube.review.rights import missing_rights
from moorage.engines.kube.state.lock import lease_ref
from moorage.engines.kube.state.store import RecordStore
from moorage.errors import AccessDenied
from moorage.results import MOORAGE, Change, InstallationPlan


@dataclass(frozen=True)
class WholeDestroy:
    """What the members of a run remove from one cluster. Each is checked against all of it."""

    identities: set[Identity]
    together: rules.RunChanges
    last_in: Mapping[Ref, RunMember]
    """For each namespace, the member that leaves it last."""

    @classmethod
    def of(cls, teardowns: Mapping[RunMember, Teardown | None]) -> WholeDestroy:
        together = rules.RunChanges()
        for member, one in teardowns.items():
            together.add(member, (), one.leaving if one else ())
        last_in = {ref: member for member in teardowns for ref in _namespaces(member)}
        return cls({member.identity for member in teardowns}, together, last_in)


def review_destroy(
    cluster: Cluster,
    options: Options,
    whole: WholeDestroy,
    member: RunMember,
    teardown: Teardown | None,
    view: CachedView,
) -> InstallationPlan:
    client = cluster.client
    changes = list(teardown.changes()) if teardown else []
    kept = list(teardown.kept()) if teardown else []
    if teardown:
        found = list(_hazards(cluster, options, whole, teardown, view))
        lost = {one.subject for one in found if isinstance(one, Hazard)}
        kept = [ref for ref in kept if ref not in lost]
    else:
        found = _absence(cluster, member)
    # A killed destroy may have left only its lock, or only its namespace.
    if not changes and (lease := client.get(lease_ref(member.identity))):
        changes.append(Change(Ref.of(lease), "delete"))
    for ref in _namespaces(member):
        if not (options.delete_data and namespaces.made_by_us(client, ref.name)):
            kept += [ref] if teardown else []
        elif member is whole.last_in[ref]:
            changes.append(Change(ref, "delete", unchecked="only if it holds nothing else by then"))
    if options.writing and changes:
        writes = [("delete", change.ref) for change in changes if change.action == "delete"]
        found += missing_rights(cluster, [*writes, ("create", lease_ref(member.identity))])
    return verdicts.verdict(member, cluster.description, changes, found, options, kept)


def _namespaces(member: RunMember) -> list[Ref]:
    made = (obj["metadata"]["name"] for obj in member.blueprint.namespaces)
    names = dict.fromkeys((member.identity.namespace, *made))
    return [Ref("v1", "Namespace", name) for name in names]


def _absence(cluster: Cluster, member: RunMember) -> list[Finding]:
    client, identity, found = cluster.client, member.identity, find(cluster, member.blueprint)
    if found.reconcilers:
        then = "apply with --adopt, and destroy"
        return list(gitops_tools.objections(client, found.reconcilers, taking=False, then=then))
    if found.manager not in ("", MOORAGE):
        return [error("metadata.name", f"{identity} is managed by {found.manager}", SAME_TOOL)]
    with contextlib.suppress(AccessDenied):
        left = rebuilt_record(client, member.blueprint)
        if left and (left.releases or not all(entry.keep for entry in left.objects.values())):
            message = f"{identity} is running, but its record was deleted"
            return [
                error("metadata.name", message, "Run apply, which makes it again, then destroy")
            ]
    return [note("", f"{identity} is not installed in {identity.namespace}")]


def _hazards(
    cluster: Cluster, options: Options, whole: WholeDestroy, teardown: Teardown, view: CachedView
) -> Iterator[Finding]:
    member, client, deleted = teardown.member, cluster.client, teardown.deleted
    found = teardown.inventory
    scene = whole.together.scene(member, found, (), view, cluster)
    scene = replace(scene, destroying=True, delete_data=options.delete_data)
    for release in teardown.releases:
        yield from release.findings
    for other in set(teardown.shared_volumes.values()):
        yield note("", f"the volumes that {other} uses too are left to it")
    # An operator copies the marks onto claims, which are therefore not among these.
    yield from gitops_tools.objections(client, found.reconcilers, taking=True, then="destroy")

    def engine_hazards(scene: Scene) -> Iterator[Finding]:
        yield from neighbours.needed_elsewhere(
            RecordStore(client), view, member.identity, deleted, whole.identities
        )
        if options.delete_data:
            yield from volumes.retained(client, deleted)
        else:
            yield from volumes.kept_but_collected(client, list(teardown.kept()), deleted)

    yield from rules.findings(member.blueprint, scene, deleted, options, [engine_hazards])
