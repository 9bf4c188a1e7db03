"""`upgrade`: a row of applies, each verified and soaked before the next."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from moorage.blueprint.member import RunMember
from moorage.blueprint.operations import ApplyManifest, Move, RemoveInstallation
from moorage.components import component as registry
from moorage.components.shared.upgrading import Installed, Upgrader
from moorage.engines.base import CursorNotes, Options
from moorage.engines.kube.helm.storage import read_history
from moorage.errors import MoorageError, OperationFailed, Refused, UpgradeFailed
from moorage.loading import Loaded
from moorage.operations import preview, runner, steps
from moorage.operations.task import Cursors, Procedure, Task, Turn
from moorage.results import Event, OperationReport, Plan, StepResult
from moorage.run.targets import Engines

_AS_IT_IS = Move.title
_NO_VERSIONS = Upgrader(moves=lambda manifests, installed: ())
_PAUSE_SECONDS = 2
Moves = list[tuple[RunMember, Move]]


def upgrade(
    loaded: Loaded,
    engines: Engines,
    options: Options,
    soak: float | None,
    confirm: runner.Confirm | None,
) -> OperationReport:
    members = engines.members(loaded, facts_required=True)
    for member in (one for one in members if one.blueprint.is_on_kubernetes):
        engines.needing_kube_engine(member, "upgrade")
    try:
        procedure = _Upgrade("upgrade", members, loaded, options, soak)
        return runner.run(procedure, engines, options, confirm)
    except OperationFailed as failure:
        raise UpgradeFailed(failure.report) from None


@dataclass
class _Upgrade(Procedure):
    loaded: Loaded
    options: Options
    soak: float | None
    whole: Plan | None = None
    as_they_are: frozenset[RunMember] = frozenset()
    """Those with no versions to step through, but with other changes to apply."""
    last: tuple[RunMember, str] | None = None
    """The step that needs no soak, since none follows it."""

    def tasks(self, engines: Engines, cursors: Cursors) -> list[Task]:
        moves = _moves(self.members, engines, cursors)
        if self.whole is None:
            self._look_first(moves, engines, cursors)
        return [self._task(*pair, engines, cursors) for pair in self._due(moves)]

    def plan(self, tasks: Sequence[Task], engines: Engines) -> Plan:
        assert self.whole
        return self.whole

    def _due(self, moves: Moves) -> Moves:
        return [
            (member, move)
            for member, move in moves
            if move.title != _AS_IT_IS or member in self.as_they_are
        ]

    def _look_first(self, moves: Moves, engines: Engines, cursors: Cursors) -> None:
        def solved(member: RunMember) -> list[str]:
            own = (hazard for one, move in moves if one is member for hazard in move.solves)
            return [hazard.name for hazard in (*_upgrader(member).solves, *own)]

        tasks = [self._task(*pair, engines, cursors) for pair in moves]
        together = [member for member in self.members if _upgrader(member).together]
        self.whole = preview.plan(
            self.members, tasks, engines, self.options, self.loaded.notices, solved, together
        )
        if self.whole.is_refused:
            raise Refused(self.whole)
        pairs = zip(self.members, self.whole.installations, strict=True)
        changing = {member for member, item in pairs if item.pending} | set(cursors)
        self.as_they_are = (
            frozenset(one for one, move in moves if move.title == _AS_IT_IS) & changing
        )
        due = self._due(moves)
        self.last = next(((member, move.title) for member, move in reversed(due)), None)
        for member in dict.fromkeys(member for member, _ in due):
            _require_backups_installed(member, engines)
            is_under_way = any(cursor.step for cursor in cursors.values())
            if not is_under_way and (obstacle := _obstacle(member, engines)):
                raise MoorageError(
                    f"{obstacle}. Nothing was written.\nRun this command again once that has "
                    "passed. If the mending takes a change to a manifest, `apply` it with the "
                    "versions that run now"
                )

    def _task(self, member: RunMember, move: Move, engines: Engines, cursors: Cursors) -> Task:
        if move.removes:
            return steps.task(member, RemoveInstallation(move.title, note=move.note))
        usual = 0 if self.last == (member, move.title) else move.soak_seconds
        soak = usual if self.soak is None else self.soak
        chart = _installed_chart(member, engines, cursors)
        backs_up = bool(member.blueprint.backups) and chart is not None
        step = ApplyManifest(move.title, move.fields, soak, move.checks, backs_up, note=move.note)
        task = steps.task(member, step)

        def take(turn: Turn) -> Iterable[StepResult] | None:
            if not turn.is_begun:  # else it may be the cause itself, and must be able to finish
                _await_no_obstacle(turn)
            return task.take(turn)

        memory = {"fields": dict(move.fields), "soak_seconds": soak, "from_chart": chart or ""}
        return replace(task, take=take, notes=CursorNotes(memory=memory))


def _upgrader(member: RunMember) -> Upgrader:
    return registry.get(member.manifest.kind).load_upgrader() or _NO_VERSIONS


def _installed_chart(member: RunMember, engines: Engines, cursors: Cursors) -> str | None:
    """The version of its first chart, or "" if it has none. None if it is not installed.

    A step counts as taken only once it has soaked, though its chart may be installed already.
    """
    if not member.blueprint.is_on_kubernetes:
        return None
    cursor, cluster = cursors.get(member), engines.cluster(member.place).cluster
    if cursor and cursor.step and cursor.notes.memory.get("from_chart"):
        return str(cursor.notes.memory["from_chart"])
    record = cluster.record(member.identity)
    if record is None or record.state == "kept":
        return None
    first = next(iter(member.blueprint.releases()), None)
    history = first and read_history(cluster.client, first.name, first.namespace)
    return history.running.summary.version.removeprefix("v") if history else ""


def _moves(members: Sequence[RunMember], engines: Engines, cursors: Cursors) -> Moves:
    """In the members' order. Those that move together do so at the place of the last."""
    groups: dict[Hashable, list[RunMember]] = defaultdict(list)
    for member in members:
        upgrader = _upgrader(member)
        groups[(member.place, upgrader) if upgrader.together else member].append(member)
    ordered = sorted(groups.values(), key=lambda group: members.index(group[-1]))
    return [pair for group in ordered for pair in _moves_of(group, engines, cursors)]


