"""Compares ARM resources field by field.

Azure's own what-if is not used: for a stack it stores a result, and `plan` writes nothing.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from moorage.base.objects import Json, dig, digest
from moorage.base.trees import differing, leaves
from moorage.blueprint.azure import is_expression, same
from moorage.results import FieldChange

_ADDRESS = ("type", "apiVersion", "name", "scope", "dependsOn", "etag")
_ITEM_KEYS = ("name", "category", "server", "identity", "triggerParameter", "volumeName")
_FREE_MAPS = re.compile(r"^tags\.|\.metadata\.")
_LONGEST_SHOWN = 300


def address(body: Json) -> tuple[str, ...]:
    return tuple(body.get(key, "").lower() for key in ("type", "scope", "name"))


def declared(template: Json | None) -> Iterator[Json]:
    """A template's resources, with those of nested deployments in place of these."""
    for body in dig(template, "resources", default=[]):
        inner = dig(body, "properties", "template")
        is_nested = same(body["type"], "Microsoft.Resources/deployments")
        yield from declared(inner) if is_nested else [body]


def _item_key(item: Any) -> str | None:
    found = (dig(item, key) for key in _ITEM_KEYS)
    key = next((one for one in found if isinstance(one, str)), None)
    return key.lower() if key and key.startswith("/") else key


def _inside(node: Any) -> Json | None:
    """Each step as a path shows it."""
    if isinstance(node, list) and all(isinstance(item, dict) for item in node):
        return {f"[{_item_key(item) or index}]": item for index, item in enumerate(node)}
    return {f".{key}": value for key, value in node.items()} if isinstance(node, dict) else None


def _evaluated(value: Any) -> Any:
    fraction = isinstance(value, str) and re.fullmatch(r"\[json\('([\d.]+)'\)\]", value)
    return json.loads(fraction[1]) if fraction else value


def _flat(body: Json) -> Json:
    found = leaves({key: value for key, value in body.items() if key not in _ADDRESS}, _inside)
    return {
        "".join(steps)[1:]: _evaluated(leaf) for steps, leaf in found.items() if leaf is not None
    }


def _shown(value: Any) -> Any:
    """An encoded program is summed up, since its lines mean nothing to a reader."""
    if isinstance(value, str) and len(value) > _LONGEST_SHOWN and " " not in value:
        return f"({len(value)} characters, {digest(value)[:8]})"
    return value


def _change(path: str, before: Any, after: Any) -> FieldChange:
    return FieldChange(path, _shown(before), _shown(after))


def edits(before: Json, after: Json) -> list[FieldChange]:
    """Between two declarations of one resource."""
    old, new = _flat(before), _flat(after)
    return [_change(path, old.get(path), new.get(path)) for path in differing(old, new)]


def _meets(path: str, actual: Any, wanted: Any) -> bool:
    if isinstance(wanted, list) and isinstance(actual, list):
        pairs = zip(actual, wanted, strict=False)
        return len(actual) == len(wanted) and all(_meets(path, *pair) for pair in pairs)
    if not isinstance(wanted, str):
        return bool(actual == wanted)
    if is_expression(wanted):
        return True  # only Azure knows its value
    if wanted.startswith("[[") and wanted.endswith("]"):
        wanted = wanted[1:]
    if path.endswith(".value") or _FREE_MAPS.search(path):
        return bool((actual or "") == wanted)
    return same(str(actual), wanted)


def drift(live: Json, body: Json) -> list[FieldChange]:
    """Where a live resource departs from its declaration.

    Azure adds defaults and leaves some properties out of its replies, so a plain field that is on
    one side only is no drift. A named list item is, and so is a missing tag or scaler setting.
    """
    actual, wanted = _flat(live), _flat(body)
    found = []
    for path, value in wanted.items():
        must_be_there = path.endswith(("].name", "].identity")) or _FREE_MAPS.search(path)
        if (path in actual or must_be_there) and not _meets(path, actual.get(path), value):
            found.append(_change(path, actual.get(path), value))
    lists = {path.rpartition("[")[0] for path in wanted if path.endswith("].name")}
    for path, value in actual.items():
        if path.endswith("].name") and path not in wanted and path.rpartition("[")[0] in lists:
            found.append(_change(path, value, None))
    return found
