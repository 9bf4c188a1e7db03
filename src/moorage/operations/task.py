"""What an operation hands to the runner, and what each of its tasks is given in turn."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from moorage.base.objects import Json, Ref
from moorage.blueprint import Hazard
from moorage.blueprint.member import RunMember
from moorage.engines import verdicts
from moorage.engines.base import Cursor, CursorNotes, Options
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.plan.observe import observe
from moorage.engines.kube.state import cursors, ownership
from moorage.errors import MoorageError, Refused
from moorage.manifest.envelope import Manifest
from moorage.results import Plan, StepResult
from moorage.run.runner import Run, plan_run
from moorage.run.targets import Engines

Cursors = Mapping[RunMember, Cursor]


@dataclass(frozen=True)
class Task:
    """One step for one installation, ready to be taken."""

    member: RunMember
    title: str
    take: Callable[[Turn], Iterable[StepResult] | None]
    """It fails by raising MoorageError, or by ending with a result that has failed."""
    id: str = ""
    """What tells it from the installation's other steps, in every run. By default its title."""
    needs_consent: bool = True
    reveals: bool = False
    """The later steps depend on what it finds, so they are shown and agreed to after it."""
    is_repeated: bool = False
    """A run that goes on after an interruption takes it again, though it had passed."""
    notes: CursorNotes = field(default_factory=CursorNotes)

    # What is shown and reviewed before the first write:
    applies: Manifest[Any] | None = None
    removes: bool = False
    hazards: tuple[Hazard, ...] = ()
    note: str = ""
    backs_up: bool = False
    soak_seconds: float = 0

    @property
    def key(self) -> tuple[RunMember, str]:
        return self.member, self.id or self.title


@dataclass
class Procedure(ABC):
    """One operation, as it was asked for."""

    name: str
    members: Sequence[RunMember]
    params: Json = field(default_factory=dict, kw_only=True)
    """A cursor with other ones belongs to another run of the operation."""

    @abstractmethod
    def tasks(self, engines: Engines, cursors: Cursors) -> Iterable[Task]:
        """Asked again after each step. The runner leaves out those that are done."""

    @abstractmethod
    def plan(self, tasks: Sequence[Task], engines: Engines) -> Plan:
        """All that the tasks would change, with the hazards of every one."""

    def refusal(self, plan: Plan) -> Refused:
        return Refused(plan)


@dataclass
class Turn:
    """What a task works with. Its installation is locked, unless that has no namespace yet."""

    member: RunMember
    engines: Engines
    options: Options
    cursor: Cursor
    is_begun: bool
    """An earlier run was interrupted in this step."""
    must_stay: frozenset[Ref] = frozenset()
    """What the installation had at the start, and no plan that was shown takes away."""

    @property
    def cluster(self) -> Cluster:
        return self.engines.cluster(self.member.place).cluster

    @cached_property
    def run(self) -> RunContext:
        scrub = observe(self.cluster, self.member, Options()).secrets.scrub
        if not self.options.hold_lock:
            return RunContext(self.cluster, self.options, self.member, None, scrub)
        with self.cluster.lock(self.member, self.options) as lock:  # the runner keeps it
            return RunContext(self.cluster, self.options, self.member, lock, scrub)

    def become(self, manifest: Manifest[Any], *, facts_required: bool = True) -> None:
        """For a step that works on another manifest than the user's."""
        (self.member,) = self.engines.members([manifest], facts_required=facts_required)

    def save(self, notes: CursorNotes | None = None) -> None:
        """Writes the cursor. A task does so before its first change, and an apply by itself."""
        self.cursor = replace(self.cursor, notes=notes or self.cursor.notes)
        marks = ownership.marks(self.member.manifest)
        cursors.write(self.run.client, self.member.identity, self.cursor, marks)

    def planned(self, *, stages: Iterable[str] | None = None, removing: bool = False) -> Run:
        """The apply or removal of its manifest. Raises if that is refused, or was not shown."""
        only = None if stages is None else frozenset(stages)
        options = replace(self.options, cursor=self.cursor, only_stages=only)
        run = plan_run([self.member], self.engines, options, (), destroying=removing)
        if run.plan.is_refused:
            raise Refused(run.plan)
        going = () if removing else verdicts.destroyed_by(run.plan.installations[0])
        if unseen := sorted(self.must_stay.intersection(going)):
            raise MoorageError(
                f"it would delete or replace {', '.join(map(str, unseen))}, which the plan did not "
                "show. Run again to see the new plan"
            )
        return run
