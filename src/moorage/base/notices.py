"""What moorage says about a manifest or a run, with the place it refers to."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

Level = Literal["error", "warning", "note"]

_LOGIN = re.compile(r"(?<=://)(?:[^/\s:@]*+:(?:(?!://)\S)*|[^/\s]+)@(?!sha256:)")
# A placeholder, a number with its unit, or something too short.
_NO_PASSWORD = re.compile(r"<[-\w ]+>|[-.0-9]+ ?[A-Za-z]{0,3}|.{0,5}")


def quoted(refused: str) -> str:
    """How a message names a refused value, which may be a password in the wrong field."""
    return repr(refused) if _NO_PASSWORD.fullmatch(refused) else "the value"


def without_logins(text: str) -> str:
    """With the user and password of each URL hidden."""
    return _LOGIN.sub("(hidden)@", text)


@dataclass(frozen=True, order=True)
class Position:
    """Where a value was written: a place in a file, or a flag (which has no line)."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


@dataclass(frozen=True)
class Notice:
    """One message. `field` is a path from the manifest's root, such as `spec.users[0].name`."""

    level: Level
    message: str
    field: str = ""
    fix: str = ""
    position: Position | None = None

    def __post_init__(self) -> None:
        for part in ("message", "field", "fix"):
            object.__setattr__(self, part, without_logins(getattr(self, part)))

    def __str__(self) -> str:
        lead = "".join(f"{part}: " for part in (self.position, self.field) if part)
        return f"{lead}{self.message}" + (f". {self.fix}" if self.fix else "")


def error(field: str, message: str, fix: str = "") -> Notice:
    """Something that stops the run before any write."""
    return Notice("error", message, field, fix)


def warning(field: str, message: str, fix: str = "") -> Notice:
    return Notice("warning", message, field, fix)


def note(field: str, message: str, fix: str = "") -> Notice:
    return Notice("note", message, field, fix)


def no_effect(field: str, reason: str) -> Notice:
    """The warning for a field that is valid but does nothing in this combination."""
    return warning(field, f"has no effect {reason}")
