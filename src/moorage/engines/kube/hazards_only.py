"""The hazard rules against live objects, whoever manages them. It only gets and lists."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from moorage.base.objects import Ref
from moorage.blueprint import Finding, Scene
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.inventory.unrecorded import FoundObjects, search
from moorage.engines.kube.plan import holders
from moorage.engines.kube.plan.objections import to_default_version
from moorage.engines.kube.review import rules, volumes
from moorage.engines.side_by_side import for_each
from moorage.engines.verdicts import verdict
from moorage.results import InstallationPlan


def check(
    cluster: Cluster, members: Sequence[RunMember], options: Options
) -> list[InstallationPlan]:
    """Step 1: find each member's objects. Step 2: run its rules, among the others."""
    view = CachedView(cluster.client)
    found = for_each(lambda member: search(cluster, view, member.blueprint), members)
    wanted = {Ref.of(obj) for one in found for obj in one.desired}
    # An object that goes from one manifest to another is not deleted.
    staying = {
        member: one.without_leaving(wanted) for member, one in zip(members, found, strict=True)
    }
    together = rules.RunChanges()
    for member, one in staying.items():
        together.add(member, one.desired, map(Ref.of, one.leaving))
    # This is a gate, so a check that cannot run refuses, as it does before a write.
    strict = replace(options, writing=True)
    return for_each(
        lambda member: _review(cluster, view, strict, together, member, staying[member]), members
    )


def _review(
    cluster: Cluster,
    view: CachedView,
    options: Options,
    together: rules.RunChanges,
    member: RunMember,
    own: FoundObjects,
) -> InstallationPlan:
    blueprint = member.blueprint
    scene = together.scene(member, own.inventory, own.desired, view, cluster)
    scene = replace(scene, stepwise=own.record is not None)

    def engine_hazards(scene: Scene) -> Iterator[Finding]:
        for release in blueprint.releases():
            yield from to_default_version(release, own.releases.get(release.name))
        if own.record:
            for holding in holders.holdings(
                cluster.client, blueprint.stores(own.desired), own.record
            ):
                yield from holders.findings(blueprint, holding)
        for plan in own.plans:
            yield from volumes.strangers_claims(view, blueprint, plan)

    found = rules.findings(blueprint, scene, own.leaving, options, [engine_hazards])
    return verdict(
        member, cluster.description, (), [*member.notices, *own.findings, *found], options
    )
