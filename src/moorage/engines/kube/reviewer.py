"""What another engine may use of this one: its checks, its waits and its records."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from moorage.base.objects import Json, Ref
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines.base import Options
from moorage.engines.kube import status
from moorage.engines.kube.api.kubeconfig import Connection
from moorage.engines.kube.apply import Apply, plan_apply
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.destroy import Destroy, OtherEnginesDestroy, plan_destroy
from moorage.engines.kube.execute import remove, wait
from moorage.engines.kube.state.record import PART_OF
from moorage.engines.kube.state.store import RecordSource, RecordStore
from moorage.results import Change, Installation, InstallationPlan


@dataclass(frozen=True)
class Reviewer:
    _cluster: Cluster

    def reading(self, records: RecordSource) -> Reviewer:
        """A reviewer that learns from `records` what each installation owns."""
        return Reviewer(replace(self._cluster, other_engine=records))

    @property
    def store(self) -> RecordStore:
        return RecordStore(self._cluster.client)

    @property
    def connection(self) -> Connection:
        return self._cluster.client.transport.connection

    @property
    def renderer(self) -> Renderer:
        return self._cluster.renderer

    @property
    def sandbox(self) -> bool:
        return self._cluster.sandbox

    def read(self, refs: Iterable[Ref]) -> list[Json]:
        """Those that exist."""
        client = self._cluster.client
        return list(filter(None, client.each(client.get, refs)))

    def review_apply(self, members: Sequence[RunMember], options: Options) -> ReviewedApply:
        return ReviewedApply(plan_apply(self._cluster, members, options))

    def plan_destroy(
        self, members: Sequence[RunMember], options: Options, destroy_first: OtherEnginesDestroy
    ) -> Destroy:
        """Carried out, it calls `destroy_first`, and then removes what that has left."""
        return plan_destroy(self._cluster, members, options, destroy_first)

    def outputs(self, member: RunMember) -> Installation:
        return status.outputs(self._cluster, member)

    def status(self, member: RunMember) -> Installation:
        return status.status(self._cluster, member)


@dataclass(frozen=True)
class ReviewedApply:
    """An apply that this engine has planned, and another will carry out."""

    _apply: Apply

    @property
    def plans(self) -> Mapping[RunMember, InstallationPlan]:
        """Without marking objects as ours, which the other engine will not do."""
        return {
            member: replace(plan, changes=tuple(map(_without_marks, plan.changes)))
            for member, plan in self._apply.plans.items()
        }

    def is_shared(self, ref: Ref) -> bool:
        """Whether `begin` makes it."""
        return ref in self._apply.shared

    def was_applied(self, member: RunMember) -> bool:
        record = self._apply.observed[member].record
        return record is not None and record.state == "applied"

    def plain_objects_differ(self, member: RunMember) -> bool:
        plans = self._apply.observed[member].objects.values()
        return any(_without_marks(plan.change).action != "unchanged" for plan in plans)

    def begin(self) -> None:
        self._apply.begin()

    def look_again(self, member: RunMember) -> None:
        """Raises if the cluster has so changed that the checked plan no longer covers it."""
        self._apply.look_again(member)

    def make_way(self, member: RunMember, shown: Sequence[Change]) -> None:
        """Deletes the chart objects that the plan said would be made again."""
        agreed = {change.ref for change in shown if change.action == "replace"}
        releases = self._apply.observed[member].releases.values()
        going = [obj for plan in releases for obj in plan.replaced if Ref.of(obj) in agreed]
        remove.make_way(self._run(member), going)

    def await_health(self, member: RunMember) -> None:
        run = self._run(member)
        run.client.forget_kinds()
        wait.until_healthy(run, self._apply.observed[member].workloads(*member.blueprint.stages))

    def _run(self, member: RunMember) -> RunContext:
        return RunContext(self._apply.cluster, self._apply.options, member)


def _without_marks(change: Change) -> Change:
    marks = (f'metadata.labels["{PART_OF}"]', "managed by")
    fields = tuple(field for field in change.fields if field.path not in marks)
    is_only_marks = change.action == "update" and bool(change.fields) and not fields
    if is_only_marks and change.ref.kind != "HelmRelease":
        return replace(change, fields=(), action="unchanged")
    return replace(change, fields=fields)
