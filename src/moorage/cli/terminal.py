"""Writing to the terminal: results to stdout, all else to stderr, colour only on a terminal."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

from moorage.base.notices import Notice
from moorage.cli import folding
from moorage.errors import MoorageError

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_LEVEL_STYLES = {"error": "red", "warning": "yellow", "note": "cyan"}
_ALIKE_SHOWN = 3
_WATCH_SECONDS = 5
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Line = str | tuple[str, str]
"""Text, or text with its style."""


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def shown(text: str, stream: TextIO) -> str:
    """Folded for a terminal. Elsewhere a line stays whole, for grep and editors."""
    if is_terminal(stream):
        text = "\n".join(folding.fold(text, _columns(stream)))
    return _CONTROL.sub("?", text)  # text from a cluster must not steer the terminal


def _columns(stream: TextIO) -> int:
    asked = os.environ.get("COLUMNS", "")
    return (int(asked) if asked.isdecimal() else os.get_terminal_size(stream.fileno())[0]) or 80


def write(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    coloured = is_terminal(stream) and not os.environ.get("NO_COLOR")
    for line in lines:
        text, style = (line, "") if isinstance(line, str) else line
        text = shown(text, stream)
        stream.write(f"\033[{_CODES[style]}m{text}\033[0m\n" if style and coloured else f"{text}\n")
    stream.flush()


def write_verbatim(texts: Iterable[str]) -> None:
    write(map(folding.verbatim, texts))


def keep_showing(look: Callable[[], list[Line]]) -> None:
    """Until Ctrl-C. A terminal is drawn anew; a file or pipe gets each new state."""
    last = None
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            try:
                lines = look()
            except MoorageError as problem:
                lines = [(f"error: {problem}", "red")]
            if lines != last:
                sys.stdout.write("\033[H\033[2J" if is_terminal(sys.stdout) else "")
                write([(f"As of {time.strftime('%X')}", "dim"), *lines])
            last = lines
            time.sleep(_WATCH_SECONDS)


def say(*lines: Line) -> None:
    write(lines, sys.stderr)


def wrapped(text: str, first: str = "", rest: str = "  ") -> str:
    """`first` leads its first line, and `rest` the others, those that a terminal adds included."""
    leads = itertools.chain([first], itertools.repeat(rest))
    lines = [lead + one for lead, one in zip(leads, text.splitlines() or [""], strict=False)]

    def folded(width: int) -> list[str]:
        return [
            part
            for number, line in enumerate(lines)
            for part in (
                folding.fold_line(line, width)
                if number and line.startswith(f"{rest} ")  # a command or a log
                else folding.fold_prose(line, width, rest)
            )
        ]

    return folding.Shaped("\n".join(lines), folded)


def sentence(phrase: str) -> str:
    """With a capital, unless it starts with a name such as `config.d/storage.xml`."""
    starts_with_word = re.match(r"[a-z]+('s)?,? ", phrase)
    return f"{phrase[0].upper()}{phrase[1:]}." if starts_with_word else f"{phrase}."


def show_notices(notices: Iterable[Notice]) -> None:
    alike: dict[object, list[Notice]] = {}
    for notice in dict.fromkeys(notices):
        # A note may hold for a whole fleet. Any other notice names a place to mend.
        place = None if notice.level == "note" else notice.position
        alike.setdefault((place, notice.field, notice.fix or notice.message), []).append(notice)
    for group in alike.values():
        if len(group) > _ALIKE_SHOWN + 1:
            more = f"and {len(group) - _ALIKE_SHOWN} more like these"
            group[_ALIKE_SHOWN:] = [Notice(group[0].level, more)]
    for notice in (notice for group in alike.values() for notice in group):
        say((wrapped(f"{notice.level}: {notice}"), _LEVEL_STYLES[notice.level]))


def write_json(data: Any) -> None:
    sys.stdout.write(json.dumps(data, indent=2) + "\n")


def write_yaml(documents: Iterable[Any]) -> None:
    from moorage.charts.documents import dump_yaml

    sys.stdout.write(dump_yaml(documents))


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """The first row is the heading. On too narrow a terminal, each cell gets a line instead."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        (
            indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
    widest = max(map(len, lines), default=0)

    def shaped(line: str, row: Sequence[str]) -> str:
        def folded(width: int) -> list[str]:
            if widest <= width:
                return [line]
            cells = zip(rows[0][1:], row[1:], strict=True)
            named = [f"{indent}  {name.lower()}: {cell}" for name, cell in cells if cell]
            stacked = [indent + row[0], *(() if row is rows[0] else named)]
            return folding.fold("\n".join(stacked), width)

        return folding.Shaped(line, folded)

    return list(map(shaped, lines, rows))
