"""Finds the values of a running release whose effect other values would undo.

The same setting can be spelt in many ways, so effects are compared and not keys. A value's effect
is what the chart renders differently without it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from moorage.base.objects import Json, dig
from moorage.base.trees import Steps, by_name, differing, in_mappings, leaves, without
from moorage.blueprint import HelmRelease, LiveRelease
from moorage.charts.rendering import Capabilities, Renderer
from moorage.errors import MoorageError

Leaves = dict[Steps, Any]


def dropped_values(
    renderer: Renderer,
    release: HelmRelease,
    live: LiveRelease,
    values: Json,
    capabilities: Capabilities,
    *,
    beside: Sequence[Json] = (),
    changed_too: bool = False,
) -> list[Steps]:
    """Those whose effect would vanish, or go back to the chart's default.

    One that gets a third value was changed on purpose, and counts only with `changed_too`.
    `beside` has the installation's other objects, to which one of the chart's may move.
    """
    old_release = replace(
        release, chart=replace(release.chart, version=live.version), overrides={}, patches={}
    )
    old_values = {key: values[key] for key in release.looked_up if key in values} | live.values

    def old(changed: Json) -> Leaves:
        return _leaves_of(renderer.objects(old_release, changed, capabilities))

    before, after = old(old_values), _leaves_of(renderer.objects(release, values, capabilities))
    taken_over = {(obj["kind"], obj["metadata"]["name"]) for obj in beside}
    after |= {path: value for path, value in before.items() if path[:2] in taken_over}
    noise = set(differing(before, old(old_values | {"moorageProbe": True})))
    # A variable that now comes from a Secret is still there.
    moved = {(*path[: path.index("valueFrom")], "value") for path in after if "valueFrom" in path}
    changing = set(differing(before, after)) - noise - moved

    def effect_of(steps: Steps) -> dict[Steps, bool] | None:
        """Each leaf that it decides, with whether that is lost. None if the chart needs it."""
        try:
            lacking = old(without(old_values, steps))
        except MoorageError:
            return None
        renamed = {path[:2] for path in lacking} - {path[:2] for path in before}
        if renamed and dig(values, *steps) == dig(old_values, *steps):
            return {}  # all of such an object would count as its effect

        def is_lost(path: Steps) -> bool:
            is_undone = path in before and (changed_too or path not in after)
            return path in changing and (is_undone or after.get(path) == lacking.get(path))

        return {path: is_lost(path) for path in differing(before, lacking) if path not in noise}

    def beneath(above: Steps) -> Iterator[Steps]:
        """A block is named itself if all of it is lost, and the other values have none of it."""
        children = [(*above, key) for key in dig(live.values, *above)]
        with ThreadPoolExecutor(2) as pool:
            effects = list(pool.map(effect_of, children))
        for steps, effect in zip(children, effects, strict=True):
            lost = list(effect.values()) if effect else []
            if not isinstance(dig(live.values, *steps), dict):
                yield from [steps] if any(lost) else []
            elif lost and all(lost) and dig(values, *steps) is None:
                yield steps
            elif effect is None or any(lost):
                yield from beneath(steps)

    return list(beneath(())) if changing else []


def _leaves_of(objects: list[Json]) -> Leaves:
    """Without Secrets, since moorage keeps credentials in its own, and without checksums."""
    found: Leaves = {}
    for obj in (one for one in objects if one["kind"] != "Secret"):
        for steps, leaf in leaves(obj, _inside).items():
            path = (obj["kind"], obj["metadata"]["name"], *steps)
            is_file = isinstance(leaf, str) and "\n" in leaf.strip()
            found.update(_lines(leaf, path) if is_file else [(path, leaf)])
    return {path: leaf for path, leaf in found.items() if not path[-1].startswith("checksum/")}


def _inside(node: Any) -> Mapping[str, Any] | None:
    """A list without names counts as a set."""
    if isinstance(node, list):
        return by_name(node) or {json.dumps(item, sort_keys=True): True for item in node}
    return in_mappings(node)


def _lines(text: str, above: Steps) -> Iterator[tuple[Steps, Any]]:
    """A config file by its indentation, since it may be a template that no parser reads yet."""
    parents: list[tuple[int, str]] = []
    for line in filter(str.strip, text.splitlines()):
        indent = len(line) - len(line.lstrip())
        key, value = line.strip(), "present"
        if entry := re.fullmatch(r"""["']?([-\w./]+)["']?: +["']?(.*?)["']?""", key):
            key, value = entry.groups()
        parents = [
            *(parent for parent in parents if parent[0] < indent),
            (indent, key.strip("\"':")),
        ]
        yield (*above, *(name for _, name in parents)), value
