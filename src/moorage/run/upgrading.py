"""`upgrade`: a row of guarded applies, each verified and soaked before the next."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Protocol, runtime_checkable

from moorage.blueprint import ClusterView, Identity
from moorage.blueprint.member import RunMember
from moorage.blueprint.operations import Move
from moorage.components import component as registry
from moorage.components.shared.upgrading import Installed, Upgrader
from moorage.engines.base import Cursor, Options
from moorage.engines.kube import backups
from moorage.errors import Declined, ManifestError, MoorageError, Refused, UpgradeFailed
from moorage.loading import Loaded, load
from moorage.manifest.envelope import Manifest
from moorage.results import Event, Plan, StepResult, Upgrade, UpgradeStep
from moorage.run import order
from moorage.run.rendering import final_objects
from moorage.run.runner import plan_run
from moorage.run.targets import Engines

_AS_IT_IS = Move.title
_PAUSE_SECONDS = 2


@runtime_checkable
class _Cautious(Protocol):
    """An upgrader whose steps must not start in every state of the system."""

    def obstacle(self, manifest: Manifest[Any], cluster: ClusterView) -> str:
        """Why no step of this manifest may start now. Empty if one may."""


@dataclass(frozen=True)
class Step:
    move: Move
    member: RunMember
    """As the user wrote it."""

    def manifest(self) -> Manifest[Any]:
        sets = [f"{path}={json.dumps(value)}" for path, value in self.move.fields.items()]
        manifest: Manifest[Any] = load(self.member.manifest, sets=sets)[0]
        return manifest


def upgrade(
    loaded: Loaded,
    engines: Engines,
    options: Options,
    soak: float | None,
    confirm: Callable[[Upgrade], bool] | None,
) -> Upgrade:
    members = engines.members(loaded, facts_required=True)
    steps = list(_steps(members, engines))
    for step in steps:
        _render(step, engines)
    plan = _whole_plan(loaded, steps, engines, options)
    if plan.is_refused:
        raise Refused(plan)
    changing = {item.identity for item in plan.installations if item.pending}
    steps = [one for one in steps if one.move.title != _AS_IT_IS or _is_due(one, changing, engines)]
    for step in steps:
        _require_backups_installed(step, engines)
    _require_no_obstacle(steps, engines)
    steps = [_with_soak(step, soak, is_last=step is steps[-1]) for step in steps]
    shown = [_shown(step, engines) for step in steps]
    if confirm and not confirm(Upgrade(plan, tuple(shown))):
        raise Declined("cancelled: nothing was written")
    for index, step in enumerate(steps):
        position = f"{index + 1} of {len(steps)}"
        options.progress(Event(step.move.identity, f"step {position}", "working", step.move.title))
        try:
            _await_no_obstacle(step, engines, options)
            checks = _take(step, position, engines.without_cache(), options)
            error = next((f"{c.title}: {c.detail}" for c in checks if c.state == "failed"), "")
        except MoorageError as problem:
            if index == 0 and isinstance(problem, Refused | ManifestError):
                raise  # nothing was written
            checks, error = (), str(problem)
        shown[index] = replace(
            shown[index], state="failed" if error else "done", checks=checks, error=error
        )
        if error:
            raise UpgradeFailed(Upgrade(plan, tuple(shown)))
    return Upgrade(plan, tuple(shown))


def _upgrader(member: RunMember) -> Upgrader | None:
    return registry.get(member.manifest.kind).load_upgrader()


def _steps(members: Sequence[RunMember], engines: Engines) -> Iterator[Step]:
    """In the members' order. Those that move together do so at the place of the last."""
    groups: dict[Hashable, list[RunMember]] = defaultdict(list)
    for member in members:
        upgrader = _upgrader(member)
        is_in_company = upgrader and upgrader.together
        groups[(member.place, upgrader) if is_in_company else member].append(member)
    positions = {member: index for index, member in enumerate(members)}
    for group in sorted(groups.values(), key=lambda group: positions[group[-1]]):
        by_identity = {member.identity: member for member in group}
        yield from (Step(move, by_identity[move.identity]) for move in _moves(group, engines))


def _moves(group: Sequence[RunMember], engines: Engines) -> list[Move]:
    first = group[0]
    if not first.blueprint.is_on_kubernetes:
        return [Move(first.identity, _AS_IT_IS)]
    if any(engines.engine_of(member) != "kube" for member in group):
        raise MoorageError("`upgrade` needs the kube engine. With Pulumi, apply each step yourself")
    engine, upgrader = engines.cluster(first.place), _upgrader(first)
    cursors = {one.identity: cursor for one in group if (cursor := engine.cursor(one))}
    # A step counts as taken only once it has soaked, though its chart may be installed already.
    charts = {one.identity: engine.installed_chart(one) for one in group}
    charts |= {identity: one.from_chart for identity, one in cursors.items() if one.from_chart}
    installed = Installed(
        engine.view(),
        {identity: chart for identity, chart in charts.items() if chart is not None},
        {identity: cursor.title for identity, cursor in cursors.items()},
    )
    moves = list(upgrader.moves([one.manifest for one in group], installed)) if upgrader else []
    moved = {move.identity for move in moves}
    moves += [Move(one.identity, _AS_IT_IS) for one in group if one.identity not in moved]
    for identity, cursor in cursors.items():
        titles = [move.title for move in moves if move.identity == identity]
        if cursor.title in titles:
            taken = titles[: titles.index(cursor.title)]
            moves = [one for one in moves if one.identity != identity or one.title not in taken]
        elif not cursor.fields and identity in moved and upgrader and not upgrader.together:
            continue  # it applied a manifest that has changed since, and repeating it would leap
        else:
            if titles == [_AS_IT_IS] and not cursor.fields:  # the unfinished step does just that
                moves = [one for one in moves if one.identity != identity]
            moves.insert(0, Move(identity, cursor.title, cursor.fields, cursor.soak_seconds))
    return moves


