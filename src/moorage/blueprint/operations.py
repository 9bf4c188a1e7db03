"""Operations and their steps. A component lists them, and `moorage.operations` takes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from moorage.base.objects import Json, Ref
from moorage.blueprint.rules import ClusterView, Hazard, Health, LiveView

if TYPE_CHECKING:
    from moorage.blueprint.core import Identity
    from moorage.blueprint.rules import HazardType
    from moorage.manifest.envelope import Manifest
    from moorage.manifest.model import Model

Params = TypeVar("Params", bound="Model")
CANNOT_TELL = "Cannot tell: "
"""A Job whose last line starts so has found neither success nor a fault, and counts as skipped."""


@dataclass(frozen=True)
class Step:
    """It must be safe to take twice, since a run can die before it has noted that one passed."""

    title: str
    """What it does. For a Job or a wait, what holds if it passes."""
    _: KW_ONLY
    id: str = ""
    """What tells it from the operation's other steps, if its title may change from run to run."""
    note: str = ""
    """What the user should know before agreeing."""
    hazards: tuple[Hazard, ...] = ()
    """What it would lose. Unless they are allowed, the operation is refused before it starts."""
    is_advice: bool = False
    """For a Job or a wait that judges the cluster: only `verify` takes it, and it can only warn."""


@dataclass(frozen=True)
class RunJob(Step):
    """Passes only if the Job is seen to complete. It is deleted afterwards, however it ended."""

    job: Json
    """Its container should end with the cause of a failure as its last line of output."""
    helpers: tuple[Json, ...] | Callable[[ClusterView], Sequence[Json]] = ()
    """Objects that it needs, such as a claim, or how to work them out from what is live.

    They are made in this order, and go with it in the reverse. After a killed run, one outside
    its namespace stays until the next.
    """


@dataclass(frozen=True)
class Skipped:
    """An answer that ends a check which has nothing to look at. It neither passes nor fails."""

    reason: str


@dataclass(frozen=True)
class Await(Step):
    """Passes once `ask` has said ready for `steady_seconds` on end."""

    ask: Callable[[LiveView], Health | Skipped]
    steady_seconds: float = 0


VerifyStep = RunJob | Await


@dataclass(frozen=True)
class ApplyManifest(Step):
    """Applies the manifest with some fields changed, verifies it, and lets it soak."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    """By path under `spec`, what replaces the manifest's own value. None unsets."""
    soak_seconds: float = 0
    """How long it must then stay healthy."""
    checks: tuple[VerifyStep, ...] | None = None
    """In place of the installation's usual verification."""
    backs_up: bool = False
    """It starts with a backup, unless an earlier run has begun it."""


@dataclass(frozen=True)
class RemoveInstallation(Step):
    """Destroys it, keeping its data. A later step brings it back."""


@dataclass(frozen=True)
class PatchObject(Step):
    ref: Ref
    patch: Json
    """A merge patch."""


@dataclass(frozen=True)
class DeleteObject(Step):
    """Waits until it is gone."""

    ref: Ref
    uid: str = ""
    """Another object of that name is left alone. Give it wherever something makes one anew."""


@dataclass(frozen=True)
class TakeBackup(Step):
    """It does not count towards `keep`."""


@dataclass(frozen=True)
class Situation:
    cluster: LiveView
    started: tuple[str, ...] = ()
    """The steps that are done or begun, by this run or an interrupted one. Their effect shows."""


@dataclass(frozen=True, kw_only=True)
class Operation(Generic[Params]):
    """A procedure that `moorage operate` offers for a kind."""

    name: str
    params: type[Params]
    """Its docstring describes the operation, and its fields' docstrings are their help."""
    steps: Callable[[Manifest[Any], Params, Situation], Iterable[Step]]
    """Pure, and asked again after each step. Those that are done are skipped, and one that was not
    there at first stops the run. It raises MoorageError if the operation cannot be done."""


@dataclass(frozen=True)
class Move:
    """One step of an upgrade, which may take several installations: an `ApplyManifest` of one."""

    identity: Identity
    title: str = "apply the manifest"
    """A step that keeps this title is taken only if the manifest has changes."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    soak_seconds: float = 0
    """How long it should stay healthy before a later step, unless the user says otherwise."""
    checks: tuple[VerifyStep, ...] | None = None
    removes: bool = False
    """Destroy it instead, keeping its data. A later step brings it back."""
    note: str = ""
    solves: tuple[HazardType, ...] = ()
    """As `Upgrader.solves`, for a hazard of this manifest that the steps do not always avoid."""
