"""Reads XML and YAML configuration files as the flat settings that they amount to."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

import yaml

from moorage.base.objects import Json

YAML = (".yaml", ".yml")
_ROOTS = ("clickhouse", "yandex")
_PASSWORD = re.compile(r"users/([^/]+)/(?:auth_methods/[^/]+/)?(no_)?password")
_SETTINGS_FILE = "config.d/chop-generated-settings.xml"  # where the operator writes `settings`


def fault(text: str) -> str:
    try:
        ElementTree.fromstring(text)
    except ElementTree.ParseError as problem:
        return str(problem)
    return ""


def settings_in(files: Mapping[str, Any], base: Json | None = None) -> Json:
    """A value from elsewhere is its attributes, as in {"from_env": NAME}. The last file wins."""
    settings = dict(base or {})
    for name, text in sorted(files.items(), key=lambda item: _path(item[0])):
        if name.startswith("users.d/") or (root := _parsed(name, text)) is None:
            continue
        found = dict[str, list[Any]]()
        for key, element in _elements(root):
            if element.get("replace") is not None or element.get("remove") is not None:
                settings = _without(settings, key)
            if not len(element) and element.get("remove") is None:
                sources = {k: v for k, v in element.items() if k.startswith("from_")}
                found.setdefault(key, []).append(sources or (element.text or "").strip())
        settings |= {key: values if values[1:] else values[0] for key, values in found.items()}
    return settings


def as_written(files: Mapping[str, Any]) -> set[str]:
    """Every setting and section that the files name, if only to remove it."""
    roots = (_parsed(name, text) for name, text in files.items() if not name.startswith("users.d/"))
    return {key for root in roots if root is not None for key, _ in _elements(root)}


def as_read(base: Json, settings: Json, files: Mapping[str, Any]) -> Json:
    """What a server ends up with. It reads its files by name, and `settings` are one of them."""
    later = {name: text for name, text in files.items() if _path(name) > _SETTINGS_FILE}
    read = settings_in({name: files[name] for name in files.keys() - later.keys()}, base)
    for key, value in settings.items():
        read = _without(read, key) if value == "_remove_" else read | {key: value}
    return settings_in(later, read)


def open_users(files: Mapping[str, Any]) -> set[str]:
    """Those to whom the files give `no_password`, or an empty password."""
    read = settings_in({f"./{name}": text for name, text in files.items()})  # users.d/ too
    found = ((_PASSWORD.fullmatch(key), value) for key, value in read.items())
    return {user[1] for user, value in found if user and (user[2] or value in ("", "~", "null"))}


def _path(name: str) -> str:
    return name if "/" in name else f"config.d/{name}"


def _without(settings: Json, section: str) -> Json:
    return {key: one for key, one in settings.items() if not f"{key}/".startswith(f"{section}/")}


def _parsed(name: str, text: Any) -> ElementTree.Element | None:
    if not isinstance(text, str):
        return None
    with contextlib.suppress(ElementTree.ParseError, yaml.YAMLError, RecursionError):
        if not name.endswith(YAML):
            root = ElementTree.fromstring(text)
            return root if root.tag in _ROOTS else None
        tree = yaml.load(text, Loader=yaml.BaseLoader)
        is_wrapped = isinstance(tree, dict) and list(tree) == ["clickhouse"]
        return _from_yaml("clickhouse", tree["clickhouse"] if is_wrapped else tree)
    return None


def _from_yaml(tag: str, tree: Any) -> ElementTree.Element:
    """A key with `@` is an attribute, and a list repeats its element."""
    element = ElementTree.Element(tag)
    for key, value in tree.items() if isinstance(tree, dict) else [("#text", tree)]:
        if key == "#text":
            element.text = str(value)
        elif key.startswith("@"):
            element.set(key[1:], str(value))
        else:
            items = value if isinstance(value, list) else [value]
            element.extend([_from_yaml(key, item) for item in items])
    return element


def _elements(
    parent: ElementTree.Element, prefix: str = ""
) -> Iterator[tuple[str, ElementTree.Element]]:
    for element in parent:
        yield prefix + element.tag, element
        if element.get("remove") is None:
            yield from _elements(element, f"{prefix}{element.tag}/")
