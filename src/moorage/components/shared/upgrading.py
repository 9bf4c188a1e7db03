"""What a kind supplies so that `upgrade` can step through the versions between."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from moorage.blueprint import ClusterView, HazardType, Identity
from moorage.blueprint.operations import Move
from moorage.manifest.envelope import Manifest

ADVICE = "This takes the steps for you:\n  moorage upgrade PATH"
"""For the end of a refusal. The command line puts the run's own files in place of PATH."""


@dataclass(frozen=True)
class Installed:
    """What runs in the manifests' cluster."""

    cluster: ClusterView
    charts: Mapping[Identity, str]
    """For each manifest that is installed, the version of its first chart. Empty if it has none."""
    unfinished: Mapping[Identity, str] = field(default_factory=dict)
    """The title of the step that an earlier run began. Its effect may show already."""


@dataclass(frozen=True, kw_only=True)
class Upgrader:
    moves: Callable[[Sequence[Manifest[Any]], Installed], Iterable[Move]]
    """The steps that are left, given what runs. So after a killed upgrade it gives the rest.

    A manifest that gets no step is applied as it is, after them. One that gets any must end with
    a step that changes none of its versions. A step's title tells it from the others.
    """
    solves: tuple[HazardType, ...] = ()
    """What applying the manifests at once would raise, and the steps avoid."""
    obstacle: Callable[[Manifest[Any], ClusterView], str] | None = None
    """Why no step of this manifest may start now. Empty if one may."""
    together: bool = False
    """It gets all the manifests of a cluster whose kinds share it, rather than each alone."""
