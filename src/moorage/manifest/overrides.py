"""Overlays and `--set`: changes to a document that remember which file or flag made them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from moorage.base.notices import Notice, Position
from moorage.errors import ManifestError
from moorage.manifest import shapes
from moorage.manifest.parsing import parse, scalar
from moorage.manifest.secret_value import SecretValue
from moorage.manifest.tree import Block, Items, Origin, adopt, format_path, parse_path

_ASSIGNMENT = re.compile(r'((?:[^=\[\\]|\\.|\[(?:"[^"]*"|[^\]]*)\])+)=(.*)', re.DOTALL)

Sections = Mapping[str, Any]
"""The model of each top-level key of a document."""


def overlay(base: Block, layer: Block, sections: Sections) -> None:
    """Mappings merge, lists of named items merge by name, null unsets, the rest replaces."""
    for key in layer:
        _overlay_entry(base, layer, key, sections.get(key))


def _overlay_entry(base: Block, layer: Block, key: str, annotation: Any) -> None:
    old, new = base.get(key), layer[key]
    are_mappings = isinstance(old, Block) and isinstance(new, Block)
    if are_mappings and not _changes_source(base[key], new, annotation):
        _overlay_block(base[key], new, annotation)
    elif _is_named(old) and _is_named(new):
        _overlay_items(base[key], new, annotation)
    else:
        base.put(key, adopt(new, layer.origin_of(key)), layer.origin_of(key))


def _overlay_block(base: Block, layer: Block, annotation: Any) -> None:
    for key in layer:
        _overlay_entry(base, layer, key, shapes.inside(annotation, key))


def _changes_source(old: Collection[Any], new: Collection[Any], annotation: Any) -> bool:
    """A secret or a reference has one source, so another source replaces it.

    In a map or an ordinary block, `env` and `value` are keys like any other.
    """
    keys = {*old, *new}
    if annotation is Any or (len(old), len(new), len(keys)) != (1, 1, 2):
        return False
    if "valueFrom" in keys:
        return True
    model = shapes.model_in(annotation)
    has_sources = issubclass(model, SecretValue) if model else not shapes.is_map(annotation)
    return has_sources and keys <= shapes.fields_of(SecretValue).keys()


def _is_named(items: Any) -> bool:
    is_list = isinstance(items, Items) and len(items) > 0
    return is_list and all(isinstance(item, Block) and "name" in item for item in items)


def _overlay_items(base: Items, layer: Items, annotation: Any) -> None:
    for index, item in enumerate(layer):
        match = next((old for old in base if old["name"] == item["name"]), None)
        if match is None:
            base.add(adopt(item, layer.origin_of(index)), layer.origin_of(index))
        else:
            _overlay_block(match, item, shapes.inside(annotation, index))


class Assignment:
    """One `--set [NAME:]PATH=VALUE`. The value is text, a number, or a YAML list or mapping."""

    def __init__(self, text: str) -> None:
        match = _ASSIGNMENT.fullmatch(text)
        if not match:
            fix = "Write it as --set spec.field=value"
            raise ManifestError([Notice("error", "needs a path and a value", "--set", fix)])
        target = re.match(r"([\w/-]+):", match[1])
        self.target = target[1] if target else ""
        self.path = parse_path(match[1][target.end() :] if target else match[1])
        if self.path[:1] not in (("metadata",), ("spec",)):
            self.path = ("spec", *self.path)
        # The value may be a secret, so the position names the path alone.
        self.origin = Origin(Position(f"--set {match[1]}"), match[2])
        if not match[2]:  # most often a shell variable that is not set
            fix = "Write null to unset the field, or '\"\"' for empty text"
            raise ManifestError([Notice("error", "has no value", "", fix, self.origin.position)])
        if re.match(r"[^\[{\"']*,(spec|metadata)\.[\w.]+=|[\w.]*,\w+\.[\w.]+=", match[2]):
            fix = "Give each a --set of its own, or put the text in quotes"
            raise ManifestError(
                [Notice("error", "holds several assignments", "", fix, self.origin.position)]
            )
        self.value = scalar(match[2])
        if match[2][:1] in ("[", "{", '"', "'"):
            self.value = parse(match[2].encode(errors="replace"), self.origin.position.file)[0]

    def apply(self, document: Block, sections: Sections, among_several: str = "") -> None:
        """`among_several` is the manifest's name, for errors, when the flag changes others too."""
        place = (
            f"{self.origin.position} (for {among_several}; NAME: picks one)"
            if among_several
            else str(self.origin.position)
        )
        origin = replace(self.origin, position=Position(place))
        node: Any = document
        annotation: Any = None
        for depth, step in enumerate(self.path):
            key = self._key(node, annotation, depth)
            annotation = shapes.inside(annotation, step) if depth else sections[key]
            if isinstance(node, Items) and key == len(node):
                node.add(None, origin)
            if depth == len(self.path) - 1:
                node.put(key, adopt(self.value, origin), origin)
                return
            child = node[key] if isinstance(node, Items) else node.get(key)
            following = self.path[depth + 1]
            replaced = isinstance(child, Block) and _changes_source(child, [following], annotation)
            if replaced or not isinstance(child, Block | Items):
                child = Items(origin) if isinstance(following, int) else Block(origin)
                node.put(key, child, origin)
            node = child

    def _key(self, node: Block | Items, annotation: Any, depth: int) -> Any:
        step = self.path[depth]
        if isinstance(node, Block) and isinstance(step, str):
            is_field = step not in node and not shapes.is_map(annotation)
            key = shapes.key_of(shapes.model_in(annotation), step)
            return key if is_field and key in node else step
        if isinstance(node, Items):
            names = [item.get("name") if isinstance(item, Block) else None for item in node]
            if step in names:
                return names.index(step)
            if isinstance(step, int) and step <= len(node):
                return step
        where = format_path(self.path[:depth])
        message = f"has no item {step!r}" if isinstance(node, Items) else "is not a list"
        raise ManifestError([Notice("error", message, where, "", self.origin.position)])
