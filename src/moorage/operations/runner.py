"""Takes an operation's steps. It alone owns consent, the locks, the cursor and the report.

It holds every lock from the first step to the last, asks for the steps again after each one, and
takes none that was not shown.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from moorage.base.objects import Ref
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Cursor, Options
from moorage.engines.kube.api.transport import ApiError
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.state import cursors, ownership
from moorage.engines.kube.state.lock import clear_abandoned
from moorage.engines.kube.state.record import Record
from moorage.errors import (
    Declined,
    ManifestError,
    MoorageError,
    OperationFailed,
    Refused,
    RunFailed,
)
from moorage.operations.task import Procedure, Task, Turn
from moorage.results import Event, OperationReport, Plan, StepReport, StepResult
from moorage.run.targets import Engines

T = TypeVar("T")
Stored = tuple[Record | None, Cursor | None]
Confirm = Callable[[OperationReport], bool]


def run(
    procedure: Procedure,
    engines: Engines,
    options: Options,
    confirm: Confirm | None,
    seen: Mapping[RunMember, Stored] | None = None,
) -> OperationReport:
    """Raises OperationFailed for a step, and Refused, ManifestError or Declined before one.

    `seen` is what the caller has read already, and has made the procedure from.
    """
    with _Locks() as locks:
        return _Run(procedure, engines, replace(options, hold_lock=locks.hold), confirm).to_the_end(
            seen or {}
        )


def run_alone(
    member: RunMember,
    engines: Engines,
    options: Options,
    take: Callable[[Turn], T],
    *,
    locked: bool,
) -> T:
    """An operation of one step that changes nothing of the installation, so it has no cursor."""
    with _Locks() as locks:
        options = replace(options, hold_lock=locks.hold if locked else None)
        return take(Turn(member, engines, options, Cursor(operation=""), is_begun=False))


class _Locks(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._held: dict[Hashable, Any] = {}

    def hold(self, key: Hashable, lock: contextlib.AbstractContextManager[Any]) -> Any:
        if key not in self._held:
            self._held[key] = self.enter_context(lock)
        return self._held[key]


@dataclass
class _Run:
    procedure: Procedure
    engines: Engines
    options: Options
    confirm: Confirm | None
    plan: Plan = field(default=Plan(()), init=False)
    left: list[Task] = field(default_factory=list, init=False)
    taken: list[StepReport] = field(default_factory=list, init=False)
    done: set[tuple[RunMember, str]] = field(default_factory=set, init=False)
    agreed: set[tuple[RunMember, str]] | None = field(default=None, init=False)
    """None while the steps may still be shown."""
    at_start: dict[RunMember, Stored] = field(init=False)
    cursors: dict[RunMember, Cursor] = field(init=False)
    """Those of this operation, as they are once the step in hand has passed."""

    def to_the_end(self, seen: Mapping[RunMember, Stored]) -> OperationReport:
        self.at_start = {
            member: seen.get(member) or self._stored(member) for member in self._on_kubernetes
        }
        self.cursors = {
            member: cursor
            for member, (_, cursor) in self.at_start.items()
            if cursor and cursor.is_of(self.procedure.name, self.procedure.params)
        }
        self.done = {(one, step) for one, cursor in self.cursors.items() for step in cursor.done}
        self._ask_for_tasks()
        self._review()
        if not self.left or self.left[0].needs_consent:
            self._ask_for_consent()
        self._lock()
        while self.left:
            task = self.left[0]
            if task.needs_consent and self.agreed is None:
                self._review()
                self._ask_for_consent()
            self._take(task)
        for member in list(self.cursors):
            self._move_cursor(member)
        return self._report()

    @property
    def _on_kubernetes(self) -> list[RunMember]:
        members = (one for one in self.procedure.members if one.blueprint.is_on_kubernetes)
        return sorted(members, key=lambda one: (one.place, one.identity))

    def _cluster(self, member: RunMember) -> Cluster:
        return self.engines.cluster(member.place).cluster

    def _stored(self, member: RunMember) -> Stored:
        return self._cluster(member).record_and_cursor(member.identity)

    def _ask_for_tasks(self) -> None:
        tasks = self.procedure.tasks(self.engines, self.cursors)
        self.left = [task for task in tasks if task.key not in self.done]

    def _review(self) -> None:
        self.plan = self.procedure.plan(self.left, self.engines)
        if self.plan.is_refused:
            raise self.procedure.refusal(self.plan)

    def _ask_for_consent(self) -> None:
        if self.confirm and not self.confirm(self._report()):
            raise Declined(f"cancelled: {self.procedure.refusal(self.plan).reassurance}")
        self.agreed = {task.key for task in self.left}

    def _lock(self) -> None:
        """Always in one order, so that two runs cannot each wait for the other."""
        involved = {task.member for task in self.left} | set(self.cursors)
        for member in self._on_kubernetes:
            cluster = self._cluster(member)
            if member not in involved:
                marks = ownership.marks(member.manifest)
                clear_abandoned(cluster.client, member.identity, self.options, marks)
                continue
            try:
                cluster.lock(member, self.options)
            except ApiError as problem:
                if problem.status != 404:  # else the apply that makes its namespace takes the lock
                    raise
            if self._stored(member) != self.at_start[member]:
                raise MoorageError(
                    f"stopped before its first write, because another run has changed "
                    f"{member.identity} since the plan was made. Run again to see the new plan"
                )

    def _take(self, task: Task) -> None:
        member, identity = task.member, task.member.identity
        turn = self._turn(task)
        self.options.progress(
            Event(identity, task.title, "working", f"step {turn.cursor.position}")
        )
        results: tuple[StepResult, ...] = ()
        try:
            self.options.check_stop()
            if task.needs_consent and task.key not in (self.agreed or ()):
                raise MoorageError("this step was not shown. Run again to see the new plan")
            results = tuple(task.take(turn) or ())
            if failed := [result for result in results if result.state == "failed"]:
                cause = f"{failed[0].title}: {failed[0].detail}"
                raise MoorageError(cause.removeprefix(f"{task.title}: "))
            self._pass(task, turn.cursor)
            if member.blueprint.is_on_kubernetes:
                self._move_cursor(member)
        except MoorageError as problem:
            self.options.progress(Event(identity, task.title, "failed"))
            if not (self.taken or turn.is_begun) and isinstance(problem, Refused | ManifestError):
                raise  # nothing was written
            self.left = [other for other in self.left if other.key != task.key]
            error = (
                problem.result.installations[0].error if isinstance(problem, RunFailed) else problem
            )
            self.taken.append(_shown(task, state="failed", checks=results, error=str(error)))
            raise OperationFailed(self._report()) from problem
        self.options.progress(Event(identity, task.title, "done", "done"))
        self.taken.append(_shown(task, state="done", checks=results))

    def _turn(self, task: Task) -> Turn:
        member, earlier = task.member, self.cursors.get(task.member)
        if not self.taken:  # the plan may have waited long for its answer
            self.engines = self.engines.without_cache()
        cursor = Cursor(
            operation=self.procedure.name,
            params=self.procedure.params,
            step=task.key[1],
            title=task.title,
            position=self._position(task, passed=len(self.taken)),
            done=earlier.done if earlier else (),
            notes=task.notes,
        )
        is_begun = bool(earlier and earlier.step == cursor.step)
        return Turn(member, self.engines, self.options, cursor, is_begun, self._must_stay(member))

    def _position(self, task: Task, passed: int) -> str:
        return f"{passed + self.left.index(task) + 1} of {passed + len(self.left)}"

    def _must_stay(self, member: RunMember) -> frozenset[Ref]:
        record, _ = self.at_start.get(member, (None, None))
        had = set(record.objects) if record else set()
        had.update(
            ref for one in (record.releases.values() if record else ()) for ref in one.objects
        )
        for item in self.plan.installations:
            if (item.identity, item.scope) == (member.identity, member.scope):
                had -= verdicts.destroyed_by(item)
        return frozenset(had)

    def _pass(self, task: Task, cursor: Cursor) -> None:
        self.done.add(task.key)
        self.agreed = None if task.reveals else self.agreed
        if task.member.blueprint.is_on_kubernetes:
            done = cursor.done if task.is_repeated else (*cursor.done, cursor.step)
            self.cursors[task.member] = replace(cursor, step="", done=done)
        self.engines = self.engines.without_cache()
        self._ask_for_tasks()

    def _move_cursor(self, member: RunMember) -> None:
        """To the installation's next step, or away. So `status` sees the whole operation."""
        following = next((task for task in self.left if task.member is member), None)
        cluster = self._cluster(member)
        if following and following.is_repeated:  # then it keeps the cursor up itself
            return
        with cluster.lock(member, self.options) as lock:
            client = cluster.client.guarded(lock.check)
            if following:
                position = self._position(following, passed=len(self.taken) + 1)
                cursor = replace(
                    self.cursors[member],
                    title=following.title,
                    position=position,
                    notes=following.notes,
                )
                cursors.write(client, member.identity, cursor, ownership.marks(member.manifest))
            else:
                cursors.delete(client, member.identity)
                del self.cursors[member]

    def _report(self) -> OperationReport:
        steps = (*self.taken, *(_shown(task) for task in self.left))
        return OperationReport(self.plan, steps, self.procedure.name)


def _shown(task: Task, **outcome: Any) -> StepReport:
    return StepReport(
        identity=task.member.identity,
        title=task.title,
        backs_up=task.backs_up,
        soak_seconds=task.soak_seconds,
        note=task.note,
        **outcome,
    )
