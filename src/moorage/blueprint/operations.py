"""The steps of `verify` and `upgrade`. A component lists them, and an engine takes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from moorage.base.objects import Json
from moorage.blueprint.rules import ClusterView, Health, LiveView

if TYPE_CHECKING:
    from moorage.blueprint.core import Identity
    from moorage.blueprint.rules import HazardType

CANNOT_TELL = "Cannot tell: "
"""A Job whose last line starts so has found neither success nor a fault, and counts as skipped."""


@dataclass(frozen=True)
class RunJob:
    """Passes only if the Job is seen to complete. It is deleted afterwards, however it ended."""

    title: str
    """What holds if it passes, as a clause."""
    job: Json
    """Its container should end with the cause of a failure as its last line of output."""
    helpers: tuple[Json, ...] | Callable[[ClusterView], Sequence[Json]] = ()
    """Objects that it needs, such as a claim, or how to work them out from what is live.

    They are made in this order, and go with it in the reverse. After a killed run, one outside
    its namespace stays until the next.
    """
    is_advice: bool = False
    """It judges the cluster. Only `verify` runs it, and its failure is a warning."""


@dataclass(frozen=True)
class Skipped:
    """An answer that ends a check which has nothing to look at. It neither passes nor fails."""

    reason: str


@dataclass(frozen=True)
class Await:
    """Passes once `ask` has said ready for `steady_seconds` on end."""

    title: str
    ask: Callable[[LiveView], Health | Skipped]
    steady_seconds: float = 0


VerifyStep = RunJob | Await


@dataclass(frozen=True)
class Move:
    """One step of an upgrade: apply a manifest with some fields changed, verify it, and soak."""

    identity: Identity
    title: str = "apply the manifest"
    """A step that keeps this title is taken only if the manifest has changes."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """By path under `spec`, what replaces the manifest's own value. None unsets."""
    soak_seconds: float = 0
    """How long it should stay healthy before a later step, unless the user says otherwise."""
    checks: tuple[VerifyStep, ...] | None = None
    """In place of the installation's usual verification."""
    removes: bool = False
    """Destroy it instead, keeping its data. A later step brings it back."""
    note: str = ""
    """What the user should know before agreeing."""
    solves: tuple[HazardType, ...] = ()
    """As `Upgrader.solves`, for a hazard of this manifest that the steps do not always avoid."""
