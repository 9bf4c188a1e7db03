"""Compares objects field by field."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from typing import Any

from moorage.base import trees
from moorage.base.credentials import HIDDEN, holds_one, is_identifier, shown
from moorage.base.objects import Json, dig
from moorage.base.trees import Place, Sides, by_name
from moorage.base.units import quantity
from moorage.engines.kube.plan import crds
from moorage.manifest.tree import format_path
from moorage.results import FieldChange

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")
_QUANTITIES = ("requests", "limits", "hard", "capacity")


def is_secret(obj: Json) -> bool:
    return (obj["apiVersion"], obj["kind"]) == ("v1", "Secret")


def _comparable(obj: Json) -> Json:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    annotations = dict(metadata.get("annotations") or {})
    annotations.pop("kubectl.kubernetes.io/last-applied-configuration", None)  # may hold secrets
    plain = {key: value for key, value in obj.items() if key not in ("status", "stringData")}
    if is_secret(obj):
        typed = obj.get("stringData") or {}
        encoded = {
            key: base64.b64encode(str(text).encode()).decode() for key, text in typed.items()
        }
        plain["data"] = (obj.get("data") or {}) | encoded
    return plain | {"metadata": metadata | {"annotations": annotations}}


def differences(before: Json, after: Json) -> tuple[FieldChange, ...]:
    """Between two whole objects. A Secret shows which keys change, but no value."""
    return _shown(_comparable(before), _comparable(after))


def unmet(live: Json, desired: Json) -> tuple[FieldChange, ...]:
    """The desired fields that the live object lacks. Blind to fields that should go."""
    wanted, actual = _comparable(desired), _comparable(live)
    return _shown(actual, _overlaid(actual, wanted))


def _shown(before: Json, after: Json) -> tuple[FieldChange, ...]:
    changes = list(_walk(before, after, ()))
    if before["kind"] == "CustomResourceDefinition":
        return crds.summed_up(before, after, changes)
    return tuple(
        _hidden(change)
        if is_secret(before) and change.path.startswith("data")
        else FieldChange(
            change.path, shown(change.before, change.path), shown(change.after, change.path)
        )
        for change in changes
    )


def _hidden(change: FieldChange) -> FieldChange:
    before = None if change.before is None else "(hidden)"
    return FieldChange(change.path, before, None if change.after is None else "(hidden, new)")


def _overlaid(live: Any, desired: Any, in_quantities: bool = False) -> Any:
    """What the server would roughly make of it: its defaults stay, and it drops zero values."""
    if desired is None or live == desired or (live is None and not desired):
        return live
    if isinstance(desired, dict):
        base = live if isinstance(live, dict) else {}
        merged = base | {
            key: _overlaid(base.get(key), value, in_quantities or key in _QUANTITIES)
            for key, value in desired.items()
        }
        return {key: value for key, value in merged.items() if value is not None}
    if isinstance(desired, list) and isinstance(live, list) and len(desired) == len(live):
        return [_overlaid(old, new) for old, new in zip(live, desired, strict=True)]
    return live if in_quantities and _same_quantity(live, desired) else desired


def _same_quantity(one: object, other: object) -> bool:
    try:
        return quantity(one) == quantity(other)
    except ValueError:
        return False


class _Text(str):
    """A step that a path shows as it is, such as `[NAME]` for an item of a list."""


def _walk(before: Any, after: Any, above: Place) -> Iterator[FieldChange]:
    for place, (old, new) in trees.differences(before, after, _paired, above).items():
        # A new `{}` can mean something, as in `emptyDir: {}`, except in metadata.
        nothing: tuple[Any, ...] = (
            (None, [], {}) if place[0] in ("metadata", "data") else (None, [])
        )
        if old not in nothing or new not in nothing:
            yield FieldChange("".join(map(_step, place)).removeprefix("."), old, new)


def _step(step: str | int) -> str:
    return step if isinstance(step, _Text) else format_path(["_", step])[1:]


def _paired(before: Any, after: Any, above: Place) -> Sides | None:
    if above and isinstance(above[-1], _Text) and None in (before, after):
        return None  # an item that comes or goes is shown whole
    if (before or after) and all(isinstance(side, dict | None) for side in (before, after)):
        return before or {}, after or {}
    if not (isinstance(before, list) and isinstance(after, list)) or " (order)" in above:
        return None
    old, new = (by_name(items) if items else {} for items in (before, after))
    if old is None or new is None:
        is_whole = any(map(_needs_its_neighbours, (before, after)))
        return None if is_whole else trees.alike(before, after, above)
    if old == new:
        return {_Text(" (order)"): list(old)}, {_Text(" (order)"): list(new)}
    return {_Text(f"[{k}]"): v for k, v in old.items()}, {
        _Text(f"[{k}]"): v for k, v in new.items()
    }


def _needs_its_neighbours(items: list[Any]) -> bool:
    """Without its option or its variable's name, nothing shows that a value is a credential."""
    is_flat = all(isinstance(item, str) or dig(item, "name") for item in items)
    return is_flat and holds_one(items)


def other_managers(live: Json, manager: str) -> list[str]:
    """Who else has written the object, its metadata and status aside."""
    return [
        entry["manager"]
        for entry in dig(live, "metadata", "managedFields", default=[])
        if entry["manager"] != manager
        and entry.get("subresource") != "status"
        and set(entry.get("fieldsV1", ())) - {"f:metadata", "f:status"}
    ]


def changed_values(before: Json, after: Json, *, are_ours: bool) -> list[FieldChange]:
    """Between two sets of chart values. Those that someone else gave Helm may hold any secret."""

    def side(value: Any, path: str, is_safe: bool) -> Any:
        return shown(value, path) if is_safe or value is None or is_identifier(value) else HIDDEN

    return [
        FieldChange(one.path, side(one.before, one.path, are_ours), side(one.after, one.path, True))
        for one in _walk(before, after, ("values",))
    ]


def _entries_by_hand(live: Json) -> list[Json]:
    entries = dig(live, "metadata", "managedFields", default=[])
    return [
        entry
        for entry in entries
        if entry["manager"].startswith("kubectl") and not entry.get("subresource")
    ]


def added_by_hand(live: Json, desired: Json) -> list[str]:
    """The fields that kubectl has written and we do not set."""
    owned = (entry.get("fieldsV1", {}) | {"f:metadata": {}} for entry in _entries_by_hand(live))
    return sorted({path for fields in owned for path in _not_in(fields, _comparable(desired), "")})


def _not_in(fields: Json, desired: Any, path: str) -> Iterator[str]:
    for key, inner in fields.items():
        mark, _, name = key.partition(":")
        if mark == "f":
            child, step = dig(desired, name), f"{path}.{name}".lstrip(".")
        elif mark == "k" and isinstance(desired, list):
            keys = json.loads(name)
            child = next(
                (item for item in desired if all(item.get(k, v) == v for k, v in keys.items())),
                None,
            )
            step = f"{path}[{','.join(map(str, keys.values()))}]"
        else:
            continue
        yield from [step] if child is None else _not_in(inner, child, step)
