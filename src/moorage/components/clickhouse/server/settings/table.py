"""The settings and privileges that one version of ClickHouse has.

`python -m tests.clickhouse.settings_table` makes table.json from that version's system tables.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from moorage.base.notices import Notice, error, warning
from moorage.base.units import version_numbers
from moorage.components.shared.version_line import Version, dotted, is_older
from moorage.manifest.validation import nearest

STOPS = "a server would not start"
_NEAR_COPY = 0.87  # about one wrong letter in eight


@dataclass(frozen=True)
class Table:
    version: Version
    query: dict[str, str]
    """The type of each setting, by name. So are the next two."""
    server: dict[str, str]
    merge_tree: dict[str, str]
    obsolete: dict[str, str]
    """Query settings that a server accepts and ignores."""
    choices: dict[str, list[str]]
    """The values of each type that is a choice."""
    privileges: dict[str, str]
    """The narrowest level at which each is granted, by name or alias in capitals."""


@cache
def table() -> Table:
    stored = json.loads(files(__package__).joinpath("table.json").read_text(encoding="utf-8"))

    def by_name(section: str) -> dict[str, str]:
        return {name: kind for kind, names in stored[section].items() for name in names}

    return Table(
        version=version_numbers(stored["version"]),
        query=by_name("query"),
        server=by_name("server"),
        merge_tree=by_name("merge_tree"),
        obsolete=by_name("obsolete"),
        choices=stored["choices"],
        privileges=by_name("privileges"),
    )


def unknown(
    path: str,
    what: str,
    word: str,
    known: Collection[str],
    version: str,
    effect: str = STOPS,
    *,
    patches_add: bool = True,
) -> Notice:
    """For a word that the table lacks: an error, unless the manifest's version may well have it.

    A later series may have anything. Any other may have a few more, but hardly a near copy.
    `patches_add` is false for a kind of word that only a new series brings.
    """
    series = table().version[:2]
    wanted = version_numbers(version)
    close = nearest(word, known, likeness=0.7)
    hint = f"Did you mean {close}?" if close else ""
    is_misspelt = close is not None and nearest(word, [close], _NEAR_COPY) is not None
    is_later = not wanted or is_older(series, wanted)
    lacks = f"ClickHouse {dotted(table().version[:3])} has no {what}"
    precision = 3 if patches_add else 2
    if (is_misspelt and not is_later) or wanted[:precision] == table().version[:precision]:
        return error(path, f"{lacks}, and {effect}", hint)
    return warning(path, f"{lacks}. Unless {version} has, {effect}", hint)
