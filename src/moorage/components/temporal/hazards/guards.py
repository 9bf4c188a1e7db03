"""What the API server itself can refuse of a Temporal's config."""

from __future__ import annotations

import re

from moorage.base.objects import Json, Query, dig
from moorage.blueprint import HazardType
from moorage.blueprint.object_rules import Guard
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.observed import CONFIG_KEY

_WORD = r"[-\w.:]+"


def _in_config(hazards: tuple[HazardType, ...], *keys: str) -> Guard:
    """Guards the first value of each key. The config is text, and the default store comes first."""
    patterns = [rf'\b(?:{key}): *"?{_WORD}' for key in keys]

    def value_of(obj: Json) -> str:
        found = (
            re.search(pattern, dig(obj, "data", CONFIG_KEY, default="")) for pattern in patterns
        )
        return "/".join(re.findall(_WORD, match[0])[-1] for match in found if match)

    config = f"self.?data[?'{CONFIG_KEY}'].orValue('')"
    values = (f"{config}.find(r'{pattern}').find(r'{_WORD}$')" for pattern in patterns)
    return Guard(
        hazards=hazards,
        objects=Query("v1", "ConfigMap"),
        value=" + '/' + ".join(values),
        value_of=value_of,
    )


GUARDS = (
    _in_config((catalogue.CHANGE_SHARDS,), "numHistoryShards"),
    _in_config(
        (catalogue.CHANGE_DATABASE, catalogue.CHANGE_DATABASE_HOST),
        "connectAddr|hosts",
        "databaseName|keyspace",
    ),
)
