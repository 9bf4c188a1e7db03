"""How a line that is wider than the terminal goes onto several."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Self

_PROGRAM = "(kubectl|helm|moorage|mv) "
_COMMAND = re.compile(f" +{_PROGRAM}")
_QUOTED_COMMAND = re.compile(f" *`{_PROGRAM}")
_SHELL_WORD = r"""(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
_FLAG = r"(?:--?[a-z][-\w]* (?!-))?"  # stays with its value
_FIELD_STEP = r"\.?[^.\[\]/]+|\[[^\]]*\]:?"


class Shaped(str):
    """Text that knows its own lines for a terminal of some width."""

    lines: Callable[[int], list[str]]

    def __new__(cls, text: str, lines: Callable[[int], list[str]]) -> Self:
        shaped = super().__new__(cls, text)
        shaped.lines = lines
        return shaped


def verbatim(text: str) -> str:
    """A value or a document, which a line break would change."""
    return Shaped(text, lambda width: text.split("\n"))


def fold(text: str, width: int) -> list[str]:
    if isinstance(text, Shaped):
        return text.lines(width)
    return [part for line in text.split("\n") for part in fold_line(line, width)]


def fold_line(line: str, width: int, rest: str | None = None) -> list[str]:
    """An indented command stays one that can be pasted. `rest` leads the further lines of prose."""
    if _COMMAND.match(line):
        return fold_command(line, width)
    return fold_prose(line, width, _indent(line) + "  " if rest is None else rest)


def fold_prose(line: str, width: int, rest: str, *, splits_fields: bool = True) -> list[str]:
    """Between words, and outside backquotes. A field's path that is too long breaks between its
    steps. A URL or a file's path is never cut.
    """
    if len(line) <= width:
        return [line]
    room = width - len(rest)
    pieces: list[str] = []
    for phrase in re.findall(rf" *(?:[^\s`]*`[^`]*`\S*|{_FLAG}\S+)", line):
        stays_whole = len(phrase.strip()) <= room or _QUOTED_COMMAND.match(phrase)
        for word in [phrase] if stays_whole else re.findall(r" *\S+", phrase):
            steps = re.findall(_FIELD_STEP, word)
            is_long = len(word.strip()) > room if pieces else len(word) > width
            is_field = splits_fields and not stays_whole and "".join(steps) == word
            pieces += steps if is_long and is_field else [word]
    return [
        part
        for one in _filled(pieces, width, rest)
        for part in (fold_command(one, width) if _QUOTED_COMMAND.match(one) else [one])
    ]


def fold_command(line: str, width: int) -> list[str]:
    """With the shell's backslashes, and never inside quotes."""
    words = re.findall(rf" *{_FLAG}{_SHELL_WORD}", line)
    if len(line) <= width or "".join(words) != line or " #" in line:
        return [line]
    rest = _indent(line) + "  "
    *others, last = _filled(words, width - len(" \\"), rest)
    return [*(f"{other} \\" for other in others), last]


def _indent(line: str) -> str:
    return " " * (len(line) - len(line.lstrip(" ")))


def _filled(pieces: Sequence[str], width: int, rest: str) -> list[str]:
    """Each piece brings the spaces before it."""
    lines = [pieces[0] if pieces else ""]
    for piece in pieces[1:]:
        if len(lines[-1] + piece) <= width:
            lines[-1] += piece
        else:
            piece = piece.lstrip(" ")
            spare = width - len(piece)  # a long word gives up indentation, if it then fits
            lines.append((rest[:spare] if spare >= 0 else rest) + piece)
    return lines