def _is_due(step: Step, changing: set[Identity], engines: Engines) -> bool:
    member = step.member
    if member.identity in changing:
        return True
    return bool(member.blueprint.is_on_kubernetes and engines.cluster(member.place).cursor(member))


def _render(step: Step, engines: Engines) -> None:
    """So that values which a later chart refuses are found before the first write."""
    if step.move.removes or not step.member.blueprint.is_on_kubernetes:
        return
    try:
        (member,) = order.assemble([step.manifest()], facts_required=False)
        final_objects([member.blueprint], engines.cluster(step.member.place).cluster.renderer)
    except MoorageError as problem:
        lead = f"{step.move.identity}: the step `{step.move.title}` cannot be taken"
        raise MoorageError(f"{lead}, and nothing was written: {problem}") from None


def _whole_plan(loaded: Loaded, steps: Sequence[Step], engines: Engines, options: Options) -> Plan:
    where = attrgetter("place", "identity")

    def solved(member: RunMember) -> list[str]:
        upgrader = _upgrader(member)
        own = [step.move for step in steps if where(step.member) == where(member)]
        return [hazard.name for one in (upgrader, *own) if one for hazard in one.solves]

    last = {step.member: step for step in steps}
    members = engines.members([step.manifest() for step in last.values()], facts_required=True)
    return plan_run(members, engines, options, loaded.notices, destroying=False, solved=solved).plan


def _with_soak(step: Step, soak: float | None, *, is_last: bool) -> Step:
    usual = 0 if is_last else step.move.soak_seconds
    seconds = usual if soak is None or step.move.removes else soak
    return replace(step, move=replace(step.move, soak_seconds=seconds))


def _shown(step: Step, engines: Engines) -> UpgradeStep:
    move, member = step.move, step.member
    return UpgradeStep(
        identity=move.identity,
        title=move.title,
        backs_up=not move.removes and _has_data_to_save(member, engines),
        soak_seconds=move.soak_seconds,
        note=move.note,
    )


def _has_data_to_save(member: RunMember, engines: Engines) -> bool:
    wanted = member.blueprint.backups is not None
    return wanted and engines.cluster(member.place).installed_chart(member) is not None


def _is_begun(step: Step, engines: Engines) -> bool:
    member = step.member
    cursor = member.blueprint.is_on_kubernetes and engines.cluster(member.place).cursor(member)
    return bool(cursor and cursor.title == step.move.title)


def _obstacle(step: Step, engines: Engines) -> str:
    """A step that has begun may be the cause itself, and must be able to finish."""
    member, upgrader = step.member, _upgrader(step.member)
    if not isinstance(upgrader, _Cautious) or _is_begun(step, engines):
        return ""
    return upgrader.obstacle(member.manifest, engines.cluster(member.place).view())


def _require_no_obstacle(steps: Sequence[Step], engines: Engines) -> None:
    obstacle = next(filter(None, (_obstacle(step, engines) for step in steps)), "")
    if obstacle and not any(_is_begun(step, engines) for step in steps):
        raise MoorageError(
            f"{obstacle}. Nothing was written.\nRun this command again once that has passed. If "
            "the mending takes a change to a manifest, `apply` it with the versions that run now"
        )


def _await_no_obstacle(step: Step, engines: Engines, options: Options) -> None:
    """The step before may have left work that ends by itself."""
    deadline, told = time.monotonic() + options.timeout, ""
    while obstacle := _obstacle(step, engines):
        if time.monotonic() >= deadline:
            raise MoorageError(f"it was not started: {obstacle}")
        if obstacle != told:
            told = obstacle
            options.progress(Event(step.move.identity, step.move.title, "waiting", obstacle))
        options.pause(_PAUSE_SECONDS)


def _take(step: Step, position: str, engines: Engines, options: Options) -> tuple[StepResult, ...]:
    move = step.move
    (member,) = engines.members([step.manifest()], facts_required=not move.removes)
    if move.removes or not member.blueprint.is_on_kubernetes:
        plan_run([member], engines, options, (), destroying=move.removes).carry_out(None)
        return ()
    engine = engines.cluster(member.place)
    earlier = engine.cursor(member)
    from_chart = earlier.from_chart if earlier else engine.installed_chart(member) or ""
    cursor = Cursor(move.title, dict(move.fields), move.soak_seconds, from_chart, position)
    options = replace(options, cursor=cursor)
    run = plan_run([member], engines, options, (), destroying=False)
    # Once a step has begun, a backup would be of neither version, and may not be possible.
    is_begun = _is_begun(step, engines)
    saved = () if is_begun or run.plan.is_refused else _backup(member, engines, options)
    if any(check.state == "failed" for check in saved):
        return saved
    run.carry_out(None)
    return *saved, *engine.finish_step(member, options, move.checks).checks


def _backup(member: RunMember, engines: Engines, options: Options) -> tuple[StepResult, ...]:
    if not _has_data_to_save(member, engines):
        return ()
    report = backups.create(engines.cluster(member.place).cluster, member, options, "upgrade")
    detail = report.detail or ", ".join(backup.id for backup in report.backups)
    return (StepResult("a backup is taken first", report.state, detail),)


def _require_backups_installed(step: Step, engines: Engines) -> None:
    member = step.member
    if _has_data_to_save(member, engines):
        client = engines.cluster(member.place).cluster.client
        if not client.get(backups.backups_of(member).backup):
            raise MoorageError(
                f"{step.move.identity}: spec.backup has not been applied, so no backup could be "
                "taken first. Apply it with the versions that run now, and then upgrade"
            )
