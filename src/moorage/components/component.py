"""What a kind must supply, and how kinds are found."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, distributions, entry_points
from pkgutil import iter_modules, resolve_name
from typing import TYPE_CHECKING, Any, Generic

from moorage.base.notices import Notice
from moorage.blueprint import Blueprint, Fact, Facts, HazardType, Lookup
from moorage.components.shared.version_line import VersionLine
from moorage.errors import MoorageError
from moorage.manifest.envelope import Manifest, SpecT
from moorage.manifest.tree import Block
from moorage.manifest.validation import nearest

if TYPE_CHECKING:
    from moorage.blueprint.operations import Operation
    from moorage.components.shared.importing import Importer
    from moorage.components.shared.upgrading import Upgrader

ENTRY_POINT_GROUP = "moorage.components"


def _nothing(*given: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Planton:
    """How Project Planton spells the kind."""

    convert: Callable[[Block], Iterable[Notice]] = _nothing
    """Rewrites a Planton document in place, and fills in Planton's defaults."""
    kinds: tuple[str, ...] = ()
    """Its other names for the kind."""
    outputs: tuple[str, ...] = ()
    """Its output keys that repeat another's value. On a terminal, `apply` leaves them out."""


@dataclass(frozen=True, kw_only=True)
class Component(Generic[SpecT]):
    """Every function here is pure: no network, clock, randomness or engine."""

    kind: str
    spec: type[SpecT]
    """Its docstring describes the kind, and its fields' docstrings are their help."""
    build: Callable[[Manifest[SpecT], Facts], Blueprint]
    """Gets only manifests that passed `check`. Raises ManifestError when a fact is missing."""
    starter: str
    """A commented manifest for `init` that validates, with `{name}` for its name."""
    usual_name: str
    """The name that `init` gives it."""
    check: Callable[[Manifest[SpecT]], Iterable[Notice]] = _nothing
    """Errors that span fields, and warnings for fields that have no effect."""
    cross_check: Callable[[Manifest[SpecT], Sequence[Manifest[Any]]], Iterable[Notice]] = _nothing
    """The same against the run's other manifests for the same cluster."""
    lookups: Callable[[Manifest[SpecT]], Iterable[Lookup]] = _nothing
    """It is applied after the run's manifests that offer these topics."""
    offers: Callable[[Manifest[SpecT]], Iterable[Fact]] = _nothing
    planton: Planton = Planton()
    hazards: tuple[HazardType, ...] = ()
    """What its rules raise, for `explain`. The engines' general hazards need not be listed."""
    versions: VersionLine[Any] | None = None
    """The versions of its main chart."""
    importer: Importer | str | None = None
    """Or where it is, as `module:name`, so that other commands need not import it."""
    upgrader: Upgrader | str | None = None
    """The same."""
    operations: tuple[Operation[Any], ...] | str = ()
    """Or the package in which each module with an `OPERATION` declares one."""

    def load_importer(self) -> Importer | None:
        return resolve_name(self.importer) if isinstance(self.importer, str) else self.importer

    def load_operations(self) -> tuple[Operation[Any], ...]:
        if not isinstance(self.operations, str):
            return self.operations
        found = iter_modules(import_module(self.operations).__path__, f"{self.operations}.")
        modules = (import_module(module.name) for module in found)
        return tuple(module.OPERATION for module in modules if hasattr(module, "OPERATION"))

    def load_upgrader(self) -> Upgrader | None:
        return resolve_name(self.upgrader) if isinstance(self.upgrader, str) else self.upgrader


def _loosely(kind: str) -> str:
    return re.sub(r"[-_]", "", kind).lower()


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {_loosely(entry.name): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def _own_entry_point(kind: str) -> EntryPoint | None:
    """Spares reading the metadata of every installed package."""
    for package in distributions(name="moorage"):
        for entry in package.entry_points.select(group=ENTRY_POINT_GROUP):
            if _loosely(entry.name) == _loosely(kind):
                return entry
    return None


def kinds() -> list[str]:
    return sorted(entry.name for entry in _entry_points().values())


@cache
def find(kind: str) -> Component[Any] | None:
    """Imports only the kind asked for, unless it goes by one of Planton's names."""
    if entry := _own_entry_point(kind) or _entry_points().get(_loosely(kind)):
        component: Component[Any] = entry.load()
        return component
    for entry in _entry_points().values():
        with contextlib.suppress(ImportError):  # someone's broken plug-in must not stop our kinds
            candidate: Component[Any] = entry.load()
            if _loosely(kind) in map(_loosely, candidate.planton.kinds):
                return candidate
    return None


def suggestion(kind: str) -> str:
    close = nearest(kind, kinds()) or nearest(f"Kubernetes{kind}", kinds())
    return f"Did you mean {close}?" if close else f"The kinds are {', '.join(kinds())}"


def get(kind: str) -> Component[Any]:
    if component := find(kind):
        return component
    raise MoorageError(f"unknown kind {kind!r}. {suggestion(kind)}")
