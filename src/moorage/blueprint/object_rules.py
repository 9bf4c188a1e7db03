"""What a tool that runs no Python can tell from one object: Flux, Argo CD and the API server.

A `Test` is data, so that `holds` can answer it here, and an export can write it as CEL or Lua.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from moorage.base.objects import Json, Query, dig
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


def holds(test: Test, obj: Json, listed: object = None) -> bool:
    """`listed` is the item that `Some` is looking at."""

    def read(value: str | Field | None) -> Any:
        if isinstance(value, Field):
            return dig(listed if value.of_item else obj, *value.steps)
        return value

    match test:
        case Is(field, value):
            return bool(read(field) == read(value))
        case Not(inner):
            return not holds(inner, obj, listed)
        case Some(items, inner):
            return any(holds(inner, obj, one) for one in read(items) or ())
        case AllOf(tests):
            return all(holds(one, obj, listed) for one in tests)
        case AnyOf(tests):
            return any(holds(one, obj, listed) for one in tests)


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
