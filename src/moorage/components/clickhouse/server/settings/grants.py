"""The grants that a server accepts in its users' file. With any other it does not start."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.base.notices import Notice, error
from moorage.components.clickhouse.server.settings.table import STOPS, table, unknown

# Quoted names and comments give way to a plain name and a space, so that patterns can do the rest.
_QUOTED_OR_COMMENT = re.compile(
    r"(?P<name>`(?:[^`\\]|\\.|``)+`|\"(?:[^\"\\]|\\.|\"\")+\")|(?P<text>'(?:[^'\\]|\\.)*')"
    r"|--[^\n]*|/\*.*?\*/",
    re.DOTALL,
)
_NAME = r"(?![0-9]+\b)[A-Z0-9_$]+"
_COLUMNS = rf"\({_NAME}(?:,{_NAME})*\)"
_PRIVILEGE = rf"[A-Z0-9_ ]+?(?:{_COLUMNS})?"
_STATEMENT = re.compile(
    r"(?:GRANT|REVOKE(?: GRANT OPTION FOR)?) (.*?)(?: ?\bWITH (?:GRANT|REPLACE) OPTION)*;*"
)
_ELEMENT = re.compile(rf"({_PRIVILEGE}(?:,{_PRIVILEGE})*) ?\bON\b ?([^,]+)(?:,(?!$)|$)")
_TARGETS = {
    "GLOBAL": r"\*\.\*",
    "DATABASE": rf"\*|{_NAME}\*?\.\*",
    "TABLE": rf"(?:{_NAME}\.)?{_NAME}\*?",
}
_WIDEST_FIRST = ("GLOBAL", "DATABASE", "TABLE", "COLUMN")
_PARAMETER = rf"\*|\*\.\*|{_NAME}\*?(?:\(''\))?"  # a user, a named collection, an engine


def check_grant(path: str, grant: str, version: str) -> Iterator[Notice]:
    text = _simplified(grant)
    statement = _STATEMENT.fullmatch(text)
    rest = statement[1] if statement else ""
    if re.search(r"\bON\b.*[ *]\b(TO|FROM) \S", rest):
        yield error(path, f"names who gets it, so {STOPS}", "Leave TO or FROM out")
    elif re.match(r"ON CLUSTER\b", rest) or re.search(r"\bON CLUSTER \S", rest):
        yield error(path, f"has ON CLUSTER, so {STOPS}", "Leave it out: every server gets it")
    elif not rest.startswith("CURRENT GRANTS"):
        yield from _elements(path, rest, version)


def _simplified(grant: str) -> str:
    """In capitals, with single spaces, and none around punctuation."""

    def plain(found: re.Match[str]) -> str:
        return " QUOTED " if found["name"] else "''" if found["text"] else " "

    words = " ".join(_QUOTED_OR_COMMENT.sub(plain, grant).upper().split())
    return re.sub(r" (?=[.,();])|(?<=[.,(]) |(?<=QUOTED) (?=\*)", "", words)


def _elements(path: str, text: str, version: str) -> Iterator[Notice]:
    """Each is `privileges ON target`, and commas join them."""
    start = 0
    while element := _ELEMENT.match(text, start):
        for name, columns in re.findall(r"([^,(]+)(\(.*?\))?", element[1]):
            yield from _privilege(path, name.strip(), bool(columns), element[2], version)
        start = element.end()
    if not text or start < len(text):
        cause = f"is not of the form GRANT privileges ON database.table, so {STOPS}"
        yield error(
            path, cause, "Name each target with its own privileges. Roles cannot be granted"
        )


def _privilege(
    path: str, name: str, has_columns: bool, target: str, version: str
) -> Iterator[Notice]:
    privileges = table().privileges
    narrowest = privileges.get(name)
    if narrowest is None:
        yield unknown(path, f"privilege {name}", name, privileges, version, patches_add=False)
    elif narrowest not in _WIDEST_FIRST:
        if has_columns or not re.fullmatch(_PARAMETER, target):
            yield error(path, f"{name} takes one name or * after ON, so {STOPS}")
    else:
        level = next((key for key, form in _TARGETS.items() if re.fullmatch(form, target)), None)
        if level is None:
            cause = f"what follows ON is not *.*, database.* or database.table, so {STOPS}"
            yield error(path, cause, "Put a name with other characters in backticks: `my-db`.*")
        elif has_columns and (level != "TABLE" or narrowest != "COLUMN"):
            yield error(path, f"{name} cannot be granted on columns of that, so {STOPS}")
        elif _WIDEST_FIRST.index(level) > _WIDEST_FIRST.index(narrowest):
            wider = "*.*" if narrowest == "GLOBAL" else "database.*"
            cause = f"{name} cannot be granted on a {level.lower()}, so {STOPS}"
            yield error(path, cause, f"Grant it ON {wider}")
