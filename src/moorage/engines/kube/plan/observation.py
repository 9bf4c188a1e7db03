"""One installation as it was found, with what would change. `observe.py` makes it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from moorage.base.objects import Json, Ref, digest, merge
from moorage.blueprint import ClusterView, Finding, HelmRelease, KubeObject, Stage
from moorage.blueprint.masking import masked
from moorage.blueprint.member import RunMember
from moorage.engines.base import Cursor
from moorage.engines.kube.helm.storage import ReleaseHistory
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.inventory.recorded import InstalledRelease
from moorage.engines.kube.plan import crds, diff
from moorage.engines.kube.plan.holders import Holding
from moorage.engines.kube.plan.objects import ObjectPlan, restarts_pods
from moorage.engines.kube.plan.releases import ReleasePlan
from moorage.engines.kube.state import ownership
from moorage.engines.kube.state.gitops import Reconciler, with_marks_of
from moorage.engines.kube.state.record import Record, applyset_id
from moorage.engines.kube.state.secrets import SecretValues
from moorage.results import Change, FieldChange


@dataclass
class Observation:
    member: RunMember
    record: Record | None
    secrets: SecretValues
    is_for_other_engine: bool = False
    cursor: Cursor | None = None
    objects: dict[Ref, ObjectPlan] = field(default_factory=dict)
    releases: dict[str, ReleasePlan] = field(default_factory=dict)
    prune: list[ObjectPlan] = field(default_factory=list)
    uninstall: list[InstalledRelease] = field(default_factory=list)
    retained: list[Ref] = field(default_factory=list)
    """No longer asked for, but kept with the data."""
    left_alone: set[Ref] = field(default_factory=set)
    """Objects of someone else, which the run refuses to write."""
    adopted: set[Ref] = field(default_factory=set)
    marked: dict[Ref, Reconciler] = field(default_factory=dict)
    """Objects with the marks of Flux or Argo CD, which a run that may go on removes."""
    holdings: list[Holding] = field(default_factory=list)
    """One for each store."""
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

    @property
    def inventory(self) -> Inventory:
        live = [plan.live for plan in self.object_plans() if plan.live]
        releases = {name: one.running.summary for name, one in self.histories().items()}
        return Inventory(self.member.identity, live, releases, self.record)

    @property
    def desired(self) -> list[Json]:
        plans = self.object_plans()
        return [masked(merge(plan.desired, plan.amendment)) for plan in plans if plan.desired]

    @property
    def deleted(self) -> list[Json]:
        plans = self.object_plans()
        return [plan.live for plan in plans if plan.live and plan.change.action == "delete"]

    @property
    def replaced(self) -> list[Json]:
        plans = self.object_plans()
        return [plan.live for plan in plans if plan.live and plan.change.action == "replace"]

    @property
    def has_changes(self) -> bool:
        return any(change.action != "unchanged" for change in self.changes())

    @property
    def restarts(self) -> list[Ref]:
        blueprint = self.member.blueprint
        return [plan.ref for plan in self.object_plans() if restarts_pods(blueprint, plan)]

    def workloads(self, *stages: Stage) -> list[Ref]:
        """The objects to wait for, as far as they are known before Helm has run."""
        refs = []
        for resource in (resource for stage in stages for resource in stage.resources):
            if isinstance(resource, HelmRelease):
                plans = self.releases[resource.name].objects
                refs += [plan.ref for plan in plans if plan.desired and plan.change.action != "run"]
            else:
                refs.append(resource.ref)
        return [ref for ref in refs if ref.kind != crds.KIND]

    def histories(self) -> dict[str, ReleaseHistory]:
        return {name: plan.history for name, plan in self.releases.items() if plan.history}

    def changes(self) -> Iterator[Change]:
        for change in self._changes():
            if change.ref in self.marked and change.action in ("update", "unchanged"):
                moved = FieldChange("managed by", self.marked[change.ref].tool, "moorage")
                yield replace(change, action="update", fields=(moved, *change.fields))
            else:
                yield change

    def _changes(self) -> Iterator[Change]:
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
        body = self.secrets.resolve(resource.body)
        body = resource.settle(body, live) if resource.settle else body
        # An operator may copy marks to its pods, so those of the wrong engine read as a restart.
        if self.is_for_other_engine:
            return with_marks_of(live, body)
        return ownership.labelled(body, self.owner)

    def next_step(self, resource: KubeObject, live: Json, cluster: ClusterView) -> Json | None:
        """The next body on the way to `body`, if one must come first."""
        if resource.next_step is None:
            return None
        step = resource.next_step(self.secrets.resolve(resource.body), live, cluster)
        return ownership.labelled(step, self.owner) if step else None


def fingerprint(body: Json) -> str:
    """A Secret's values stay out of it. They are compared directly."""
    return digest(body | {"data": sorted(body["data"])} if diff.is_secret(body) else body)[:20]
