"""The JSON Schema that `schema` prints."""

from __future__ import annotations

import json
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from moorage.base.objects import Json
from moorage.components import component as registry
from moorage.manifest import shapes
from moorage.manifest.envelope import API_VERSION, Metadata
from moorage.manifest.secret_value import SecretValue
from moorage.reference.field_help import (
    TYPE_NAMES,
    choices_of,
    constraints_of,
    default_of,
    docstrings_of,
)


def json_schema(kinds: list[str]) -> Json:
    """For editors. It offers the clean spellings; moorage itself accepts more."""
    components = [registry.get(kind) for kind in kinds]
    by_kind = [
        {
            "if": {"properties": {"kind": {"const": component.kind}}, "required": ["kind"]},
            "then": {"properties": {"spec": _schema(component.spec)}},
        }
        for component in components
    ]
    properties = {
        "apiVersion": {"const": API_VERSION},
        "kind": {"enum": [component.kind for component in components]},
        "metadata": _schema(Metadata),
        "spec": {"type": "object"},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "moorage manifest",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": False,
        "properties": properties,
        "allOf": by_kind,
    }


def _schema(annotation: Any) -> Json:
    if choices := choices_of(annotation):
        return {"enum": choices}
    options = [_one_schema(alternative) for alternative in shapes.alternatives(annotation)]
    return options[0] if len(options) == 1 else {"anyOf": options}


def _one_schema(one: Any) -> Json:
    if get_origin(one) is list:
        return {"type": "array", "items": _schema(get_args(one)[0])}
    if get_origin(one) is Literal:
        return {"enum": list(get_args(one))}
    if get_origin(one) is dict:
        return {"type": "object", "additionalProperties": _schema(get_args(one)[1])}
    if model := shapes.model_in(one):
        members = shapes.fields_of(model)
        properties = {key: _field_schema(model, key, field) for key, field in members.items()}
        properties |= {alias: properties[key] for alias, key in shapes.aliases_of(model).items()}
        return {
            "type": ["object", "string"] if model is SecretValue else "object",
            "additionalProperties": False,
            "required": [key for key, field in members.items() if field.is_required()],
            "properties": properties,
        }
    if one in (str, SecretStr):  # any scalar is read as text, and `valueFrom` can stand for it
        return {"type": ["string", "number", "boolean", "object"], "required": ["valueFrom"]}
    return {"type": TYPE_NAMES[one]} if one in TYPE_NAMES else {}


def _field_schema(model: type[BaseModel], key: str, field: FieldInfo) -> Json:
    schema = _schema(field.annotation) | {"description": docstrings_of(model).get(key, "")}
    if default_of(field) not in ("", "required"):
        schema["default"] = json.loads(default_of(field))
    for constraint in constraints_of(field):
        for name, keyword in (("ge", "minimum"), ("le", "maximum")):
            if getattr(constraint, name, None) is not None:
                schema[keyword] = getattr(constraint, name)
    if getattr(model, "null_removes", False):
        schema["type"] = [*(["object"] if schema["type"] == "object" else schema["type"]), "null"]
    return schema
