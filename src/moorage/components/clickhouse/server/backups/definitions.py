"""Reads a backup's CREATE statements, as `definitions.sql` reports them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

Name = tuple[str, ...]
"""A database, or a database and a table."""
_TOKEN = re.compile(r"`(?:[^`\\]|\\.)*`|\w+|\S", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "0": "\0"}


@dataclass(frozen=True)
class Definition:
    name: Name
    spelling: str
    """The name as the Jobs list it: each part in quotes, with a tab between them."""
    is_view: bool
    engine: str
    """Empty for a view that has no table of its own, and for a table function."""
    cluster: str | None
    """Of a Distributed table."""
    target: Name | None
    """The table that it passes its rows on to."""
    reads: frozenset[Name]


def parse(spelling: str, bare: str, arguments: Sequence[str]) -> Definition:
    """`bare` is the statement without its string literals, and `arguments` are the engine's."""
    name = tuple(map(json.loads, spelling.split("\t")))
    tokens = _TOKEN.findall(bare)
    outer = list(_outside_brackets(tokens))
    end = next((n for n in outer if tokens[n] == "AS"), len(tokens))
    head = [tokens[n] for n in outer if n < end]
    engine = next((c for a, b, c in _triples(head) if (a, b) == ("ENGINE", "=")), "")
    is_view = head[2:3] == ["VIEW"]
    given = [_unquoted(argument) for argument in arguments]
    cluster = "".join(given[:1]) if engine == "Distributed" else None
    target: Name | None = None
    if engine in ("Buffer", "Distributed", "Alias") and given:
        *database, table = given[1:3] if engine == "Distributed" else given[:2]
        target = ("".join(database) or name[0], table)
    elif is_view:
        places = (head[n + 1 : n + 4] for n, token in enumerate(head) if token == "TO")
        target = next((one for place in places for one in _names(place)), None)
    reads = frozenset(_names(tokens[end:]))
    return Definition(name, spelling, is_view, engine, cluster, target, reads)


def _outside_brackets(tokens: Sequence[str]) -> Iterator[int]:
    depth = 0
    for position, token in enumerate(tokens):
        depth += token == "("
        if not depth:
            yield position
        depth -= token == ")"


def _triples(tokens: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    return zip(tokens, tokens[1:], tokens[2:], strict=False)


def _names(tokens: Sequence[str]) -> Iterator[Name]:
    """ClickHouse stores each table's name with its database."""
    return ((_unquoted(a), _unquoted(c)) for a, b, c in _triples(tokens) if b == ".")


def _unquoted(token: str) -> str:
    if token[0] not in "`'":
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
