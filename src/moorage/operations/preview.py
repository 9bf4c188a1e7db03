"""The plan of a row of tasks: whatever any of them would refuse, before the first is taken."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from moorage.base.notices import Notice
from moorage.base.objects import Ref
from moorage.blueprint import Hazard, general_hazards
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Options
from moorage.engines.snapshot import Snapshot
from moorage.errors import MoorageError
from moorage.operations.task import Task
from moorage.results import InstallationPlan, Plan
from moorage.run import order
from moorage.run.compare.rules import Pair, compare
from moorage.run.rendering import final_objects
from moorage.run.runner import plan_run, whole_plan
from moorage.run.targets import Engines

Solved = Callable[[RunMember], Collection[str]]


def plan(
    members: Sequence[RunMember],
    tasks: Sequence[Task],
    engines: Engines,
    options: Options,
    notices: Sequence[Notice] = (),
    solved: Solved = lambda member: (),
    interlocked: Collection[RunMember] = (),
) -> Plan:
    """From what runs to each member's last manifest, with what the steps between add to that.

    `solved` names the hazards of going there at once, which the steps avoid. The first step of an
    `interlocked` member cannot be tried now, since it waits for steps of others.
    """
    rows = {member: [task for task in tasks if task.member is member] for member in members}
    applies = {member: [task for task in row if task.applies] for member, row in rows.items()}
    between = {member: list(_between(row, engines, options)) for member, row in rows.items()}

    last = {member: row[-1] for member, row in applies.items() if row}
    first = {member: row[0] for member, row in applies.items() if row}
    stepwise = {one for one in last if one in interlocked or first[one] is not last[one]}
    at_once = _live_plans(
        last, engines, options, lambda one: solved(one) if one in stepwise else ()
    )
    at_first: dict[RunMember, InstallationPlan] = {}
    if stepwise - set(interlocked):
        alone = {one: last[one] if one in interlocked else first[one] for one in last}
        at_first = _live_plans(
            alone, engines, options, lambda one: solved(one) if one in interlocked else ()
        )
        at_first = {one: item for one, item in at_first.items() if one not in interlocked}
    if tasks and tasks[0].member in interlocked and tasks[0].applies and len(tasks) > 1:
        at_first |= _live_plans({tasks[0].member: tasks[0]}, engines, options, lambda one: ())
    plans = []
    for member in members:
        item = at_once.get(member) or _unchanged(member, engines, options)
        for step in between[member]:
            there = {change.ref for change in item.changes if change.action != "create"}
            item = _joined(item, step, verdicts.destroyed_by(step) & there)
        if step_one := at_first.get(member):
            item = _joined(item, step_one, verdicts.destroyed_by(step_one))
        own = [hazard for task in rows[member] for hazard in task.hazards]
        plans.append(with_hazards(item, member, own, options))
    return whole_plan(members, plans, options, notices)


def _live_plans(
    tasks: Mapping[RunMember, Task], engines: Engines, options: Options, solved: Solved
) -> dict[RunMember, InstallationPlan]:
    """Of applying these tasks' manifests now, all in one run."""
    own = {(member.place, member.identity): member for member in tasks}
    manifests = [task.applies for task in tasks.values() if task.applies]
    built = engines.members(manifests, facts_required=True)
    meant = {member: own[member.place, member.identity] for member in built}
    run = plan_run(
        built, engines, options, (), destroying=False, solved=lambda one: solved(meant[one])
    )
    return dict(zip(meant.values(), run.plan.installations, strict=True))


def with_hazards(
    item: InstallationPlan, member: RunMember, hazards: Sequence[Hazard], options: Options
) -> InstallationPlan:
    refused, allowed = options.sort_hazards(member, hazards)
    return replace(item, refused=(*item.refused, *refused), allowed=(*item.allowed, *allowed))


def _unchanged(member: RunMember, engines: Engines, options: Options) -> InstallationPlan:
    """For an installation whose manifest no step applies."""
    if not member.blueprint.is_on_kubernetes:
        return verdicts.verdict(member, member.scope, (), (), options)
    cluster = engines.cluster(member.place).cluster
    _, stored = cluster.record_and_cursor(member.identity)
    found = list(stored.hazards(options.cursor)) if stored else []
    return verdicts.verdict(member, cluster.description, (), found, options)


def _between(row: Sequence[Task], engines: Engines, options: Options) -> Iterator[InstallationPlan]:
    """Compares each manifest on the way with the one before, as `plan --against` does."""
    moves = [task for task in row if task.applies or task.removes]
    if len(moves) < 2:
        return
    renderer = engines.cluster(moves[0].member.place).cluster.renderer
    built: list[RunMember | None] = []
    for task in moves:
        try:
            made = order.assemble([task.applies], facts_required=False) if task.applies else []
            final_objects([member.blueprint for member in made], renderer)
        except MoorageError as problem:
            lead = f"{task.member.identity}: the step `{task.title}` cannot be taken"
            raise MoorageError(f"{lead}, and nothing was written: {problem}") from None
        built.append(replace(made[0], place=task.member.place) if made else None)
    for before, after in pairwise(built):
        if before and after:
            pair = Pair(after, Snapshot.of(before), Snapshot.of(after))
            (step,) = compare([pair], renderer, options, "", stepwise=True)
            refused = (one for one in step.refused if one.name != general_hazards.UNCHECKED.name)
            yield replace(step, refused=tuple(refused))


def _joined(whole: InstallationPlan, step: InstallationPlan, going: set[Ref]) -> InstallationPlan:
    """With the hazards of one step, and its changes to the objects that it takes away."""
    named = {hazard.name for hazard in (*whole.refused, *whole.allowed)}
    unseen = going - verdicts.destroyed_by(whole)
    changes = [change for change in whole.changes if change.ref not in unseen]
    changes += (change for change in step.changes if change.ref in unseen)
    return replace(
        whole,
        changes=tuple(changes),
        refused=(*whole.refused, *(one for one in step.refused if one.name not in named)),
        allowed=(*whole.allowed, *(one for one in step.allowed if one.name not in named)),
    )
