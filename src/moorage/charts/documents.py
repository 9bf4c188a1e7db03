"""Reads and writes YAML as Helm and Kubernetes understand it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import yaml

from moorage.errors import MoorageError
from moorage.objects import Json

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"


class _Loader(_Base):  # type: ignore[misc]
    """Unlike PyYAML, Go's YAML leaves dates, `=` and `1:30` as text, and keys are always text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Json:
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}

    def number(self, node: yaml.ScalarNode) -> Any:
        if ":" in node.value:
            return node.value
        is_integer = node.tag == f"{_TAG}int"
        return self.construct_yaml_int(node) if is_integer else self.construct_yaml_float(node)


for _name in ("timestamp", "value"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_yaml_str)
for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, _Loader.number)
# Helm prints a million as 1e+06.
_Loader.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?\d+[eE][-+]?\d+$"), "-+0123456789")


def read_yaml(text: str | bytes, source: str) -> list[Any]:
    try:
        return [document for document in yaml.load_all(text, Loader=_Loader) if document]
    except yaml.YAMLError as problem:
        raise MoorageError(
            f"{source} is not valid YAML: {getattr(problem, 'problem', '')}"
        ) from None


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
