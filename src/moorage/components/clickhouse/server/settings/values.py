"""Whether ClickHouse can read a text as a value of a setting's type."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from moorage.base.notices import Notice, error, quoted
from moorage.components.clickhouse.server.settings.table import table, unknown

REMOVED = ("_remove_", "_removed_")  # the operator's words for dropping an element

_LARGEST = 2.0**64
_SIZE = r"\+?([0-9]+)(?:([kKMGT])(i?))?"
_FLOAT = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_BOOL = r"0|1|(?i:true|false)"
_WHOLE = "a whole number, which may end in K, M, G or T, or in Ki, Mi, Gi or Ti"
# By type: the pattern, and what it asks for.
_FORMS = {
    "Bool": (_BOOL, "0, 1, true or false"),
    "BoolAuto": (f"{_BOOL}|auto", "0, 1, true, false or auto"),
    "Char": (r"[\x00-\x7f]?", "one character"),
    "CachePolicy": ("LRU|SLRU|", "LRU or SLRU"),
    "Digits": ("[0-9]+", "a whole number"),
    "Double": (_FLOAT, "a number"),
    "Float": (_FLOAT, "a number"),
    "FloatAuto": (f"{_FLOAT}|auto", "a number or auto"),
    "Int32": (f"-?{_SIZE}", _WHOLE),
    "Int64": (f"-?{_SIZE}", _WHOLE),
    "MaxThreads": (f"{_SIZE}|auto.*", "a whole number or auto"),
    "Milliseconds": (_SIZE, "a whole number of milliseconds"),
    "NonZeroUInt64": (rf"(?=\+?0*[1-9]){_SIZE}", "a whole number above 0"),
    "Port": ("[0-9]{1,5}", "a port's number"),
    "Switch": ("[0-9]+|(?i:true|false|yes|no|on|off)", "0, 1, true or false"),
    "Seconds": (_FLOAT, "a number of seconds"),
    "UInt32": (_SIZE, _WHOLE),
    "UInt64": (_SIZE, _WHOLE),
    "UInt64Auto": (f"{_SIZE}|auto", "a whole number or auto"),
}
_LISTS = ("JoinAlgorithm", "MySQLDataTypesSupport")  # several choices, with commas between


def check_value(path: str, kind: str, text: str, version: str) -> Iterator[Notice]:
    if text in REMOVED:
        return
    if kind in _FORMS:
        pattern, wanted = _FORMS[kind]
        if not re.fullmatch(pattern, text):
            cause = f"a server cannot read {quoted(text)} here, and would not start"
            yield error(path, cause, f"Give {wanted}")
    elif kind == "Timezone":
        zones = table().choices[kind]
        if text and text not in zones and not text.startswith("Fixed/UTC"):
            yield unknown(path, "such time zone", text, zones, version, patches_add=False)
    elif choices := table().choices.get(kind):
        for word in re.findall(r"[^,\s]+", text) if kind in _LISTS else [text]:
            if word not in choices:
                what = f"such value (it has {', '.join(map(repr, choices))})"
                yield unknown(path, what, word, choices, version, patches_add=False)


def number(text: object) -> float | None:
    """The value of `13`, `0.5` or `4Gi`. None for anything else."""
    if size := re.fullmatch(_SIZE, str(text)):
        power = "KMGT".index(size[2].upper()) + 1 if size[2] else 0
        return min(float(size[1]) * float((1024 if size[3] else 1000) ** power), _LARGEST)
    return min(float(str(text)), _LARGEST) if re.fullmatch(_FLOAT, str(text)) else None


_MARKUP = re.compile(r"[&<]|]]>")
_ESCAPED = re.compile(r"&(amp|lt|gt|quot|apos);")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_STOPS = "holds '&', '<' or ']]>', with which no server can load its configuration"


def password_text(text: str) -> str:
    """An escape would load, but the password would then differ from the one in the Secret."""
    if _MARKUP.search(text):
        raise ValueError(f"{_STOPS}. Choose a password without them")
    if "\r" in text:
        raise ValueError("holds a carriage return, which ClickHouse reads as a line feed")
    return setting_text(text)


def setting_text(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("holds a control character, which ClickHouse's XML files cannot")
    if _MARKUP.search(_ESCAPED.sub("_", text)):
        raise ValueError(f"{_STOPS}. Write them as &amp;, &lt; and ]]&gt;")
    return text


def hash_text(digits: int) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(f"[0-9a-fA-F]{{{digits}}}", text):
            raise ValueError(f"is not the hash that passwordType names: {digits} hex digits")
        return text

    return check
