"""What runs and the typed fields do not say, as `helmValues` and `patches`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, Ref, compact, dig, merge
from moorage.base.trees import (
    Place,
    Steps,
    as_items,
    by_name,
    in_lists_too,
    in_mappings,
    leaves,
    missing,
    needed,
    nested,
    patch_to,
    patched,
    pruned,
    rewritten,
    without,
)
from moorage.blueprint import Blueprint, HelmRelease, KubeObject
from moorage.blueprint.masking import without_tokens
from moorage.charts.dead_values import detector
from moorage.charts.rendering import Capabilities, Renderer
from moorage.components.shared.importing import Importer, Release, Running
from moorage.importing import exactness, secrets
from moorage.manifest.tree import format_path, parse_path

_OUR_KEYS = ("moorage.dev/", "applyset.kubernetes.io/", "kubectl.kubernetes.io/last-applied")


@dataclass
class Remainder:
    fields: Json = field(default_factory=dict)
    """For the manifest's spec."""
    notices: list[Notice] = field(default_factory=list)
    wanted: dict[str, Json] = field(default_factory=dict)
    """By release, the values that run, where the typed fields alone give others."""

    def patch(self, ref: Ref, *changes: Json) -> None:
        target = {"kind": ref.kind, "name": ref.name}
        for change in filter(None, changes):
            self.fields.setdefault("patches", []).append({"target": target, "merge": change})


def without_our_keys(tree: Any) -> Any:
    """Without the labels and annotations that moorage and kubectl keep for themselves."""

    def theirs(node: Any, place: Place) -> Any:
        if not isinstance(node, dict):
            return node
        return {key: value for key, value in node.items() if not key.startswith(_OUR_KEYS)}

    return rewritten(tree, theirs)


def overlap(one: str, other: str) -> bool:
    """Whether one path is, or lies within, the other."""
    pairs = zip(parse_path(one), parse_path(other), strict=False)
    return bool(one and other) and all(a == b for a, b in pairs)


def of(
    blueprint: Blueprint,
    importer: Importer,
    running: Running,
    settled: Sequence[str],
    renderer: Renderer,
    capabilities: Capabilities,
) -> Remainder:
    rest = Remainder()
    ours = {release.name: release for release in blueprint.releases()}
    for live in running.releases:
        if release := ours.get(live.name):
            _add_release(rest, importer, release, live, settled, renderer, capabilities)
        else:
            rest.notices.append(note("", f"the release {live.name} stays as it is, with Helm"))
    objects = {Ref.of(obj): obj for obj in running.objects}
    for item in blueprint.resources():
        if isinstance(item, KubeObject) and item.ref in objects:
            prefix = f"{item.ref.kind}:"
            own = [
                parse_path(one.removeprefix(prefix)) for one in settled if one.startswith(prefix)
            ]
            rest.patch(item.ref, *object_patches(without_tokens(item.body), objects[item.ref], own))
    return rest


def object_patches(ours: Json, live: Json, settled: Sequence[Any]) -> list[Json]:
    """They make our spec the live one exactly, since an addition might restart its pods."""
    for steps in settled:
        live = _taken_from(ours, live, steps)
    removals = compact({"spec": _removals(ours.get("spec"), live.get("spec"))})
    return _fewest(removals, patch_to(patched(ours, removals), live))


def _fewest(removals: Json, additions: Json) -> list[Json]:
    """One patch, unless something must be removed before it is written anew."""
    together = patched(removals, additions, keep_nulls=True)
    return [removals, additions] if any(missing(removals, together)) else [together]


def _taken_from(ours: Any, live: Any, steps: Sequence[Any]) -> Any:
    """`live`, with what `ours` has at this path. None stands for nothing."""
    if not steps:
        return ours
    if by_name(live) or (live is None and by_name(ours)):
        return list((_taken_from(by_name(ours), by_name(live), steps) or {}).values()) or None
    inner = _taken_from(dig(ours, steps[0]), dig(live, steps[0]), steps[1:])
    if inner is not None:
        return {**(live or {}), steps[0]: inner}
    return without(live, (steps[0],)) if isinstance(live, dict) else live


