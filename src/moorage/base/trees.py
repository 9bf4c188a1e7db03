"""Trees of mappings and lists: walking, rewriting, comparing and patching them.

In a patch, lists of named items merge by name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from moorage.base.objects import Json, dig

Key = TypeVar("Key")
Steps = tuple[str, ...]
"""Keys of mappings, and names of list items."""
Place = tuple[str | int, ...]
"""Keys of mappings, and indexes of list items."""
Inside = Callable[[Any], Mapping[Any, Any] | None]
"""The children of a node, each by its step. None says that the node is a leaf."""
MISREADINGS = (AttributeError, LookupError, TypeError, ValueError)
"""What code raises on a tree of another shape than it expects."""


def in_mappings(node: Any) -> Mapping[str, Any] | None:
    return node if isinstance(node, dict) else None


def in_lists_too(node: Any) -> Mapping[Any, Any] | None:
    return dict(enumerate(node)) if isinstance(node, list) else in_mappings(node)


def walk(
    tree: Any, inside: Inside = in_lists_too, above: tuple[Any, ...] = ()
) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each node with the steps to it, before its children."""
    yield above, tree
    for step, child in (inside(tree) or {}).items():
        yield from walk(child, inside, (*above, step))


def leaves(tree: Any, inside: Inside = in_mappings) -> dict[tuple[Any, ...], Any]:
    return {steps: node for steps, node in walk(tree, inside) if inside(node) is None}


def rewritten(tree: Any, change: Callable[[Any, Place], Any], above: Place = ()) -> Any:
    """A copy in which `change` has replaced each node, before its children."""
    tree = change(tree, above)
    if (children := in_lists_too(tree)) is None:
        return tree
    changed = {step: rewritten(one, change, (*above, step)) for step, one in children.items()}
    return list(changed.values()) if isinstance(tree, list) else changed


def needed(
    tree: Any,
    matters: Callable[[Any], bool],
    inside: Inside = in_mappings,
    stays: Callable[[Place], bool] = lambda place: False,
    above: Place = (),
) -> Any:
    """The least of a tree. Each entry is taken out, and goes back if `matters(the rest)`."""
    gone = 0
    for step in list(inside(dig(tree, *above)) or ()):
        place = (*above, step - gone if isinstance(step, int) else step)
        if stays(place) or matters(without(tree, place)):
            tree = needed(tree, matters, inside, stays, place)
        else:
            tree, gone = without(tree, place), gone + 1
    return tree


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


def without(tree: Json, place: Place) -> Json:
    """A copy that lacks the entry at the end of these steps, if it was there."""
    children, step = dict(in_lists_too(tree) or {}), place[0]
    if step not in children:
        return tree
    if place[1:]:
        children[step] = without(children[step], place[1:])
    else:
        del children[step]
    return cast(Json, list(children.values()) if isinstance(tree, list) else children)


def pruned(tree: Json, steps: Steps) -> Json:
    """As `without`, and without the blocks that this leaves empty."""
    if (rest := without(tree, steps)) == tree:
        return tree
    return pruned(rest, steps[:-1]) if steps[1:] and not dig(rest, *steps[:-1]) else rest


def nested(steps: Sequence[Any], value: Any) -> Json:
    """A mapping that has only this value, at the end of these keys."""
    return {steps[0]: nested(steps[1:], value) if steps[1:] else value}


Sides = tuple[Mapping[Any, Any], Mapping[Any, Any]]


def differing(one: Mapping[Key, Any], other: Mapping[Key, Any]) -> list[Key]:
    """The keys at which they differ. A null is the same as no entry."""
    return [key for key in {**one, **other} if one.get(key) != other.get(key)]


def alike(one: Any, other: Any, above: Place) -> Sides | None:
    """The children of two mappings, or of two lists of one length."""
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return dict(enumerate(one)), dict(enumerate(other))
    return (one, other) if isinstance(one, dict) and isinstance(other, dict) else None


def differences(
    one: Any,
    other: Any,
    paired: Callable[[Any, Any, Place], Sides | None] = alike,
    above: Place = (),
) -> dict[Place, tuple[Any, Any]]:
    """What each has, by the places where they differ. `paired` gives the children to compare."""
    if (sides := paired(one, other, above)) is None:
        return {above: (one, other)} if one != other else {}
    found: dict[Place, tuple[Any, Any]] = {}
    for step in differing(*sides):
        found |= differences(sides[0].get(step), sides[1].get(step), paired, (*above, step))
    return found
