"""Brings the ways people spell keys and values to the one way the models read."""

from __future__ import annotations

import os.path
import re
from dataclasses import replace
from typing import Any, get_origin

from pydantic import BaseModel, SecretStr

from moorage.base.notices import Notice
from moorage.manifest import shapes
from moorage.manifest.secret_value import SecretValue
from moorage.manifest.tree import Block, Items, Origin, Path, format_path


def respell(
    block: Block, model: type[BaseModel], path: Path, *, keep_nulls: bool = False
) -> list[Notice]:
    """Rewrites a block in place for its model, and returns what is ambiguous.

    Keys become camelCase, nulls go, an unquoted number in a text field gets its typed text back,
    and enums take any letter case. Keys of maps are data and stay as they are.
    """
    speller = _Speller(keep_nulls)
    speller.block(block, model, path)
    return speller.problems


class _Speller:
    def __init__(self, keep_nulls: bool) -> None:
        self.keep_nulls = keep_nulls  # in an overlay, null unsets
        self.problems: list[Notice] = []

    def refuse(self, path: Path, origin: Origin, message: str) -> None:
        self.problems.append(Notice("error", message, format_path(path), "", origin.position))

    def block(self, block: Block, model: type[BaseModel] | None, path: Path) -> None:
        fields = shapes.fields_of(model) if model else {}
        entries = [(key, value, block.origin_of(key)) for key, value in block.items()]
        block.clear()
        for typed, value, origin in entries:
            key = shapes.key_of(model, typed)
            # A key with nothing after it is more often a leftover than a wish.
            removes = getattr(model, "null_removes", False) and origin.text != ""
            if value is None and key in fields and not (self.keep_nulls or removes):
                continue
            if key in block:
                self.refuse((*path, key), origin, "is given twice, in two spellings")
            elif key in fields:
                value = self.value(value, origin, fields[key].annotation, (*path, key))
            elif isinstance(value, Block):
                self.block(value, None, (*path, key))  # conversion may still know this block
            block.put(key, value, origin)
        if model is SecretValue and isinstance(block.get("file"), str):
            name, origin = block["file"], block.origin_of("file")
            absolute = os.path.abspath(os.path.join(origin.folder, os.path.expanduser(name)))  # noqa: PTH100, PTH111, PTH118
            block.put("file", absolute, replace(origin, written=origin.written or name))

    def value(self, value: Any, origin: Origin, annotation: Any, path: Path) -> Any:
        if annotation is Any or value is None:
            return value
        if isinstance(value, Block):
            member = shapes.member_of(annotation, dict)
            if member is None:
                self.block(value, shapes.model_in(annotation), path)
            else:
                self.entries(value, member, path)
        elif isinstance(value, Items):
            member = shapes.member_of(annotation, list) or Any
            for index, item in enumerate(value):
                value[index] = self.value(item, value.origin_of(index), member, (*path, index))
        else:
            return self.scalar(value, origin, annotation, path)
        return value

    def entries(self, block: Block, member: Any, path: Path) -> None:
        for key, value in list(block.items()):
            if value is None and member is not Any and not self.keep_nulls:
                del block[key]
            else:
                block[key] = self.value(value, block.origin_of(key), member, (*path, key))

    def scalar(self, value: Any, origin: Origin, annotation: Any, path: Path) -> Any:
        types = [
            alternative
            for alternative in shapes.alternatives(annotation)
            if get_origin(alternative) is not list
        ]
        if choices := shapes.choices(annotation):
            typed = _without_case_or_dashes(
                origin.text if isinstance(value, bool) and origin.text else value
            )
            return next(
                (choice for choice in choices if _without_case_or_dashes(choice) == typed), value
            )
        if types and all(one in (str, SecretStr, SecretValue) for one in types):
            if isinstance(value, bool | int | float) and origin.text is not None:
                return origin.text
            return str(value) if type(value) is int else value
        if types == [int]:
            if isinstance(value, bool):
                self.refuse(path, origin, "must be a whole number, not true or false")
            elif origin.text and re.fullmatch(r"0[0-9]{1,20}", origin.text):
                return int(origin.text)  # a count typed as 010 is ten, not octal eight
        return value


def _without_case_or_dashes(choice: Any) -> str:
    return re.sub(r"[-_]", "", str(choice)).lower()
