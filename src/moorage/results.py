"""What engines hand back. Values only: the command line decides how to show them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from moorage.base.notices import Notice
from moorage.base.objects import Ref
from moorage.blueprint import Hazard, Identity, Output
from moorage.blueprint.backups import Backup as Backup
from moorage.blueprint.backups import Connection as Connection

MOORAGE = "moorage"
"""As the `manager` of an installation."""

NOTHING_RUNS = "nothing runs in the sandbox"

Action = Literal["create", "update", "replace", "delete", "run", "unchanged"]


@dataclass(frozen=True)
class FieldChange:
    """None stands for absent. Secret values are already masked."""

    path: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Change:
    ref: Ref
    action: Action
    fields: tuple[FieldChange, ...] = ()
    release: str = ""
    """The Helm release that the object belongs to."""
    drift: bool = False
    """The manifest asks for nothing new: the object was edited or deleted behind our back."""
    unchecked: str = ""
    """Why the server could not try this change in advance."""


@dataclass(frozen=True, kw_only=True)
class InstallationPlan:
    identity: Identity
    target: str
    changes: tuple[Change, ...] = ()
    refused: tuple[Hazard, ...] = ()
    allowed: tuple[Hazard, ...] = ()
    notices: tuple[Notice, ...] = ()
    kept: tuple[Ref, ...] = ()
    """What a destroy leaves in place."""
    after: tuple[Identity, ...] = ()
    """The installations of this run that it depends on."""
    context: str = ""
    """The kubeconfig context, for an installation on Kubernetes."""
    scope: str = ""
    """The context or cloud account in which its identity is unique."""
    restarts: tuple[Ref, ...] = ()
    """The running workloads whose pods are replaced."""
    live_facts: frozenset[str] = field(default=frozenset(), repr=False)
    """What the plan found on its target, in words that go into `Plan.digest`."""

    @property
    def pending(self) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.action != "unchanged")

    @property
    def errors(self) -> tuple[Notice, ...]:
        return tuple(notice for notice in self.notices if notice.level == "error")

    @property
    def is_stopped(self) -> bool:
        return bool(self.refused or self.errors)


def unique_spelling(own: Sequence[str], everyones: Sequence[Sequence[str]]) -> str:
    """The first of an installation's spellings that names no other of the run."""
    return next((name for name in own if sum(name in names for names in everyones) == 1), own[-1])


@dataclass(frozen=True)
class Plan:
    installations: tuple[InstallationPlan, ...]
    destroying: bool = False
    notices: tuple[Notice, ...] = ()
    """Those that belong to no installation."""
    mode: Literal["live", "against", "hazards-only"] = "live"
    """`against` compares two versions of the manifests. `hazards-only` lists no changes."""
    digest: str = ""
    """For `apply(expect=...)`. Empty unless it is the plan of an apply."""

    @property
    def has_changes(self) -> bool:
        return any(item.pending for item in self.installations)

    @property
    def is_refused(self) -> bool:
        return any(item.refused for item in self.installations)


@dataclass(frozen=True, kw_only=True)
class InstallationResult:
    identity: Identity
    state: Literal["applied", "unchanged", "destroyed", "failed", "skipped"]
    outputs: Mapping[str, Output] = field(default_factory=dict)
    kept: tuple[Ref, ...] = ()
    notices: tuple[Notice, ...] = ()
    error: str = ""


@dataclass(frozen=True)
class Result:
    plan: Plan
    installations: tuple[InstallationResult, ...]

    def __getitem__(self, name: str) -> InstallationResult:
        """By `NAME`, or `KIND/NAME` where the name alone is not unique."""
        found = [i for i in self.installations if name in (i.identity.name, str(i.identity))]
        if len(found) != 1:
            raise KeyError(name)
        return found[0]


@dataclass(frozen=True)
class ResourceStatus:
    ref: Ref
    state: Literal["ready", "waiting", "failed", "missing", "unchecked"]
    reason: str = ""
    drift: tuple[FieldChange, ...] = ()
    log: tuple[str, ...] = ()
    """The last lines of a pod of its that is in trouble."""

    @property
    def is_healthy(self) -> bool:
        return self.state in ("ready", "unchecked")


@dataclass(frozen=True, kw_only=True)
class LastSuccess:
    """Of the backups, or of the drills."""

    task: Literal["backup", "drill"]
    time: str = ""
    """Empty if none has passed."""
    age_seconds: int | None = None
    is_overdue: bool = False
    failure: str = ""
    """Why the latest one failed, if it did."""


