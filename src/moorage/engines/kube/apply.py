"""One apply to one cluster, from top to bottom. All members are checked before any is written."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from moorage.base.objects import Ref
from moorage.blueprint import Hazard, HelmRelease, Stage, general_hazards
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Options
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import gate, releases, remove, stores, wait, write
from moorage.engines.kube.execute.recorder import Recorder, journal_entry
from moorage.engines.kube.plan.next_record import cursor_after, needs_writing
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.kube.plan.observe import observe
from moorage.engines.kube.review import applying
from moorage.engines.kube.state import cursors, gitops, ownership
from moorage.engines.kube.state.lock import clear_abandoned, lease_ref
from moorage.engines.side_by_side import for_each
from moorage.errors import AccessDenied, MoorageError
from moorage.results import InstallationPlan, InstallationResult

_LOOKS = 3


def plan_apply(cluster: Cluster, members: Sequence[RunMember], options: Options) -> Apply:
    """Step 1: observe every member. Step 2: check each against the cluster and the others."""
    for _ in range(_LOOKS):
        surveyed = cluster.surveyed(member.identity for member in members)
        observations = for_each(partial(observe, surveyed, options=options), members)
        whole = applying.ClusterChanges.of(observations)
        plans, shared = applying.first_look(surveyed, options, whole, observations)
        stopped = (
            observation for observation in observations if plans[observation.member].is_stopped
        )
        if options.hold_lock or not any(_was_being_written(cluster, one) for one in stopped):
            break
    observed = dict(zip(members, observations, strict=True))
    return Apply(cluster, surveyed, options, whole, observed, shared, plans)


def _was_being_written(cluster: Cluster, observed: Observation) -> bool:
    """Then the plan saw half of another run's work, and may be stopped by nothing real."""
    identity, record = observed.member.identity, observed.record
    with contextlib.suppress(AccessDenied):
        if cluster.client.get(lease_ref(identity), metadata_only=True):
            return True
    return cluster.record(identity) != (None if record and record.state == "rebuilt" else record)


@dataclass(frozen=True)
class Apply:
    """An apply that has been planned, and has written nothing yet."""

    cluster: Cluster
    surveyed: Cluster
    """As the plan read it. Nothing is written on its word."""
    options: Options
    whole: applying.ClusterChanges
    observed: Mapping[RunMember, Observation]
    shared: Mapping[Ref, ObjectPlan]
    plans: Mapping[RunMember, InstallationPlan]
    written: set[RunMember] = field(default_factory=set)

    def begin(self) -> None:
        """Step 3: make the namespaces, since a lock needs one to live in."""
        write.shared_objects(RunContext(self.cluster, self.options), self.shared.values())

    def execute(self, member: RunMember) -> InstallationResult:
        """Step 4: take the lock and look again, unless there is nothing to write."""
        cluster, options, observed = self.cluster, self.options, self.observed[member]
        shown, marks = self.plans[member], ownership.marks(member.manifest)
        try:
            if self.written & set(member.after):  # it may read a Secret or CRD that has changed
                observed = observe(cluster, member, options)
            if needs_writing(observed) or (
                observed.cursor and not cursor_after(observed, options.cursor)
            ):
                with cluster.lock(member, options) as lock:
                    observed, plan = self.look_again(member)
                    self.written.add(member)
                    run = RunContext(cluster, options, member, lock, observed.secrets.scrub)
                    if any(one.name == general_hazards.LOST_DATA.name for one in plan.allowed):
                        stores.set_up_again(run, observed)
                        observed = observe(cluster, member, options)
                    _carry_out(run, observed, plan.allowed)
            else:
                if not self.surveyed.client.is_known_to_lack(lease_ref(member.identity)):
                    clear_abandoned(cluster.client, member.identity, options, marks)
                run = RunContext(cluster, options, member, scrub=observed.secrets.scrub)
                only, stages = options.only_stages, member.blueprint.stages
                due = (stage for stage in stages if only is None or stage.name in only)
                wait.until_healthy(run, observed.workloads(*due))
        except MoorageError as problem:
            message, hints = observed.secrets.scrub(str(problem)), member.blueprint.hints
            advice = (hint for pattern, hint in hints.items() if re.search(pattern, message))
            raise MoorageError("\n".join([message, *advice])) from None
        told = {notice.message for notice in shown.notices}
        return InstallationResult(
            identity=member.identity,
            state="applied" if shown.pending or observed.has_changes else "unchanged",
            outputs=member.blueprint.outputs,
            notices=tuple(each for each in dict.fromkeys(run.warnings) if each.message not in told),
        )

    def look_again(self, member: RunMember) -> tuple[Observation, InstallationPlan]:
        """Raises if the cluster has so changed that the plan that was shown no longer covers it."""
        self.cluster.client.forget_kinds()
        observed = observe(self.cluster, member, self.options)
        plan = applying.second_look(self.cluster, self.options, self.whole, observed)
        verdicts.require_as_shown(self.plans[member], plan)
        verdicts.require_as_reviewed(self.plans[member], plan, self.options)
        return observed, plan

    def finish(self, results: dict[RunMember, InstallationResult]) -> None:
        """Nothing that the members share needs clearing up."""


def _carry_out(run: RunContext, observed: Observation, allowed: Sequence[Hazard]) -> None:
    """Steps 5 to 8. Pruning comes last, so that a failed apply has deleted nothing."""
    member, running = observed.member, run.options.cursor
    recorder = Recorder(run.client, observed, journal_entry(run.client, observed, allowed, running))
    if cursor := cursor_after(observed, running):
        cursors.write(run.client, member.identity, cursor, ownership.marks(member.manifest))
    recorder.write_intent()
    if observed.cursor and not cursor:
        cursors.delete(run.client, member.identity)
    run.client.each(lambda ref: gitops.remove_marks(run.client, ref), observed.marked)
    only = run.options.only_stages
    for stage in observed.member.blueprint.stages:
        if only is None or stage.name in only:
            _apply_stage(run, observed, recorder, stage)
    if only is None:
        gate.open_if_shut(run, observed.member)
        _prune(run, observed, recorder)
        recorder.note_holders(stores.new_holders(run, observed))
        recorder.write_success()
    else:
        recorder.write_intent()


def _apply_stage(run: RunContext, observed: Observation, recorder: Recorder, stage: Stage) -> None:
    plain = [item for item in stage.resources if not isinstance(item, HelmRelease)]
    write.objects(run, observed, recorder, plain)
    workloads = observed.workloads(stage)
    for release in (item for item in stage.resources if isinstance(item, HelmRelease)):
        workloads += releases.apply(run, observed, recorder, release.name)
    if run.waits:
        recorder.write_intent()  # so that a run that gives up here need not repeat the stage
    wait.until_healthy(run, dict.fromkeys(workloads))


def _prune(run: RunContext, observed: Observation, recorder: Recorder) -> None:
    for release in observed.uninstall:
        remove.release(run, release)
    for plan in observed.prune:
        if plan.live and not remove.unless_needed(run, plan.live):
            recorder.keep_listing(plan.ref)
