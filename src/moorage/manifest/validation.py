"""Validates a tree against a model, and words what is wrong with it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from moorage.base.notices import Notice, quoted
from moorage.errors import ManifestError
from moorage.manifest import shapes
from moorage.manifest.tree import Block, Path, follow, format_path

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "float_parsing": "a number",
    "float_type": "a number",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "text",
}


def nearest(word: str, candidates: Iterable[str], likeness: float = 0.6) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=likeness)
    return by_lower[close[0]] if close else None


def validate(document: Block, section: str, model: type[M]) -> M:
    """The model for one top-level section. Raises ManifestError with every problem in it."""
    try:
        return model.model_validate(document.get(section) or {})
    except ValidationError as failure:
        by_field: dict[str, Notice] = {}
        for detail in failure.errors(include_url=False):
            notice = _describe(detail, document, section, model)
            by_field.setdefault(notice.field, notice)  # a union fails once per member
        raise ManifestError(by_field.values()) from None


def _describe(
    detail: Mapping[str, Any], document: Block, section: str, model: type[BaseModel]
) -> Notice:
    kind = detail["type"]
    path, parent = _trace(detail["loc"], model)
    fix = ""
    if kind == "extra_forbidden":
        message, fix = "unknown field", _suggest(str(path[-1]), parent, model, section)
    elif kind == "missing":
        message = "is required"
    elif kind in _EXPECTED:
        field = shapes.fields_of(parent).get(str(path[-1])) if path else None
        words = shapes.choices(field.annotation) if field else []
        message = "must be " + ", or ".join([_EXPECTED[kind], *map(str, words)])
    else:
        message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
        message = _without_value(message, detail["input"])
    origin, _ = follow(document, (section, *path))
    return Notice("error", message, format_path((section, *path)), fix, origin.position)


def _without_value(message: str, value: object) -> str:
    """For validators that quote what they refuse, other people's included."""
    if not isinstance(value, str):
        return message
    return re.sub(re.escape(repr(value)), lambda _: quoted(value), message, flags=re.IGNORECASE)


def _trace(location: Path, model: type[BaseModel]) -> tuple[Path, type[BaseModel]]:
    """The location without pydantic's own markers, and the model that holds its last step."""
    path: list[str | int] = []
    annotation: Any = model
    for step in location:
        if inner := shapes.model_in(annotation):
            model = inner
            field = shapes.fields_of(inner).get(str(step))
            annotation = field.annotation if field else None
        elif member := shapes.member_of(annotation, list if isinstance(step, int) else dict):
            annotation = member
        else:
            continue
        if step != "[key]":
            path.append(step)
    return tuple(path), model


def _suggest(key: str, parent: type[BaseModel], root: type[BaseModel], section: str) -> str:
    if (section, key) == ("metadata", "namespace"):
        return "It belongs at spec.namespace"
    siblings = shapes.fields_of(parent)
    close = nearest(key, siblings)
    same_name = [
        f"{section}.{path}" for path, _, _ in shapes.walk(root) if path.split(".")[-1] == key
    ]
    elsewhere = " or ".join(same_name[:3])
    if close:
        otherwise = f" If not: it belongs at {elsewhere}" if elsewhere else ""
        return f"Did you mean {close}?{otherwise}"
    return (
        f"It belongs at {elsewhere}" if elsewhere else f"The fields here are {', '.join(siblings)}"
    )
