"""What every engine offers, and the options that they share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from moorage.base.objects import Json
from moorage.blueprint import Hazard, HazardType, Identity
from moorage.blueprint.general_hazards import UNFINISHED_OPERATION, UNFINISHED_RESTORE
from moorage.blueprint.member import RunMember
from moorage.errors import MoorageError
from moorage.results import (
    Installation,
    InstallationPlan,
    InstallationResult,
    Progress,
    no_progress,
)

DEFAULT_TIMEOUT = 900.0
DEFAULT_LOCK_TIMEOUT = 300.0
MANAGED_BY = "Managed by "  # starts the description of a release that another tool keeps


class Stopped(MoorageError):
    """The run was interrupted, or lost its lock."""


@dataclass(frozen=True, kw_only=True)
class CursorNotes:
    """What a step leaves for a later run, should this one die."""

    memory: Json = field(default_factory=dict)
    """For its own operation, to go on with."""
    detail: str = ""
    """What follows the operation's name in the journal, such as `to 3`."""
    risk: str = ""
    """Why nothing else may change the installation meanwhile. Empty if an apply may end it."""
    advice: str = ""

    def with_part_loaded(self) -> CursorNotes:
        """Those of a restore that is loading its backup."""
        backup, copy = self.memory["backup"], self.memory["replaced"]
        return replace(
            self,
            risk=f"the restore of {backup} has not finished, so the data may be only part of it",
            advice="Run `moorage restore` again"
            + f", or go back with --backup {copy}" * bool(copy),
        )


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """Where an operation stands for one installation. It goes once the last step has passed."""

    operation: str
    params: Json = field(default_factory=dict)
    step: str = ""
    """The id of the step that has begun. Empty between two."""
    title: str = ""
    position: str = ""
    """Such as `2 of 4`."""
    done: tuple[str, ...] = ()
    notes: CursorNotes = field(default_factory=CursorNotes)

    def is_of(self, operation: str, params: Json) -> bool:
        return (self.operation, self.params) == (operation, params)

    def hazards(self, running: Cursor | None) -> Iterator[Hazard]:
        """For a run that would give it up. `running` is that run's own, if it is an operation."""
        if self.notes.risk and not (running and self.is_of(running.operation, running.params)):
            unfinished = UNFINISHED_RESTORE if self.operation == "restore" else UNFINISHED_OPERATION
            yield unfinished.hazard(self.notes.risk, self.notes.advice)


@dataclass(frozen=True, kw_only=True)
class Options:
    writing: bool = False
    """False for `plan` and `status`, which make do with fewer rights and without secrets."""
    allow: frozenset[str] = frozenset()
    expect: str = ""
    """The digest of the plan that was reviewed. Nothing else is then applied."""
    adopt: bool = False
    rotate: bool = False
    keeps_secret: Callable[[str], bool] | None = None
    """By its field, whether a Secret key that exists keeps its value, whatever its source says."""
    cursor: Cursor | None = None
    """Set when the run is a step of an operation. It is written before the run's first change."""
    hold_lock: Callable[[Hashable, AbstractContextManager[Any]], Any] | None = None
    """Takes a lock unless the operation has it already, and keeps it until that ends."""
    only_stages: frozenset[str] | None = None
    """Apply these alone, prune nothing, and leave the apply unfinished."""
    solved: frozenset[str] = frozenset()
    """Hazards that the operation's other steps take away."""
    raised_later: frozenset[str] = frozenset()
    """Hazards that the operation may raise itself, once it knows more than the plan."""
    delete_data: bool = False
    wait: bool = True
    timeout: float = DEFAULT_TIMEOUT
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT
    progress: Progress = no_progress
    stop: threading.Event = field(default_factory=threading.Event)

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopped("interrupted")

    def pause(self, seconds: float) -> None:
        self.stop.wait(seconds)
        self.check_stop()

    def sort_hazards(
        self, member: RunMember, hazards: Iterable[Hazard]
    ) -> tuple[tuple[Hazard, ...], tuple[Hazard, ...]]:
        """The refused and the allowed."""
        unique = tuple(each for each in dict.fromkeys(hazards) if each.name not in self.solved)
        allowed = tuple(
            hazard
            for hazard in unique
            if hazard.overridable and self.allow & allowances(member.identity, member.scope, hazard)
        )
        return tuple(hazard for hazard in unique if hazard not in allowed), allowed


def allowances(identity: Identity, scope: str, hazard: Hazard | HazardType) -> set[str]:
    """The ways to write `--allow` for a hazard."""
    return {f"{name}:{hazard.name}" for name in identity.spellings(scope)}


class Work(Protocol):
    """A planned apply or destroy on one target. Planning has written nothing."""

    @property
    def plans(self) -> Mapping[RunMember, InstallationPlan]: ...

    def begin(self) -> None:
        """Writes what the members share. Called once every plan of the run has passed."""

    def execute(self, member: RunMember) -> InstallationResult:
        """Called side by side for independent members. Raises MoorageError when it fails."""
        ...

    def finish(self, results: dict[RunMember, InstallationResult]) -> None:
        """Clears up what the members shared, and may amend their results."""


class Engine(Protocol):
    def plan_apply(self, members: Sequence[RunMember], options: Options) -> Work: ...

    def plan_destroy(self, members: Sequence[RunMember], options: Options) -> Work: ...

    def outputs(self, member: RunMember) -> Installation:
        """What was last applied. Raises MoorageError if it is not installed."""
        ...

    def status(self, member: RunMember) -> Installation: ...
