"""How the values of settings, users, profiles and quotas are written for the operator."""

from __future__ import annotations

from typing import Any

from moorage.base.objects import Json, dig, map_leaves, merge
from moorage.components.clickhouse.server.spec.values import Settings

SECTIONS = ("settings", "users", "profiles", "quotas")
_XML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LISTS = ("/networks/ip", "/grants/query")


def escaped(settings: Settings, prefix: str = "") -> Json:
    """The operator pastes values into XML files as they are."""
    texts = map_leaves(settings, lambda text: text.translate(_XML))
    return {prefix + key: value for key, value in texts.items()}


def as_text(value: Any, key: str = "") -> Any:
    """The operator writes the same XML for 1, "1" and ["1"]."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return list(map(as_text, value))
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return [text] if key.endswith(_LISTS) else text


def spelt_as(live: Json | None, body: Json) -> Json:
    """With the live spelling of each value that stays, so that adopting rewrites none."""
    for section in SECTIONS:
        ours = dig(body, "spec", "configuration", section, default={})
        present = dig(live, "spec", "configuration", section, default={})
        if same := {k: v for k, v in present.items() if as_text(v, k) == ours.get(k)}:
            body = merge(body, {"spec": {"configuration": {section: same}}})
    return body
