"""Finds the user's values that a chart ignores, by rendering with and without each."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, dig, merge
from moorage.base.trees import Steps, in_mappings, leaves, nested, walk, without
from moorage.blueprint import HelmRelease
from moorage.charts.rendering import Capabilities, Renderer
from moorage.errors import MoorageError
from moorage.manifest.tree import format_path


def detector(
    renderer: Renderer, release: HelmRelease, values: Json, capabilities: Capabilities
) -> Callable[[Json], bool]:
    """A function that says whether other values would render anything else than these."""
    baseline = renderer.text(release, values, capabilities).splitlines()
    # A line that a made-up key changes is random, or a checksum of all values. It proves nothing.
    try:
        again = renderer.text(release, values | {"moorageProbe": True}, capabilities).splitlines()
    except MoorageError:
        return lambda changed: True  # the chart's schema refuses unknown keys by itself
    noise = {i for i, (a, b) in enumerate(zip(baseline, again, strict=False)) if a != b}

    def alters(changed: Json) -> bool:
        try:
            lines = renderer.text(release, changed, capabilities).splitlines()
        except MoorageError:
            return True
        pairs = enumerate(zip(baseline, lines, strict=False))
        return len(lines) != len(baseline) or any(a != b and i not in noise for i, (a, b) in pairs)

    return alters


def dead_values(
    renderer: Renderer, release: HelmRelease, values: Json, capabilities: Capabilities
) -> list[Notice]:
    """A key is dead if neither dropping it nor changing its value alters what is rendered."""
    given = {
        keys: field
        for field, tree in release.users_values.items()
        for keys in leaves(tree)
        if keys[-1] in dig(values, *keys[:-1], default=())  # a patch may have removed it
    }
    if not given:
        return []
    alters = detector(renderer, release, values, capabilities)

    def is_dead(keys: Steps) -> bool:
        other = nested(keys, _different_value(dig(values, *keys)))  # it may equal the default
        return not (alters(without(values, keys)) or alters(merge(values, other)))

    with ThreadPoolExecutor(4) as pool:
        dead = list(itertools.compress(given, pool.map(is_dead, given)))
    defaults = renderer.store.get(release.chart).default_values() if dead else {}
    known = [keys for keys, _ in walk(defaults, in_mappings) if keys]
    return [_notice(release, given[keys], keys, known) for keys in dead]


def _different_value(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 2
    return [*value, {"name": "probe"}] if isinstance(value, list) else f"{value or ''}-probe"


def _notice(release: HelmRelease, under: str, keys: Steps, known: list[Steps]) -> Notice:
    field = f"{under}.{format_path(keys)}".replace(".[", "[")
    if keys in known:
        return warning(field, f"changes nothing in chart {release.chart} with these settings")
    meant = _likely_key(keys, known)
    fix = f"Did you mean {format_path(meant)}?" if meant else ""
    return warning(field, f"is ignored by chart {release.chart}", fix)


def _likely_key(keys: Steps, known: list[Steps]) -> Steps | None:
    """A near spelling at the first step that the chart lacks, or the same key elsewhere."""
    depth = next(n for n in range(len(keys)) if keys[: n + 1] not in known)
    wrong, rest = keys[depth], keys[depth + 1 :]
    siblings = {path[-1].lower(): path for path in known if path[:-1] == keys[:depth]}
    if close := difflib.get_close_matches(wrong.lower(), siblings, n=1, cutoff=0.75):
        return siblings[close[0]] + rest
    for start in range(depth, len(keys)):
        if same_name := [path for path in known if path[-1] == keys[start]]:
            best = max(same_name, key=lambda path: (len(set(path) & set(keys)), -len(path)))
            return best + keys[start + 1 :]
    return None
