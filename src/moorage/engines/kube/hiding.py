"""Hides what looks like a credential in objects that are not Secrets, such as adopted ones."""

from __future__ import annotations

import re
from typing import Any

HIDDEN = "(hidden)"
_SENSITIVE = re.compile(
    r"(password(_\w+_hex)?|passwd|access_?key|account_?key|token|private_?key|client_?secret)\W*(\.value)?$",
    re.IGNORECASE,
)


def hidden(value: Any, path: str = "") -> Any:
    """`path` is where the value stands, which may itself say that it is one."""
    if isinstance(value, dict):
        # A variable is a name beside a value.
        return {
            key: hidden(item, str(value.get("name", "")) if key == "value" else key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [hidden(item, path) for item in value]
    return HIDDEN if isinstance(value, str) and _SENSITIVE.search(path) else value
