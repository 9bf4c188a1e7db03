"""One destroy on one cluster, from top to bottom. All members are checked before any goes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from moorage.base.notices import note
from moorage.base.objects import Ref
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import remove, wait
from moorage.engines.kube.inventory.recorded import InstalledRelease
from moorage.engines.kube.plan import namespaces
from moorage.engines.kube.plan.teardown import Teardown, plan_teardown
from moorage.engines.kube.review.destroying import WholeDestroy, review_destroy
from moorage.engines.kube.state import cursors, ownership
from moorage.engines.kube.state.store import RecordStore
from moorage.engines.side_by_side import for_each
from moorage.results import InstallationPlan, InstallationResult

OtherEnginesDestroy = Callable[[RunMember], None]


def plan_destroy(
    cluster: Cluster,
    members: Sequence[RunMember],
    options: Options,
    destroy_first: OtherEnginesDestroy = lambda member: None,
) -> Destroy:
    """Step 1: find what each member owns. Step 2: check what its going would take along."""
    in_run = {member.identity for member in members}
    found = for_each(lambda one: plan_teardown(cluster, one, options.delete_data, in_run), members)
    teardowns, view = dict(zip(members, found, strict=True)), CachedView(cluster.client)
    whole = WholeDestroy.of(teardowns)
    plans = for_each(
        lambda one: review_destroy(cluster, options, whole, one, teardowns[one], view), members
    )
    return Destroy(cluster, options, whole, dict(zip(members, plans, strict=True)), destroy_first)


@dataclass(frozen=True)
class Destroy:
    """A destroy that has been planned, and has removed nothing yet."""

    cluster: Cluster
    options: Options
    whole: WholeDestroy
    plans: Mapping[RunMember, InstallationPlan]
    destroy_first: OtherEnginesDestroy

    def begin(self) -> None:
        """Nothing that the members share needs making."""

    def execute(self, member: RunMember) -> InstallationResult:
        """Step 3: take the lock and look again."""
        cluster, options, plan = self.cluster, self.options, self.plans[member]
        stray = not plan.kept and cursors.read(cluster.client, member.identity)
        if stray or any(change.ref.kind != "Namespace" for change in plan.pending):
            with cluster.lock(member, options) as lock:
                in_run, view = self.whole.identities, CachedView(cluster.client)
                if teardown := plan_teardown(cluster, member, options.delete_data, in_run):
                    now = review_destroy(cluster, options, self.whole, member, teardown, view)
                    verdicts.require_as_shown(plan, now)
                    self._carry_out(RunContext(cluster, options, member, lock), teardown)
                elif not options.cursor:
                    cursors.delete(cluster.client, member.identity)
        return InstallationResult(
            identity=member.identity,
            state="destroyed" if plan.pending else "unchanged",
            kept=plan.kept,
        )

    def _carry_out(self, run: RunContext, teardown: Teardown) -> None:
        """Steps 4 to 8. The record goes last, so that a killed destroy can go on."""
        marks, record = ownership.marks(teardown.member.manifest), teardown.intent()
        store, stored = (
            RecordStore(run.client, marks),
            run.cluster.cursor(record.identity, teardown.record),
        )
        # Data that an operation has left halfway stays so.
        is_halfway = stored and stored.notes.risk and teardown.record_stays
        if cursor := run.options.cursor or (stored if is_halfway else None):
            cursors.write(run.client, record.identity, cursor, marks)
        store.write(record)
        for step in teardown.member.blueprint.teardown:
            remove.through_operator(run, step, teardown.deleted)
        self.destroy_first(teardown.member)
        _remove_stages(run, teardown)
        for step in teardown.member.blueprint.late_teardown:
            remove.through_operator(run, step, teardown.deleted)
        if teardown.delete_data:
            _remove_data(run, teardown)
        if stored and not cursor:
            cursors.delete(run.client, record.identity)
        if teardown.record_stays:
            kept = {ref: entry for ref, entry in record.objects.items() if entry.keep}
            store.write(replace(record, state="kept", objects=kept, releases={}))
        else:
            store.delete(record.identity)

    def finish(self, results: dict[RunMember, InstallationResult]) -> None:
        """Step 9: remove the namespaces that we made, if nothing else lives in them."""
        run, going = RunContext(self.cluster, self.options), {}
        for member, plan in self.plans.items():
            for ref in (change.ref for change in plan.pending if change.ref.kind == "Namespace"):
                result, live = results[member], namespaces.made_by_us(run.client, ref.name)
                if ref in going or not live or result.state != "destroyed":
                    continue
                if held := namespaces.occupant(run.client, ref.name):
                    notice = note("", f"the namespace {ref.name} stays, because it holds {held}")
                    results[member] = replace(
                        result, kept=(*result.kept, ref), notices=(*result.notices, notice)
                    )
                else:
                    run.client.delete(live)
                    going[ref] = live
        if self.options.wait:
            wait.until_gone(run, list(going.values()))


def _remove_stages(run: RunContext, teardown: Teardown) -> None:
    for stage in teardown.stages():
        for release in (item for item in stage if isinstance(item, InstalledRelease)):
            remove.release(run, release)
        remove.objects(run, [item for item in stage if isinstance(item, dict)])


def _remove_data(run: RunContext, teardown: Teardown) -> None:
    # Listed again: an operator may have made a claim since the plan.
    claims = [claim for query in teardown.volumes for claim in run.client.find(query)]
    remove.objects(run, list({Ref.of(obj): obj for obj in (*claims, *teardown.data)}.values()))
