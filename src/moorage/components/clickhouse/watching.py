"""Which namespaces an Altinity operator watches, read from its own configuration."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import yaml

from moorage.base.objects import Json, Query, Ref, dig

OPERATOR_LABELS = (
    {"app.kubernetes.io/name": "altinity-clickhouse-operator"},  # the chart
    {"app": "clickhouse-operator"},  # the plain manifests
)


@dataclass(frozen=True)
class Operator:
    ref: Ref
    patterns: tuple[str, ...]

    def watches(self, namespace: str) -> bool:
        if not self.patterns:
            return self.ref.namespace in (namespace, "kube-system")
        return any(_matches(pattern, namespace) for pattern in self.patterns)


def _matches(pattern: str, namespace: str) -> bool:
    try:
        return re.search(pattern, namespace) is not None
    except re.error:
        return False


def operators(find: Callable[[Query], list[Json]]) -> Iterator[Operator]:
    for labels in OPERATOR_LABELS:
        for deployment in find(Query("apps/v1", "Deployment", labels=labels)):
            ref = Ref.of(deployment)
            name = dig(deployment, "spec", "template", "spec", "volumes", 0, "configMap", "name")
            config = find(Query("v1", "ConfigMap", ref.namespace, name)) if name else []
            yield Operator(ref, patterns_in(dig(config, 0, "data", "config.yaml", default="")))


@lru_cache  # every installation asks which operator watches it
def patterns_in(config: str) -> tuple[str, ...]:
    try:
        parsed = yaml.load(config, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError:
        return ()
    namespaces = dig(parsed, "watch", "namespaces", default=[])
    listed = (namespaces.get("include") or []) if isinstance(namespaces, dict) else namespaces
    return tuple(map(str, listed))
