"""Finds the entry of `helmValues` or of a patch whose shape cannot work.

These fields have no schema. So an entry is held to the shape of what it replaces. And where a
kind cannot read the result, the entries are taken out one by one until only the cause is left.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, dig
from moorage.base.trees import MISREADINGS, Place, by_name, in_lists_too, needed, walk
from moorage.errors import ManifestError
from moorage.manifest.envelope import Manifest
from moorage.manifest.tree import format_path

T = TypeVar("T")

# What holds even where moorage has no value of its own to compare with.
_LISTS = ("initContainers", "tolerations")
_PORTS = ("port", "containerPort", "hostPort", "nodePort", "targetPort")
_ESSENTIAL = (("server",), ("spec", "configuration"))


def misfits(ours: Any, given: Any, field: str, above: Place = ()) -> Iterator[Notice]:
    """`given` is the value of this field, and is merged into `ours`."""
    if cause := _misfit(ours, given, above):
        yield error(field + format_path(("_", *above))[1:], cause)
    elif isinstance(given, dict | list):
        counterparts = by_name(ours) or {}
        for step, item in (in_lists_too(given) or {}).items():
            is_item = isinstance(step, int)
            own = counterparts.get(str(dig(item, "name"))) if is_item else dig(ours, step)
            yield from misfits(own, item, field, (*above, step))


def _misfit(ours: Any, given: Any, place: Place) -> str:
    key = dig(place, -1)
    if given in ("y", "Y", "n", "N") and (isinstance(ours, bool) or key == "enabled"):
        return "is text, which a chart takes for true. Write true or false"
    if given is None and ours and place in _ESSENTIAL:
        return "is null, which removes all that moorage sets there. Name single entries instead"
    if key in _PORTS and isinstance(given, int) and not 0 <= given <= 65535:
        return "is not a port, which is from 1 to 65535"
    if key == "numHistoryShards" and isinstance(given, int) and given < 1:
        return "must be at least 1"
    if not given:
        return ""
    is_marks = place[-2:] in (("metadata", "labels"), ("metadata", "annotations"))
    if is_marks and not isinstance(given, dict):
        return "must be a mapping, such as {team: db}"
    # A value that is read from elsewhere may be written out instead.
    if ours and isinstance(ours, dict) and "valueFrom" not in ours and not isinstance(given, dict):
        return f"must be a mapping, such as {{{next(iter(ours))}: ...}}"
    if (key in _LISTS or _is_list_of_mappings(ours)) and not _is_list_of_mappings(given):
        return "must be a list of mappings"
    if key == "ingress" and isinstance(given, list) and not _is_list_of_mappings(given):
        return "must be a mapping, or in a NetworkPolicy a list of them"
    return ""


def _is_list_of_mappings(node: Any) -> bool:
    return isinstance(node, list) and {isinstance(item, dict) for item in node} == {True}


def reading(manifest: Manifest[Any], read: Callable[[Manifest[Any]], T]) -> T:
    """What `read` returns. If it trips over one of those entries, raises ManifestError."""
    try:
        return read(manifest)
    except MISREADINGS as failure:
        if (place := _cause(manifest, read, failure)) is None:
            raise
        cause = "has a shape that does not fit there"
        if isinstance(failure, KeyError):
            cause = f"lacks the key {failure}"
        fix = "`moorage render --blueprint` shows what it is merged into"
        notice = error(format_path(place), cause, fix)
        if isinstance(failure, PastLimit):
            notice = error(format_path(place), str(failure))
        raise ManifestError([manifest.locate(notice)]) from None


class PastLimit(ValueError):
    """For a reader to raise before it starts on work that a number would make endless."""


def _cause(
    manifest: Manifest[Any], read: Callable[[Manifest[Any]], object], failure: Exception
) -> Place | None:
    """None if it fails without those fields too, and the fault is the kind's own."""
    document = manifest.to_mapping(redact=False)
    roots = [place for place, _ in walk(document) if _is_root(place)]

    def fails_alike(trial: Json) -> bool:
        try:
            read(replace(manifest, spec=type(manifest.spec).model_validate(trial["spec"])))
        except (*MISREADINGS, ManifestError) as other:
            return repr(other) == repr(failure)
        return False

    def is_given(place: Place) -> bool:
        return any(place[: len(root)] == root != place for root in roots)

    def stays(place: Place) -> bool:
        return not is_given(place) or isinstance(place[-1], int)

    least = needed(document, lambda trial: not fails_alike(trial), in_lists_too, stays)
    left = [place for place, _ in walk(least) if is_given(place)]
    places = [one for one in left if one[-1] != "name"] or left
    return max(places, key=len, default=None)


def _is_root(place: Place) -> bool:
    is_patch = place[:2] == ("spec", "patches") and place[3:] == ("merge",)
    return is_patch or str(dig(place, -1)).lower().endswith("helmvalues")
