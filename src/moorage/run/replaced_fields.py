"""Finds the typed fields whose effect `helmValues` or a patch undoes.

A field made the values that change when the blueprint is built without it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, Ref, dig, merge
from moorage.base.trees import Steps, by_name, in_lists_too, leaves, missing, without
from moorage.blueprint import Blueprint, Chart, Facts, HelmRelease, KubeObject
from moorage.components import component as registry
from moorage.errors import ManifestError
from moorage.manifest import shapes
from moorage.manifest.envelope import Manifest
from moorage.manifest.tree import Path, format_path

Place = tuple[Ref, Steps]


def replaced_fields(
    manifest: Manifest[Any], facts: Facts, built: Blueprint, final: Blueprint
) -> list[Notice]:
    ours = _contents(built)
    lost = _places(ours, _contents(final, with_users_values=True))
    # No field gives these.
    lost = {place for place in lost if not place[1][-1].startswith("moorage.dev/")}
    if not lost:
        return []
    releases = {release.ref: release for release in final.releases()}
    winners = {one.overrides_field for one in releases.values()} | {"spec.patches"}
    patched = {(ref, path) for ref, path in lost if not _override_at(releases.get(ref), path)}
    search = _Search(
        manifest, replace(facts, required=False), ours, lost, winners, patched, _charts(built)
    )
    notices = []
    for steps, places in search.beneath(()):
        ref, path = min(places)
        cause = f"is replaced by {_winner(releases.get(ref), path)}"
        fix = "Remove one of the two"
        if search.still_counts(steps):
            cause, fix = f"{cause}, and holds only elsewhere", ""
        if _replaces_a_list(releases.get(ref), path):
            fix = "Helm replaces a list whole. A patch of kind HelmRelease merges it by name"
        notices.append(warning(format_path(("spec", *steps)), cause, fix))
    return notices


def _contents(blueprint: Blueprint, *, with_users_values: bool = False) -> dict[Ref, Json]:
    contents = {}
    for item in blueprint.resources():
        if isinstance(item, HelmRelease):
            contents[item.ref] = item.merged_values if with_users_values else item.values
        elif isinstance(item, KubeObject):
            contents[item.ref] = item.body
    return contents


def _charts(blueprint: Blueprint) -> set[Chart]:
    return {release.chart for release in blueprint.releases()}


def _places(ours: dict[Ref, Json], other: dict[Ref, Json]) -> set[Place]:
    return {(ref, path) for ref, tree in ours.items() for path in missing(tree, other.get(ref))}


def _override_at(release: HelmRelease | None, path: Steps) -> Steps:
    """The keys of `helmValues` that replace what is at this path. Empty if a patch does."""
    if not release or path not in missing(release.values, merge(release.values, release.overrides)):
        return ()
    prefixes = (path[:depth] for depth in range(1, len(path)))
    ends = (one for one in prefixes if not isinstance(dig(release.overrides, *one), dict))
    return next(ends, path)


def _winner(release: HelmRelease | None, path: Steps) -> str:
    keys = _override_at(release, path)
    if release and keys:
        return format_path((*release.overrides_field.split("."), *keys))
    return f"a patch of {format_path(path)}"


def _replaces_a_list(release: HelmRelease | None, path: Steps) -> bool:
    keys = _override_at(release, path)
    return bool(release and keys != path and isinstance(dig(release.overrides, *keys), list))


@dataclass(frozen=True)
class _Search:
    manifest: Manifest[Any]
    facts: Facts
    ours: dict[Ref, Json]
    lost: set[Place]
    winners: set[str]
    patched: set[Place]
    """Those of `lost` that a patch took, and not `helmValues`."""
    charts: set[Chart]

    def beneath(self, above: Path) -> Iterator[tuple[Path, set[Place]]]:
        """The innermost fields that made something that is lost, each with what that is."""
        spec = self.manifest.to_mapping(redact=False)["spec"]
        for key in in_lists_too(dig(spec, *above)) or ():
            steps = (*above, key)
            path = format_path(("spec", *steps))
            if path in self.winners or not self.manifest.gives(path):
                continue
            changed = self._made_by(without(spec, steps))
            made = changed and changed & self.lost
            if made == set():
                continue
            value = dig(spec, *steps)
            is_block = self._is_block(spec, steps)
            if made and made <= self.patched and (is_block or by_name(value)):
                # A block brings defaults of ours along, which a patch may well change.
                written = [one for one in value.values() if one is not True] if is_block else []
                made = {one for one in made if self._value_at(one) in written}
                is_block = is_block or not self._is_free_form(steps)
            inner = list(self.beneath(steps)) if is_block else []
            # A field that names an item, which stays, did not choose what is in it.
            kept = (place for _, place in (changed or set()) - self.lost)
            is_a_name = any(
                place[-2:] == (leaf, "name") for place in kept for leaf in leaves(value).values()
            )
            yield from inner or ([(steps, made)] if made and not is_a_name else [])

    def still_counts(self, steps: Path) -> bool:
        """Whether something else that the field made is not lost."""
        made = self._made_by(without(self.manifest.to_mapping(redact=False)["spec"], steps))
        return bool(made and made - self.lost)

    def _is_block(self, spec: Json, steps: Path) -> bool:
        return isinstance(dig(spec, *steps), dict) and not self._is_free_form(steps)

    def _is_free_form(self, steps: Path) -> bool:
        annotation: Any = type(self.manifest.spec)
        for step in steps:
            annotation = shapes.inside(annotation, step)
        return annotation is Any

    def _value_at(self, place: Place) -> Any:
        tree: Any = self.ours[place[0]]
        for step in place[1]:
            tree = (by_name(tree) or tree)[step]
        return tree

    def _made_by(self, spec_without: Json) -> set[Place] | None:
        """None if the manifest cannot do without the field."""
        component = registry.get(self.manifest.kind)
        try:
            other = replace(self.manifest, spec=component.spec.model_validate(spec_without))
            if any(notice.level == "error" for notice in component.check(other)):
                return None
            built = component.build(other, self.facts)
        except (ValidationError, ManifestError):
            return None
        if not _charts(built) <= self.charts:
            return set()  # it chose a chart, and none of its values
        contents = _contents(built)
        # A field that merely turns a whole resource on did not choose what is in it.
        return {place for place in _places(self.ours, contents) if place[0] in contents}
