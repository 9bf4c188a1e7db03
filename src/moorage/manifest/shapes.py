"""Questions about a model's type annotations."""

from __future__ import annotations

import types
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AliasChoices, BaseModel
from pydantic.fields import FieldInfo

from moorage.manifest.model import camel


def alternatives(annotation: Any) -> list[Any]:
    """The types a field may have, without None and without constraints."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, types.UnionType):
        return [
            alternative for member in get_args(annotation) for alternative in alternatives(member)
        ]
    return [] if annotation is type(None) else [annotation]


def model_in(annotation: Any) -> type[BaseModel] | None:
    for alternative in alternatives(annotation):
        if isinstance(alternative, type) and issubclass(alternative, BaseModel):
            return alternative
    return None


def member_of(annotation: Any, container: type) -> Any:
    """The item type of a `list` field or the value type of a `dict` field, else None."""
    for alternative in alternatives(annotation):
        if get_origin(alternative) is container:
            return get_args(alternative)[-1]
    return None


def choices(annotation: Any) -> list[Any]:
    literals = [
        alternative
        for alternative in alternatives(annotation)
        if get_origin(alternative) is Literal
    ]
    return [choice for literal in literals for choice in get_args(literal)]


def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """By manifest key."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def aliases_of(model: type[BaseModel]) -> dict[str, str]:
    """The other keys by which fields may be written, each with the field's own."""
    return {
        str(alias): key
        for key, field in fields_of(model).items()
        if isinstance(field.validation_alias, AliasChoices)
        for alias in field.validation_alias.choices[1:]
    }


def key_of(model: type[BaseModel] | None, typed: str) -> str:
    """A field's own key, from any way of writing it."""
    return (aliases_of(model) if model else {}).get(typed) or camel(typed)


def nested_model(annotation: Any) -> tuple[type[BaseModel] | None, str]:
    """The model inside a field, and its mark in a path: `[]` in a list, `.*` in a map."""
    for container, mark in ((list, "[]"), (dict, ".*")):
        if inner := model_in(member_of(annotation, container)):
            return inner, mark
    return model_in(annotation), ""


def walk(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo, bool]]:
    """Every field as (path, field, is a leaf)."""
    for key, field in fields_of(model).items():
        inner, mark = nested_model(field.annotation)
        yield prefix + key, field, inner is None
        if inner is not None:
            yield from walk(inner, f"{prefix}{key}{mark}.")


def inside(annotation: Any, step: str | int) -> Any:
    """The type one step down, in either key spelling. None where there is no such field."""
    if annotation is Any:
        return Any
    if model := model_in(annotation):
        field = fields_of(model).get(key_of(model, str(step)))
        return field.annotation if field else None
    return member_of(annotation, list) or member_of(annotation, dict)


def has_path(annotation: Any, path: Sequence[str | int]) -> bool:
    return reduce(inside, path, annotation) is not None


def is_map(annotation: Any) -> bool:
    """Whether its keys are the user's data, as those of labels and helmValues are."""
    return annotation is Any or member_of(annotation, dict) is not None
