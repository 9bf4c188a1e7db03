"""An operator's upgrade changes thousands of lines of a CRD, which would bury the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.objects import Json, dig
from moorage.results import FieldChange

_NAMED = 3


def schema_fields(crd: Json) -> set[str]:
    """Each as `VERSION.PATH`."""

    def walk(schema: Json, path: str) -> Iterator[str]:
        yield path
        for name, inner in (schema.get("properties") or {}).items():
            yield from walk(inner, f"{path}.{name}")
        if isinstance(schema.get("items"), dict):
            yield from walk(schema["items"], path)

    return {
        path
        for version in dig(crd, "spec", "versions", default=[])
        for path in walk(dig(version, "schema", "openAPIV3Schema", default={}), version["name"])
    }


def summed_up(before: Json, after: Json, changes: Sequence[FieldChange]) -> tuple[FieldChange, ...]:
    """The changes between two CRDs, with one entry for all those to their schemas."""
    rest = [one for one in changes if ".openAPIV3Schema" not in one.path]
    told = [FieldChange(one.path, _brief(one.before), _brief(one.after)) for one in rest]
    if len(rest) < len(changes):
        old, new = schema_fields(before), schema_fields(after)
        parts = [*_listed("loses", old - new), *_listed("gains", new - old)]
        summary = "; ".join(parts) or "the same fields, with other rules or descriptions"
        told.append(FieldChange("schema", "as installed", summary))
    return tuple(told)


def _listed(verb: str, paths: set[str]) -> Iterator[str]:
    if outermost := sorted(path for path in paths if path.rpartition(".")[0] not in paths):
        more = f" and {len(outermost) - _NAMED} more" if len(outermost) > _NAMED else ""
        yield f"{verb} {', '.join(outermost[:_NAMED])}{more}"


def _brief(value: Any) -> Any:
    """A version that comes or goes holds a whole schema."""
    if isinstance(value, list):
        return list(map(_brief, value))
    has_schema = isinstance(value, dict) and "schema" in value
    return {key: value.get(key) for key in ("name", "served", "storage")} if has_schema else value
