"""What each field means, for `explain` and the reference pages."""

from __future__ import annotations

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from moorage.components import component as registry
from moorage.errors import MoorageError
from moorage.manifest import shapes
from moorage.manifest.envelope import Metadata
from moorage.manifest.model import camel
from moorage.manifest.secret_value import SecretValue
from moorage.manifest.validation import nearest

TYPE_NAMES = {str: "text", SecretStr: "text", int: "integer", float: "number", bool: "boolean"}
_LIMITS = {
    "ge": "at least {}",
    "gt": "above {}",
    "le": "at most {}",
    "min_length": "at least {} long",
    "max_length": "at most {} long",
}


@dataclass(frozen=True)
class FieldHelp:
    path: str
    type: str
    default: str
    """`required`, a JSON value, or empty where the meaning says."""
    limits: str
    meaning: str


@cache
def docstrings_of(model: type) -> dict[str, str]:
    """The text under each field. Read on demand, which spares every other command the parsing."""
    found: dict[str, str] = {}
    for owner in reversed(model.__mro__):
        if issubclass(owner, BaseModel) and owner is not BaseModel:
            definition: Any = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
            for field, text in pairwise(definition.body):
                if (
                    isinstance(field, ast.AnnAssign)
                    and isinstance(text, ast.Expr)
                    and isinstance(text.value, ast.Constant)
                ):
                    found[camel(ast.unparse(field.target))] = " ".join(
                        str(text.value.value).split()
                    )
            found |= vars(owner).get("inherited_help", {})
    return found


def choices_of(annotation: Any) -> list[Any]:
    """All the values that it takes. Empty if it takes a list too."""
    words = [] if shapes.member_of(annotation, list) else shapes.choices(annotation)
    return [True, False, *words] if words and bool in shapes.alternatives(annotation) else words


def _type_name(annotation: Any) -> str:
    if choices := choices_of(annotation):
        return " | ".join(map(str, choices)).replace("True | False", "true | false")
    names = []
    for one in shapes.alternatives(annotation):
        if get_origin(one) is list:
            names.append(f"list of {_type_name(get_args(one)[0])}".replace("of block", "of blocks"))
        elif get_origin(one) is dict:
            names.append("map")
        elif get_origin(one) is Literal:
            names += get_args(one)
        else:
            names.append("secret" if one is SecretValue else TYPE_NAMES.get(one, "block"))
    return " or ".join(dict.fromkeys(names))


def _constraints(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        for extra in annotation.__metadata__:
            yield from extra.metadata if isinstance(extra, FieldInfo) else [extra]
    if get_origin(annotation) is not dict:
        for inner in get_args(annotation):
            yield from _constraints(inner)


def constraints_of(field: FieldInfo) -> tuple[Any, ...]:
    return (*field.metadata, *_constraints(field.annotation))


def _limits(field: FieldInfo) -> str:
    found = []
    for constraint in constraints_of(field):
        found += [
            text.format(getattr(constraint, name))
            for name, text in _LIMITS.items()
            if getattr(constraint, name, None) is not None
        ]
        found.append(getattr(getattr(constraint, "func", None), "rule", ""))
    return ", ".join(filter(None, dict.fromkeys(found)))


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if isinstance(value, BaseModel) or value in (None, [], {}) else json.dumps(value)


def fields(model: type[BaseModel], prefix: str) -> Iterator[FieldHelp]:
    for key, field in shapes.fields_of(model).items():
        path = f"{prefix}.{key}"
        others = [alias for alias, own in shapes.aliases_of(model).items() if own == key]
        yield FieldHelp(
            path,
            _type_name(field.annotation),
            default_of(field),
            _limits(field),
            docstrings_of(model).get(key, "") + "".join(f" Also written {one}." for one in others),
        )
        inner, suffix = shapes.nested_model(field.annotation)
        if inner:
            yield from fields(inner, path + suffix)


def explain(subject: str) -> tuple[FieldHelp, list[FieldHelp]]:
    """`KIND` or `KIND.field.path`, and the fields directly beneath it."""
    kind, _, path = subject.partition(".")
    component = registry.get(kind)
    everything = [
        FieldHelp("spec", "block", "", "", inspect.getdoc(component.spec) or ""),
        FieldHelp("metadata", "block", "required", "", "What the installation is called."),
        *fields(component.spec, "spec"),
        *fields(Metadata, "metadata"),
    ]
    by_path = {_plain(item.path): item for item in everything}
    wanted = ".".join(map(camel, _plain(path).split(".")))
    wanted = shapes.aliases_of(component.spec).get(wanted.removeprefix("spec."), wanted)
    wanted = (
        wanted if wanted.split(".")[0] in ("spec", "metadata") else f"spec.{wanted}".rstrip(".")
    )
    if wanted not in by_path:
        close = nearest(wanted, by_path)
        raise MoorageError(
            f"{component.kind} has no field {wanted}"
            + (f". Did you mean {close}?" if close else "")
        )
    return by_path[wanted], [
        item for key, item in by_path.items() if key.rpartition(".")[0] == wanted
    ]


def _plain(path: str) -> str:
    return re.sub(r"\[[0-9]*\]|\.\*", "", path)
