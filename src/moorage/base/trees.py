"""Merge patches in which lists of named items merge by name, and what one tree has over another."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from moorage.base.objects import Json, dig

Steps = tuple[str, ...]
"""Keys of mappings, and names of list items."""
Place = tuple[str | int, ...]
"""Keys of mappings, and indexes of list items."""


def by_name(items: Any) -> dict[str, Any] | None:
    """A list's items, if each has a name of its own, as containers and volumes do."""
    if not isinstance(items, list) or not all(isinstance(item, Mapping) for item in items):
        return None
    found: dict[str, Any] = {}
    for item in (item for item in items if isinstance(item.get("name"), str)):
        found[_key(item, found)] = item
    return found if items and len(found) == len(items) else None


def _key(item: Mapping[str, Any], earlier: Mapping[str, Any]) -> str:
    """A volume may be mounted in several folders. Each after the first is an item of its own."""
    name, folder = item["name"], item.get("mountPath")
    first = dig(earlier, name, "mountPath")
    return f"{name} at {folder}" if first and folder and first != folder else str(name)


def as_items(changes: Mapping[str, Any], items: Mapping[str, Any]) -> list[Json]:
    """Changes to a result of `by_name` as a list again, each with what picks out its item."""

    def identity(key: str) -> Json:
        fields = ("name",) if key == items[key]["name"] else ("name", "mountPath")
        return {field: items[key][field] for field in fields}

    return [identity(key) | change for key, change in changes.items()]


def patched(base: Any, patch: Any, *, keep_nulls: bool = False) -> Any:
    """null removes. With `keep_nulls`, one that finds nothing stays, for a chart's default."""
    if isinstance(patch, Mapping):
        result = dict(base) if isinstance(base, Mapping) else {}
        for key, value in patch.items():
            if value is not None:
                result[key] = patched(result.get(key), value, keep_nulls=keep_nulls)
            elif result.pop(key, None) is None and keep_nulls:
                result[key] = None
        return result
    if items := by_name(patch):
        old = by_name(base) or {}
        keyed = {_key(one, old) if one["name"] in old else key: one for key, one in items.items()}
        return list(patched(old, keyed).values())
    return patch


def missing(part: Any, whole: Any, above: Steps = ()) -> Iterator[Steps]:
    """Where `whole` lacks or changes what `part` says. It may add to it, to a list too."""
    if items := by_name(part):
        part, whole = items, by_name(whole)
    if isinstance(part, Mapping) and part:
        for key, value in part.items():
            other = whole.get(key) if isinstance(whole, Mapping) else None
            yield from missing(value, other, (*above, key))
    elif isinstance(part, list) and isinstance(whole, list):
        if any(item not in whole for item in part):
            yield above
    elif part != whole and not (part == {} and isinstance(whole, Mapping)):
        yield above


def patch_to(base: Json, wanted: Json, *, by_names: bool = True) -> Json:
    """The least patch that gives `base` all that `wanted` says. It removes no key.

    Without `by_names` it is for Helm's merge, in which a list replaces a list.
    """
    patch: Json = {}
    for key, value in wanted.items():
        old = base.get(key)
        old_items, items = by_name(old), by_name(value)
        if isinstance(value, Mapping) and isinstance(old, Mapping):
            if inner := patch_to(dict(old), dict(value), by_names=by_names):
                patch[key] = inner
        elif by_names and old_items and items:
            if inner := patch_to(old_items, items):
                patch[key] = as_items(inner, items)
        elif value != old:
            patch[key] = value
    return patch


def without(tree: Json, steps: Steps) -> Json:
    """A copy that lacks the key at the end of these keys, if it was there."""
    key, rest = steps[0], steps[1:]
    if not rest:
        return {other: value for other, value in tree.items() if other != key}
    return tree | {key: without(tree[key], rest)} if isinstance(tree.get(key), dict) else tree


def pruned(tree: Json, steps: Steps) -> Json:
    """As `without`, and without the blocks that this leaves empty."""
    if (rest := without(tree, steps)) == tree:
        return tree
    return pruned(rest, steps[:-1]) if steps[1:] and not dig(rest, *steps[:-1]) else rest


def nested(steps: Sequence[Any], value: Any) -> Json:
    """A mapping that has only this value, at the end of these keys."""
    return {steps[0]: nested(steps[1:], value) if steps[1:] else value}


def differences(one: Any, other: Any, above: Place = ()) -> Iterator[Place]:
    """Each place where two trees differ. A null is the same as no entry."""
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from differences(one.get(key), other.get(key), (*above, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, (item, counterpart) in enumerate(zip(one, other, strict=True)):
            yield from differences(item, counterpart, (*above, index))
    elif one != other:
        yield above


def walk(tree: Any, above: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield above, tree
    if isinstance(tree, dict | list):
        for step, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from walk(value, (*above, step))
