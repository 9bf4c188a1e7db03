"""Reads and writes YAML as Helm and Kubernetes understand it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from moorage.base.objects import Json
from moorage.errors import MoorageError
from moorage.manifest.parsing import Loader, scalar

_TAG = "tag:yaml.org,2002:"
_STARTS_A_VALUE = frozenset("-+.0123456789~nNyYtTfFoO")


def _documents(text: str | bytes) -> Iterator[Any]:
    """Straight from parser events, which is several times faster than PyYAML's constructor.

    As in Go's YAML, dates, `=` and `1:30` stay text, `1e+06` is a number, and keys are text.
    """
    next_event = Loader(text).get_event
    anchors: dict[str, Any] = {}

    def node(event: Any) -> Any:
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
            if not (event.style or event.tag == f"{_TAG}str") and (
                not value or value[0] in _STARTS_A_VALUE
            ):
                value = scalar(value)
        elif isinstance(event, yaml.MappingStartEvent):
            value = {}
            while not isinstance(key := next_event(), yaml.MappingEndEvent):
                name = key.value if isinstance(key, yaml.ScalarEvent) else str(node(key))
                item = node(next_event())
                if name != "<<":
                    value[name] = item
                else:
                    for merged in item if isinstance(item, list) else [item]:
                        value = merged | value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next_event(), yaml.SequenceEndEvent):
                value.append(node(item))
        else:
            return anchors[event.anchor]
        if event.anchor:
            anchors[event.anchor] = value
        return value

    while event := next_event():
        if isinstance(event, yaml.DocumentStartEvent):
            yield node(next_event())


def read_yaml(text: str | bytes, source: str) -> list[Any]:
    try:
        return [document for document in _documents(text) if document]
    except (yaml.YAMLError, KeyError, TypeError, RecursionError) as problem:
        cause = getattr(problem, "problem", "it is malformed")
        raise MoorageError(f"{source} is not valid YAML: {cause}") from None


def read_objects(text: str | bytes, source: str) -> list[Json]:
    """The objects of a YAML stream, with lists flattened."""
    objects: list[Json] = []
    for document in read_yaml(text, source):
        is_list = isinstance(document, dict) and document.get("kind") == "List"
        for obj in (document.get("items") or []) if is_list else [document]:
            try:
                obj["apiVersion"], obj["kind"]
                obj["metadata"]["name"] = str(obj["metadata"]["name"])
            except (KeyError, TypeError):
                raise MoorageError(f"{source} holds an object without a kind or name") from None
            objects.append(obj)
    return objects


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True

    def text(self, value: str) -> Any:
        # Go reads more as numbers and booleans than PyYAML does.
        ambiguous = re.fullmatch(r"[yYnN]|[-+]?[0-9.][0-9a-fA-FxXoO_.+-]*", value)
        style = "|" if "\n" in value else '"' if ambiguous else None
        return self.represent_scalar(f"{_TAG}str", value, style=style)


_Dumper.add_representer(str, _Dumper.text)


def dump_yaml(documents: Iterable[Any]) -> str:
    """YAML in which text stays text for any reader."""
    return str(
        yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)
    )
