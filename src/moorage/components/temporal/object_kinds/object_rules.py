"""What Flux, Argo CD and the API server can check of a Temporal's objects."""

from __future__ import annotations

import re

from moorage.base.objects import Json, Query, dig
from moorage.blueprint import Crd, HazardType
from moorage.blueprint.object_rules import (
    Guard,
    Is,
    Not,
    ObjectRule,
    Readiness,
    Some,
    Test,
    all_of,
    at,
    item,
    reports,
)
from moorage.components.temporal.build.ingress import CERTIFICATE, GATEWAY, HTTP_ROUTE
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


def _ready(crd: Crd, test: Test) -> Readiness:
    return Readiness(api_version=crd.api_version, kind=crd.kind, ready=test, is_well_known=True)


_IS_ROUTED = all_of(
    *(reports(kind, conditions=item("conditions")) for kind in ("Accepted", "ResolvedRefs"))
)
RULES: tuple[ObjectRule, ...] = (
    _ready(CERTIFICATE, reports("Ready")),
    _ready(GATEWAY, reports("Programmed")),
    _ready(
        HTTP_ROUTE,
        all_of(
            Not(Is(at("status", "parents", 0), None)),
            Not(Some(at("status", "parents"), Not(_IS_ROUTED))),
        ),
    ),
    _in_config((catalogue.CHANGE_SHARDS,), "numHistoryShards"),
    _in_config(
        (catalogue.CHANGE_DATABASE, catalogue.CHANGE_DATABASE_HOST),
        "connectAddr|hosts",
        "databaseName|keyspace",
    ),
)