def _removals(ours: Any, live: Any, *, marks_too: bool = False) -> Any:
    """A patch that takes away what we would add. None takes a list whose items differ.

    moorage's own labels and annotations go only with `marks_too`.
    """
    own, wanted = by_name(ours), by_name(live)
    if own and wanted:
        if list(own | wanted) != list(wanted):
            return None
        if any(one.get("mountPath") != wanted[key].get("mountPath") for key, one in own.items()):
            return None  # a patch would add a mount, not move it
        return as_items(_removals(own, wanted, marks_too=marks_too), own)
    if not (isinstance(ours, dict) and isinstance(live, dict)):
        return {}

    def keeps_marks(value: Any) -> bool:
        return not marks_too and isinstance(value, dict) and value != without_our_keys(value)

    found = {
        key: _removals(value, live.get(key, {}), marks_too=marks_too)
        if key in live or keeps_marks(value)
        else None
        for key, value in ours.items()
        if marks_too or not key.startswith(_OUR_KEYS)
    }
    return {key: value for key, value in found.items() if value not in ({}, [])}


def _add_release(
    rest: Remainder,
    importer: Importer,
    release: HelmRelease,
    live: Release,
    settled: Sequence[str],
    renderer: Renderer,
    capabilities: Capabilities,
) -> None:
    """The least that makes the chart render what it renders now."""
    ours = without_tokens(release.merged_values)
    if importer.exact and live.is_ours:
        ours = without_our_keys(ours)  # as was done to the live ones
    defaults, wanted = renderer.store.get(release.chart).default_values(), live.values
    looked_up = [key for key in release.looked_up if not wanted.get(key)]
    for path in (*looked_up, *(one for one in settled if ":" not in one.partition(".")[0])):
        wanted = _taken_from(merge(defaults, ours), wanted, parse_path(path))
    removals = _removals(ours, wanted, marks_too=importer.exact)
    plain = patch_to(merge(defaults, patched(ours, removals)), wanted, by_names=False)
    if not (removals or plain):
        return
    lists: Json = {}
    for steps in _shared_lists(ours, plain):
        lists, plain = merge(lists, nested(steps, dig(plain, *steps))), pruned(plain, steps)
    items = patch_to(patched(ours, removals), lists)

    def tried(removals: Json, plain: Json, items: Json) -> Json:
        values = patched(merge(patched(ours, removals), plain), items, keep_nulls=True)
        return merge(values, importer.trial_values)

    compare = exactness.detector if importer.exact else detector
    alters = compare(renderer, release, tried(removals, plain, items), capabilities)
    removals = _least_patch(removals, lambda trial: alters(tried(trial, plain, items)))
    items = _least_patch(items, lambda trial: alters(tried(removals, plain, trial)))
    least = needed(plain, lambda trial: alters(tried(removals, trial, items)))
    if idle := [steps for steps in missing(plain, least) if dig(live.given, *steps)]:
        names = ", ".join(dict.fromkeys(map(format_path, idle)))
        cause = "need no helmValues, since a field covers them or the chart ignores them"
        rest.notices.append(note("", f"these values {cause}: {names}"))
    if least:
        under = parse_path(release.overrides_field)[1:]
        rest.fields = merge(rest.fields, nested(under, least))
    rest.patch(release.ref, *_fewest(removals, items))
    rest.wanted[release.name] = wanted


def require_exact(
    final: Blueprint,
    rest: Remainder,
    running: Running,
    renderer: Renderer,
    capabilities: Capabilities,
) -> None:
    """`final` is built with the remainder, from which a kind may derive further values."""
    marked = {live.name for live in running.releases if live.is_ours}
    for release in (one for one in final.releases() if one.name in rest.wanted):
        values = without_tokens(release.merged_values)
        values = without_our_keys(values) if release.name in marked else values
        before = renderer.objects(release, rest.wanted[release.name], capabilities)
        exactness.require_same(before, renderer.objects(release, values, capabilities))


def _least_patch(patch: Json, alters: Callable[[Json], bool]) -> Json:
    """Without the entries that change nothing in what is rendered. An item keeps its name."""
    least: Json = needed(
        patch,
        alters,
        inside=lambda node: in_lists_too(node) if by_name(node) else in_mappings(node),
        stays=lambda place: place[-1] == "name" and isinstance(dig(place, -2), int),
    )
    return least


def _shared_lists(ours: Json, values: Json) -> list[Steps]:
    """The lists that go into a patch: those that we fill too, and those that will name a Secret."""
    named = ((steps, leaf) for steps, leaf in leaves(values).items() if by_name(leaf))
    return [
        steps for steps, one in named if by_name(dig(ours, *steps)) or secrets.has_variables(one)
    ]