@dataclass(frozen=True, kw_only=True)
class Installation:
    """An installation as its target knows it."""

    identity: Identity
    target: str
    state: str
    """`applied`; `applying` or `destroying` if unfinished; `kept` once only data is left;
    `copied` in a clone of its namespace, until that is adopted;
    `unrecorded` if its record was deleted;
    `unreadable` in a listing, for a record that was edited or is of a later format."""
    manager: str = MOORAGE
    """Or `Flux`, `Argo CD`, `Pulumi`, `OpenTofu` or `another tool`."""
    outputs: Mapping[str, Output] = field(default_factory=dict)
    applied_by: str = ""
    applied_at: str = ""
    resources: tuple[ResourceStatus, ...] = ()
    """Filled by `status` only, as are `tables` and `notices`."""
    tables: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Further findings by title, each a list of rows."""
    notices: tuple[Notice, ...] = ()
    operation: str = ""
    """The step of an operation that is under way, or at which one stopped."""
    operation_name: str = ""
    operation_has_stopped: bool = False
    """No run is at work on it."""
    backups: tuple[LastSuccess, ...] = ()
    newer_version: str = ""
    """The newest chart that moorage is tested with, if the manifest's is older."""
    checks: tuple[StepResult, ...] = ()
    """What a cloud platform itself shows of its work, for `verify`."""

    @property
    def is_healthy(self) -> bool:
        return self.health().state == "passed"

    @property
    def is_restoring(self) -> bool:
        return self.operation_name == "restore"

    def health(self) -> StepResult:
        """As the first check of `verify`."""
        problems = [] if self.state == "applied" else [f"its state is {self.state}, not applied"]
        unread = (one.state == "unchecked" and one.reason != NOTHING_RUNS for one in self.resources)
        if not problems and all(unread):
            problems.append("none of its objects could be checked")
        for one in (resource for resource in self.resources if not resource.is_healthy):
            problems.append(f"{one.ref} is {one.state}: {one.reason}".removesuffix(": "))
            problems += (f"  | {line}" for line in one.log)
        state: Literal["passed", "failed"] = "failed" if problems else "passed"
        whose = "" if self.manager == MOORAGE else f", which {self.manager} manages,"
        return StepResult(f"its objects{whose} are healthy", state, "\n".join(problems))

    @property
    def is_in_trouble(self) -> bool:
        """Unhealthy, overdue with its backups, or left halfway through an operation."""
        is_unhealthy = not self.is_healthy and self.state not in ("kept", "skipped")
        is_overdue = any(backup.is_overdue for backup in self.backups)
        return is_unhealthy or is_overdue or self.operation_has_stopped


@dataclass(frozen=True, kw_only=True)
class Revision:
    """An entry of the journal."""

    number: int
    time: str
    user: str
    commit: str
    allowed: tuple[str, ...]
    manifest: dict[str, Any]
    """Without its secrets."""
    changes: tuple[FieldChange, ...] = ()
    """Against the entry before."""
    operation: str = ""
    """That of which the apply was a step, such as `rollback` or `restore`."""
    detail: str = ""
    """Such as `to 3` for a rollback, and the backup for a restore."""


@dataclass(frozen=True)
class History:
    identity: Identity
    revisions: tuple[Revision, ...]
    """The applies that succeeded, oldest first."""
    unfinished: Revision | None = None


@dataclass(frozen=True)
class StepResult:
    title: str
    state: Literal["passed", "failed", "skipped", "warning"]
    """A warning is about the cluster around it, and does not count in the outcome."""
    detail: str = ""


@dataclass(frozen=True)
class Verification:
    identity: Identity
    checks: tuple[StepResult, ...]
    """They end at the first that fails."""

    @property
    def state(self) -> Literal["passed", "failed", "skipped"]:
        states = {check.state for check in self.checks} - {"warning"}
        return "failed" if "failed" in states else "passed" if states == {"passed"} else "skipped"


@dataclass(frozen=True, kw_only=True)
class StepReport:
    identity: Identity
    title: str
    backs_up: bool = False
    """It starts with a backup, unless an earlier run has begun it."""
    soak_seconds: float = 0
    note: str = ""
    state: Literal["pending", "done", "failed"] = "pending"
    checks: tuple[StepResult, ...] = ()
    error: str = ""


@dataclass(frozen=True)
class OperationReport:
    plan: Plan
    """From what runs to the manifests, as if in one step."""
    steps: tuple[StepReport, ...]
    name: str


Upgrade = OperationReport


@dataclass(frozen=True)
class BackupReport:
    """What came of taking, listing or drilling one installation's backups."""

    identity: Identity
    state: Literal["passed", "failed", "skipped"]
    backups: tuple[Backup, ...] = ()
    """The one that was taken or drilled, or all that were listed, oldest first."""
    detail: str = ""


@dataclass(frozen=True)
class Restore:
    plan: Plan
    """Of the one installation, as an apply of its manifest."""
    backup: Backup | None = None
    """None until the bucket has been read, and in the sandbox."""
    replaced: str = ""
    """The id of the copy of what it overwrote."""
    steps: tuple[StepResult, ...] = ()
    """They end at the first that fails."""
    left_out: tuple[Connection, ...] = ()
    """What a clone goes without, since it would consume or write where its source does."""


@dataclass(frozen=True)
class Imported:
    manifest: dict[str, Any]
    """A `moorage/v1` document, which holds no credential."""
    notices: tuple[Notice, ...] = ()
    """Among them, how to supply each credential."""


EventState = Literal["working", "waiting", "done", "failed"]


@dataclass(frozen=True)
class Event:
    """Progress of a run. `identity` is None for work that belongs to no installation."""

    identity: Identity | None
    subject: str
    state: EventState
    detail: str = ""
    is_transient: bool = False
    """It only says how far the work has come, as in a download. A log can leave it out."""


Progress = Callable[[Event], None]


def no_progress(event: Event) -> None:
    """The default listener."""


@contextlib.contextmanager
def busy(progress: Progress, subject: str, detail: str) -> Iterator[None]:
    """Shows work that reports nothing by itself, for as long as it lasts."""
    progress(Event(None, subject, "working", detail, is_transient=True))
    try:
        yield
    finally:
        progress(Event(None, subject, "done", is_transient=True))
