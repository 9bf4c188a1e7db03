"""A policy that deletes volumes with their installation is never carried over."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, Ref, dig, json_text
from moorage.base.trees import Place, differences, rewritten
from moorage.blueprint import Blueprint
from moorage.components.shared.importing import Importer, Running
from moorage.manifest.tree import format_path

# As charts have them: the last keys of the path, the value that deletes, and the one that keeps.
_IN_VALUES = (
    (("persistentVolumeClaimRetentionPolicy", "whenDeleted"), "Delete", "Retain"),
    (("persistentVolumeClaimRetentionPolicy", "whenScaled"), "Delete", "Retain"),
    (("statefulSet", "pvcDeleteOnStsDelete"), True, False),
    (("statefulSet", "pvcDeleteOnStsScale"), True, False),
    (("cleanupPolicy", "confirmation"), "yes-really-destroy-data", ""),
)


def with_volumes_kept(importer: Importer, running: Running) -> Running:
    releases = [
        replace(one, given=rewritten(one.given, _kept), values=rewritten(one.values, _kept))
        for one in running.releases
    ]
    objects = list(map(importer.retaining, running.objects))
    return replace(running, releases=releases, objects=objects)


def _kept(node: Any, place: Place) -> Any:
    return next((safe for *found, safe in _IN_VALUES if found == [place[-2:], node]), node)


def changes(before: Running, after: Running, blueprint: Blueprint) -> Iterator[Notice]:
    """Of the objects that were read, only those that the manifest takes over change."""
    taken = {item.ref for item in blueprint.resources()}
    for old, new in zip(before.releases, after.releases, strict=True):
        yield from _changed(f"the release {old.name}", old.given, new.given)
    for live, kept in zip(before.objects, after.objects, strict=True):
        if Ref.of(live) in taken:
            yield from _changed(str(Ref.of(live)), live, kept)


def _changed(what: str, old: Json, new: Json) -> Iterator[Notice]:
    places = (f"{format_path(at)} to {json_text(dig(new, *at))}" for at in differences(old, new))
    if listed := ", ".join(places):
        yield note("", f"deleting {what} would delete its volumes, so the manifest sets {listed}")
