"""What a tool that runs no Python can tell from one object: Flux, Argo CD and the API server.

Only exports read these, so a component imports them when `Blueprint.object_rules` is called.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from moorage.base.objects import Json, Query
from moorage.blueprint.rules import HazardType


@dataclass(frozen=True)
class Field:
    """A place in the object or, inside `Some`, in the list item that is being looked at."""

    steps: tuple[str | int, ...]
    of_item: bool = False


def at(*steps: str | int) -> Field:
    return Field(steps)


def item(*steps: str | int) -> Field:
    return Field(steps, of_item=True)


@dataclass(frozen=True)
class Is:
    """The field has this text, or the value of that field. An absent field is None."""

    field: Field
    value: str | Field | None


@dataclass(frozen=True)
class Not:
    test: Test


@dataclass(frozen=True)
class AllOf:
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class AnyOf:
    tests: tuple[Test, ...]


@dataclass(frozen=True)
class Some:
    """An item of this list passes the test."""

    items: Field
    test: Test


Test = Is | Not | AllOf | AnyOf | Some


def all_of(*tests: Test) -> Test:
    return AllOf(tests)


def any_of(*tests: Test) -> Test:
    return AnyOf(tests)


def one_of(field: Field, *values: str | Field | None) -> Test:
    return AnyOf(tuple(Is(field, value) for value in values))


GENERATION = at("metadata", "generation")
CONDITIONS = at("status", "conditions")


def reports(kind: str, status: str = "True", conditions: Field = CONDITIONS) -> Test:
    """A status condition says so, and not of an earlier spec."""
    is_current = one_of(item("observedGeneration"), None, GENERATION)
    return Some(conditions, all_of(Is(item("type"), kind), Is(item("status"), status), is_current))


@dataclass(frozen=True, kw_only=True)
class Readiness:
    """As much of a kind's health rule as the object itself shows. `failed` is asked first.

    Under Flux, a test that reads `status` waits until there is one. Argo CD has one rule for all
    objects of a kind, so the tests must also suit those that moorage did not make.
    """

    api_version: str
    kind: str
    ready: Test
    failed: Test | None = None
    is_well_known: bool = False
    """Argo CD's own rule for the kind will do, and is left in place."""


@dataclass(frozen=True, kw_only=True)
class Guard:
    """A value of an object that the cluster itself can keep from changing."""

    hazards: tuple[HazardType, ...]
    """The first names the refusal. `--allow` of any of them permits the new value."""
    objects: Query
    value: str
    """CEL: the value in the object `self`, as text with no space or comma."""
    value_of: Callable[[Json], str]
    """The same in Python. An object for which it is empty is not guarded."""
    is_harmless: str = ""
    """CEL on `oldObject` and `object`, in place of "the value stays the same"."""


ObjectRule = Readiness | Guard
