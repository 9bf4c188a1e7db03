"""Hides what looks like a credential outside a Secret, as in adopted objects and chart values."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

HIDDEN = "(hidden)"
_SENSITIVE = re.compile(
    r"(password(_\w+_hex)?|passwd|(access|account|api|private)_?key|token|client_?secret"
    r"|secret\.value|key_hex|/secret)\W*(\.value)?$",
    re.IGNORECASE,
)
_VARIABLE = (
    r"(^|[_\[])(PWD?|PASS|PASSPHRASE|SECRET|KEY|CREDENTIALS?|PAT|DSN|AUTH_CONFIG|CONNECTION_STRING"
    r"|OTLP_HEADERS|WEBHOOK(_URL)?)(\]\.value)?$"
)
_WORD = r"(?:password(?:_\w+_hex)?|passwd|secret|(?:access|account|api)[-_]?key|key_hex|token)"
_OPTION = re.compile(rf"--?[-\w]*{_WORD}", re.IGNORECASE)
# A template or a variable is no credential.
_LITERAL = r"(?![\"']?[{$])"
_ONE_WORD = rf"""{_LITERAL}(?:"[^"\n]*"|'[^'\n]*'|[^\s;"']+)"""
# What leads up to a credential, and the credential.
_IN_TEXT = (
    (r"://[^/\s:@]*:", r"[^/\s]+(?=@)"),
    (r"://", r"[-\w]{16,}(?=@)"),
    (r"hooks\.slack\.com/services/", r"[\w/]+"),
    (rf"{_WORD}>\s*<!\[CDATA\[", r"[\s\S]+?(?=]]>)"),
    (rf"(?:{_WORD}|<identity|connection_string)>", r"(?!\s*<)[^<]+(?=</)"),
    (rf'{_WORD}" *: *"', rf'{_LITERAL}(?:[^"\\]|\\.)+'),
    # In a config file it runs to the end of the line, and in a command to the end of the word.
    (rf"{_WORD}'?(?:: +| += *)|(?m:^)[ \t]*(?-i:[a-z_.]*{_WORD})=", rf"{_LITERAL}\S.*"),
    (rf"{_WORD}=|--[-\w]*{_WORD} +(?!-)", _ONE_WORD),
    (r"\b(?:mysql\w*|mariadb|login) [^;&|\n]*?(?<= )-p *(?!-)", _ONE_WORD),
    (r"(?<![-\w])(?:-u|--user) +[\"']?[-\w.@]*[a-z][-\w.@]*:", rf"{_LITERAL}[^\s\"']+"),
    (r"Authorization[\"':= ]+(?:Bearer|Basic|token) +", rf"{_LITERAL}[^\s\"';]+"),
    (r"\b", r"(?:gh[oprsu]_|github_pat_|glpat-|xox[abpr]-)[-\w]{6,}"),
    (r"(?m:^)kind: Secret\n[\s\S]*?\n(?:string)?data:\n +", r".*(?:\n +.*)*"),
    (r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*", r"[\s\S]+?(?=\s*-----END)"),
)


def is_identifier(value: Any) -> bool:
    """An ARN names a role or a secret, and opens neither."""
    return (
        isinstance(value, str) and re.fullmatch(r"arn:aws[-\w]*:[-\w:/+=,.@*]+", value) is not None
    )


def _names_a_secret(path: str, value: Any) -> bool:
    """Altinity's `k8s_secret_password: namespace/secret/key`."""
    return "k8s_secret_" in path and re.fullmatch(r"[-\w.]+(/[-\w.]+){1,2}", str(value)) is not None


def _place(holder: dict[str, Any], key: str, path: str) -> str:
    """What an entry is called. A variable is a name beside a value."""
    return str(holder.get("name") or f"{path}.value") if key == "value" else key


def _is_options_value(before: Any, item: Any) -> bool:
    is_literal = isinstance(item, str) and not item.startswith(("-", "$", "{"))
    return is_literal and isinstance(before, str) and _OPTION.fullmatch(before) is not None


def hidden(value: Any, path: str = "") -> Any:
    """`path` is where the value stands, which may itself say that it is one."""
    if isinstance(value, dict):
        return {key: hidden(item, _place(value, key, path)) for key, item in value.items()}
    if isinstance(value, list):
        return [hidden(item, path) for item in value]
    is_text = isinstance(value, str) and not is_identifier(value)
    return HIDDEN if is_text and _SENSITIVE.search(path) else value


def shown(value: Any, path: str, mask: str = HIDDEN) -> Any:
    """Where hiding too much costs little: also variables, numbers, URLs and config files."""
    if isinstance(value, dict):
        held = ("data", "stringData") if value.get("kind") == "Secret" else ()
        return {
            key: dict.fromkeys(item, mask)
            if key in held and isinstance(item, dict)
            else shown(item, _place(value, key, path), mask)
            for key, item in value.items()
        }
    if isinstance(value, list):
        # Among a command's arguments, a value follows its option.
        pairs = zip([None, *value], value, strict=False)
        return [
            mask if _is_options_value(before, item) else shown(item, path, mask)
            for before, item in pairs
        ]
    return _shown_leaf(value, path, mask) if type(value) in (str, int) else value


@lru_cache(maxsize=4096)  # the installations of a fleet have most of their values in common
def _shown_leaf(value: str | int, path: str, mask: str) -> str | int:
    if value == "" or is_identifier(value) or _names_a_secret(path, value):
        return value
    is_login = path.endswith("identity") and re.fullmatch(r"[\w.-]+:(?!//)\S+", str(value))
    if is_login or _SENSITIVE.search(path) or re.search(_VARIABLE, path):
        return mask
    for lead, secret in _IN_TEXT if isinstance(value, str) else ():
        value = re.sub(f"({lead}){secret}", rf"\g<1>{mask}", str(value), flags=re.IGNORECASE)
    return value