def _moves_of(
    group: Sequence[RunMember], engines: Engines, cursors: Cursors
) -> Iterator[tuple[RunMember, Move]]:
    upgrader, by_identity = _upgrader(group[0]), {member.identity: member for member in group}
    begun = {one.identity: cursors[one] for one in group if one in cursors and cursors[one].step}
    moves: list[Move] = []
    if upgrader is not _NO_VERSIONS:
        charts = {one.identity: _installed_chart(one, engines, cursors) for one in group}
        installed = Installed(
            engines.cluster(group[0].place).view(),
            {identity: chart for identity, chart in charts.items() if chart is not None},
            {identity: cursor.step for identity, cursor in begun.items()},
        )
        moves += upgrader.moves([member.manifest for member in group], installed)
    moved = {move.identity for move in moves}
    moves += [Move(identity) for identity in by_identity if identity not in moved]
    for identity, cursor in begun.items():
        titles, memory = (
            [one.title for one in moves if one.identity == identity],
            cursor.notes.memory,
        )
        if cursor.step in titles:
            taken = titles[: titles.index(cursor.step)]
            moves = [one for one in moves if one.identity != identity or one.title not in taken]
        elif not memory:
            continue  # it was a removal, which has finished
        elif not memory["fields"] and identity in moved and not upgrader.together:
            continue  # it applied a manifest that has changed since, and repeating it would leap
        else:
            if titles == [_AS_IT_IS] and not memory["fields"]:  # the unfinished step does just that
                moves = [one for one in moves if one.identity != identity]
            moves.insert(0, Move(identity, cursor.step, memory["fields"], memory["soak_seconds"]))
    return ((by_identity[move.identity], move) for move in moves)


def _obstacle(member: RunMember, engines: Engines) -> str:
    ask = _upgrader(member).obstacle
    return ask(member.manifest, engines.cluster(member.place).view()) if ask else ""


def _await_no_obstacle(turn: Turn) -> None:
    """The step before may have left work that ends by itself."""
    deadline, told = time.monotonic() + turn.options.timeout, ""
    while obstacle := _obstacle(turn.member, turn.engines):
        if time.monotonic() >= deadline:
            raise MoorageError(f"it was not started: {obstacle}")
        if obstacle != told:
            told = obstacle
            turn.options.progress(Event(turn.member.identity, turn.cursor.title, "waiting", told))
        turn.options.pause(_PAUSE_SECONDS)


def _require_backups_installed(member: RunMember, engines: Engines) -> None:
    backups = member.blueprint.backups
    is_due = backups and _installed_chart(member, engines, {}) is not None
    if backups and is_due and not engines.cluster(member.place).cluster.client.get(backups.backup):
        raise MoorageError(
            f"{member.identity}: spec.backup has not been applied, so no backup could be "
            "taken first. Apply it with the versions that run now, and then upgrade"
        )
