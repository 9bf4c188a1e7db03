"""What every engine offers, and the options that they share."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from moorage.base.objects import Json
from moorage.blueprint import Hazard, Identity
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


@dataclass(frozen=True)
class Cursor:
    """The step of an operation that an installation is at.

    That of an upgrade goes once the step has soaked, and that of a restore with its last apply.
    """

    title: str
    fields: Json
    """Those of an upgrade's `Move`, or what a restore has settled."""
    soak_seconds: float
    from_chart: str
    """The chart version that ran before the step."""
    position: str
    """Such as `2 of 4`."""
    operation: Literal["upgrade", "restore"] = "upgrade"


@dataclass(frozen=True, kw_only=True)
class Options:
    writing: bool = False
    """False for `plan` and `status`, which make do with fewer rights and without secrets."""
    allow: frozenset[str] = frozenset()
    expect: str = ""
    """The digest of the plan that was reviewed. Nothing else is then applied."""
    adopt: bool = False
    rotate: bool = False
    keep_secrets: bool = False
    """Every Secret key that exists keeps its value, whatever its source says."""
    cursor: Cursor | None = None
    """For the record, when the apply is a step of an operation."""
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


def allowances(identity: Identity, scope: str, hazard: Hazard) -> set[str]:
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
