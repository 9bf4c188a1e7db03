"""Finds the documents in files, folders, standard input and Python values."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moorage.base.notices import Notice, Position, without_logins
from moorage.errors import ManifestError
from moorage.manifest.parsing import MAX_BYTES, parse, read_text
from moorage.manifest.tree import Block, Origin, adopt

SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Found:
    document: Any
    position: Position
    named: bool
    """The user named its file, so it is an error if it is not a manifest."""


def expand(source: str | os.PathLike[str]) -> list[tuple[str, bool]]:
    """The files a path stands for, and whether each was named itself. Folders are not descended."""
    name = os.fspath(source)
    if not Path(name).is_dir():
        return [(name, True)]
    try:
        files = sorted(Path(name).iterdir())
    except OSError as problem:
        raise _unreadable(name, problem) from None
    visible = [file for file in files if not file.name.startswith(".") and file.is_file()]
    return [(str(file), False) for file in visible if file.suffix.lower() in SUFFIXES]


def read(name: str, named: bool) -> Iterator[Found]:
    try:
        if name == "-":
            name, folder, content = "<stdin>", "", sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(name).open("rb") as file:
                folder, content = str(Path(name).absolute().parent), file.read(MAX_BYTES + 1)
    except OSError as problem:
        raise _unreadable(name, problem) from None
    for document in parse(content, name, folder):
        for item in _unpack(document):
            position = item.origin.position if isinstance(item, Block) else Position(name)
            yield Found(item, position, named)


def from_mapping(mapping: Mapping[str, Any]) -> Iterator[Found]:
    origin = Origin(Position("<mapping>"))
    for item in _unpack(adopt(mapping, origin)):
        yield Found(item, origin.position, True)


def _unpack(document: Any) -> list[Any]:
    """A JSON array and a `kind: List` hold several manifests."""
    if isinstance(document, Block) and document.get("kind") == "List":
        document = document.get("items")
    return list(document) if isinstance(document, list) else [document]


def _unreadable(name: str, problem: OSError) -> ManifestError:
    message = f"cannot be read: {problem.strerror}"
    return ManifestError([Notice("error", message, position=Position(without_logins(name)))])


def may_be_ours(name: str) -> bool:
    """For a file in a folder that does not parse: a broken manifest, or someone's template?"""
    try:
        with Path(name).open("rb") as file:
            text = read_text(file, name)
    except (OSError, ManifestError):
        return True  # there is no telling, and to skip a manifest is the worse mistake
    return re.search(r"(?i)api_?version\W+\S*(moorage|planton|openmcf)", text) is not None
