"""One apply or destroy across engines: plan all, review all, ask, then work in dependency order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from moorage.base.notices import Notice, warning
from moorage.blueprint.member import RunMember
from moorage.engines.base import Engine, Options, Work, allowances
from moorage.engines.side_by_side import WORKERS, interruptible
from moorage.errors import (
    AccessDenied,
    Declined,
    ManifestError,
    MoorageError,
    NotAsReviewed,
    Refused,
    RunFailed,
)
from moorage.results import (
    InstallationPlan,
    InstallationResult,
    Plan,
    Result,
    busy,
    unique_spelling,
)
from moorage.run.reviewing import digest_of
from moorage.run.targets import Engines


def plan_run(
    members: Sequence[RunMember],
    engines: Engines,
    options: Options,
    notices: Sequence[Notice],
    *,
    destroying: bool,
    solved: Callable[[RunMember], Collection[str]] = lambda member: (),
) -> Run:
    """Writes nothing. Hazards are in the plan; anything else that stops the run is raised.

    `solved` names the hazards to leave out, for a plan that will be reached in steps.
    """
    members = list(reversed(members) if destroying else members)
    work = _plan_by_engine(members, engines, options, destroying)
    plans = tuple(
        _without(solved(member), _with_context(member, work[member].plans[member]))
        for member in members
    )
    told = [_with_last_backup(*pair, engines) for pair in zip(members, plans, strict=True)]
    plan = whole_plan(members, told, options, notices)
    digest = "" if destroying else digest_of(members, plans)
    return Run(members, work, replace(plan, destroying=destroying, digest=digest), options)


def plan_hazards(
    members: Sequence[RunMember], engines: Engines, options: Options, notices: Sequence[Notice]
) -> Plan:
    """Whichever engine or tool has deployed them."""
    plans: dict[RunMember, InstallationPlan] = {}
    for place in dict.fromkeys(member.place for member in members):
        group = [member for member in members if member.place == place]
        if group[0].blueprint.is_on_kubernetes:
            plans |= zip(group, engines.cluster(place).hazards(group, options), strict=True)
        else:
            plans |= engines.serving(group[0]).plan_apply(group, replace(options, adopt=True)).plans
    bare = [_with_context(one, replace(plans[one], changes=())) for one in members]
    told = [_with_last_backup(*pair, engines) for pair in zip(members, bare, strict=True)]
    return replace(whole_plan(members, told, options, notices), mode="hazards-only")


def whole_plan(
    members: Sequence[RunMember],
    plans: Sequence[InstallationPlan],
    options: Options,
    notices: Sequence[Notice],
) -> Plan:
    """Raises what stops the run, unless a hazard does."""
    _refuse_ambiguous_allowances(members, options)
    plan = Plan(tuple(plans), notices=(*notices, *_unused_allowances(plans, options)))
    errors = [notice for item in plans for notice in item.errors]
    if errors and not plan.is_refused:  # a hazard says more than the rejection that it causes
        raise ManifestError(errors)
    return plan


def _refuse_ambiguous_allowances(members: Sequence[RunMember], options: Options) -> None:
    everyones = [member.identity.spellings(member.scope) for member in members]
    for allowance in sorted(options.allow):
        name, _, hazard = allowance.rpartition(":")
        meant = [unique_spelling(names, everyones) for names in everyones if name in names]
        if len(meant) > 1:
            raise MoorageError(
                f"--allow {allowance} fits {len(meant)} installations of this run. Name the one "
                f"you mean: {' or '.join(f'--allow {one}:{hazard}' for one in meant)}"
            )


def _plan_by_engine(
    members: Sequence[RunMember], engines: Engines, options: Options, destroying: bool
) -> dict[RunMember, Work]:
    groups: dict[Engine, list[RunMember]] = defaultdict(list)
    for member in members:
        groups[engines.serving(member)].append(member)
    work: dict[RunMember, Work] = {}
    for engine, group in groups.items():
        plan = engine.plan_destroy if destroying else engine.plan_apply
        try:
            # Only now that it is connected: a credential plugin may have used the terminal.
            with busy(options.progress, "plan", "comparing with what runs"):
                work |= dict.fromkeys(group, plan(group, options))
        except AccessDenied as denial:
            raise AccessDenied(
                f"missing rights: {denial}. Ask for them, or use another context"
            ) from None
    return work


def _without(names: Collection[str], plan: InstallationPlan) -> InstallationPlan:
    return replace(plan, refused=tuple(one for one in plan.refused if one.name not in names))


def _with_last_backup(
    member: RunMember, plan: InstallationPlan, engines: Engines
) -> InstallationPlan:
    if not (plan.refused and member.blueprint.backups):
        return plan
    time = engines.cluster(member.place).last_backup(member.blueprint.backups)
    told = f"The last good backup was at {time}" if time else "No backup is known to have passed"
    refused = (replace(one, loss=f"{one.loss}. {told}") for one in plan.refused)
    return replace(plan, refused=tuple(refused))


def _with_context(member: RunMember, plan: InstallationPlan) -> InstallationPlan:
    return replace(plan, context=member.place) if member.blueprint.is_on_kubernetes else plan


@dataclass(frozen=True)
class Run:
    """A run that has been planned."""

    members: Sequence[RunMember]
    work: Mapping[RunMember, Work]
    plan: Plan
    options: Options

    def carry_out(self, confirm: Callable[[Plan], bool] | None) -> Result:
        if self.plan.is_refused:
            raise Refused(self.plan)
        if self.options.expect not in ("", self.plan.digest):
            raise NotAsReviewed(self.plan, self.options.expect)
        if confirm and not confirm(self.plan):
            raise Declined("cancelled: nothing was written")
        works = list({id(work): work for work in self.work.values()}.values())
        for work in works:
            work.begin()
        results = interruptible(self._in_order, self.options.stop)
        for work in works if not self.options.stop.is_set() else ():
            work.finish(results)
        result = Result(self.plan, tuple(results[member] for member in self.members))
        if any(item.error for item in result.installations):
            raise RunFailed(result)
        return result

    def _in_order(self) -> dict[RunMember, InstallationResult]:
        """A failure stops what depends on it, and nothing else."""
        before: dict[RunMember, list[RunMember]] = {member: [] for member in self.members}
        for member in self.members:
            for other in member.after:
                first, second = (member, other) if self.plan.destroying else (other, member)
                before[second].append(first)
        order = TopologicalSorter(before)
        order.prepare()
        results: dict[RunMember, InstallationResult] = {}
        running: dict[Future[InstallationResult], RunMember] = {}
        with ThreadPoolExecutor(WORKERS, "moorage") as pool:
            try:
                while order.is_active():
                    for member in order.get_ready():
                        earlier = [results[one] for one in before[member]]
                        running[pool.submit(self._execute, member, earlier)] = member
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        results[running[future]] = future.result()
                        order.done(running.pop(future))
            except BaseException:
                self.options.stop.set()
                raise
        return results

    def _execute(self, member: RunMember, earlier: list[InstallationResult]) -> InstallationResult:
        outputs = {} if self.plan.destroying else member.blueprint.outputs
        result = InstallationResult(identity=member.identity, state="skipped", outputs=outputs)
        if self.options.stop.is_set():
            return replace(result, error="not started: interrupted")
        if blockers := [str(item.identity) for item in earlier if item.error]:
            return replace(
                result, error=f"not started, because {', '.join(blockers)} did not finish"
            )
        try:
            return self.work[member].execute(member)
        except MoorageError as problem:
            return replace(result, state="failed", error=str(problem))


def _unused_allowances(plans: Sequence[InstallationPlan], options: Options) -> list[Notice]:
    used = {
        spelling
        for item in plans
        for hazard in (*item.allowed, *item.refused)
        for spelling in allowances(item.identity, item.scope, hazard)
    }
    return [
        warning("", f"--allow {name} matches no hazard of this run")
        for name in sorted(options.allow - used)
        if name.rpartition(":")[2] not in options.raised_later
    ]
