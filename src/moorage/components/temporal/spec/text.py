"""Text that survives the chart, which writes it unquoted, and the server, which templates it."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator

from moorage.manifest.fields import is_misread, matches


def misread(text: str) -> str:
    return f"the Temporal chart writes {text!r} unquoted, so it would not be read as text"


def _plain(text: str) -> str:
    if is_misread(text):
        raise ValueError(f"{misread(text)}. Choose another")
    return text


def _at_least_a_day(text: str) -> str:
    if int(text[:-1]) * (24 if text.endswith("d") else 1) < 24:
        raise ValueError(f"{text!r} is shorter than the one day that Temporal asks for")
    return text


_PLAIN = AfterValidator(_plain)

Host = Annotated[
    str,
    matches(r"\w[-\w.]*", "a host name or IPv4 address, with no scheme and no port"),
    _PLAIN,
]
UserName = Annotated[
    str, matches(r"\w[-\w.@]*", "a user name of letters, digits, '_', '-', '.' and '@'"), _PLAIN
]
DatabaseName = Annotated[
    str, matches(r"[A-Za-z_][-\w]*", "a name of letters, digits, '_' and '-'", 63), _PLAIN
]
IndexName = Annotated[
    str, matches(r"[a-z][-a-z0-9_]*", "a name of lower-case letters, digits, '_' and '-'"), _PLAIN
]
Url = Annotated[
    str,
    matches(
        r"https?://[-\w.:]*\w([/?][-\w./~%=?&@]*)?", "a URL such as https://example.com/a", 2000
    ),
]
Word = Annotated[str, matches(r"\w([-\w.:/@]*[\w/])?", "one word of letters, digits and '-_.:/@'")]
NamespaceName = Annotated[
    str, matches(r"[A-Za-z0-9][-\w.]*", "a name of letters, digits, '_', '-' and '.'")
]
Retention = Annotated[
    str,
    matches(r"[1-9][0-9]{0,4}[dh]", "a number of days or hours, such as 30d or 36h"),
    AfterValidator(_at_least_a_day),
]
ArchiveUri = Annotated[
    str,
    matches(
        r"((s3|gs)://\w[-\w.]*|file://(?=/))(/[-\w./]*)?",
        "an address such as s3://bucket/folder",
        1000,
    ),
]
