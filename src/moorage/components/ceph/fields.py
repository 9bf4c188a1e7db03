"""Field types of the two Ceph kinds."""

from __future__ import annotations

import re
import warnings
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from moorage.manifest.fields import matches, reads_as_text

# Regular expression syntax that Python accepts and Go, in which Rook is written, does not.
_NOT_IN_GO = re.compile(r"\(\?(<?[=!]|[>#(]|P=)|\\[1-9Z]|[*+?}]\+")


def compiled(pattern: str) -> re.Pattern[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about Go's [[:digit:]]
        return re.compile(pattern)


def _go_pattern(pattern: str) -> str:
    try:
        compiled(pattern)
    except (re.error, OverflowError) as problem:
        raise ValueError(f"{pattern!r} is not a regular expression: {problem}") from None
    if found := _NOT_IN_GO.search(re.sub(r"\\[^1-9Z]", "x", pattern)):
        raise ValueError(f"Rook's regular expressions (RE2) have no {found[0]}")
    return pattern


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Setting = Annotated[str, BeforeValidator(_as_text)]
"""Rook and Kubernetes take only text, where people write numbers and booleans too."""
DiskPattern = Annotated[
    str,
    matches(r"[ -~]+", "a regular expression on one line, such as ^sd[b-z]$", 1000),
    AfterValidator(_go_pattern),
]
Device = Annotated[str, matches(r"[!-~]+", "a device such as sdb or /dev/disk/by-id/NAME")]
HostPath = Annotated[str, matches(r"(/\.?\w[-\w.]*)+/?", "an absolute path such as /var/lib/name")]
# Charts before 1.18 write these unquoted.
MountOption = Annotated[
    str,
    matches(
        r"[a-z][-a-z0-9_]*(=[-\w./:|]*\w)?", "a mount option such as discard or ms_mode=secure"
    ),
    AfterValidator(reads_as_text),
]
Copies = Annotated[int, Field(ge=1, le=7)]
