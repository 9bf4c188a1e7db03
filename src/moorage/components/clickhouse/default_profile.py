"""The profile `default` that the operator gives every server, and where it changes results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from moorage.base.objects import Json, Query, Ref, dig
from moorage.blueprint import Fact, Facts, Lookup
from moorage.components.clickhouse.watching import OPERATOR_LABELS, Operator, patterns_in

FILE = "02-clickhouse-default-profile.xml"  # the chart's name for it
# With the first, FINAL returns superseded rows of other partitions. With the second, rows that
# a Distributed table has taken for its own server's shard wait in a queue, unseen by any query.
CHARTS = {"do_not_merge_across_partitions_select_final": "1", "prefer_localhost_replica": "0"}
STOCK = {"do_not_merge_across_partitions_select_final": "0", "prefer_localhost_replica": "1"}
# The rest of the chart's profile, which changes no result.
_TUNING = {
    "connect_timeout_with_failover_ms": 1000,
    "distributed_aggregation_memory_efficient": 1,
    "load_balancing": "nearest_hostname",
    "log_queries": 1,
    "os_thread_priority": 2,
    "parallel_view_processing": 1,
}
OURS = "\n".join(
    [
        "<clickhouse><profiles><default>",
        *(f"  <{name}>{value}</{name}>" for name, value in _TUNING.items()),
        "</default></profiles></clickhouse>",
    ]
)
_TOPIC = "altinity-default-profile"


def departures(files: Mapping[str, Any]) -> dict[str, str]:
    """Those of CHARTS that the chart's file has. What another file names is someone's choice."""
    others = "".join(str(text) for name, text in files.items() if name != FILE)
    with contextlib.suppress(ElementTree.ParseError):
        root = ElementTree.fromstring(str(files.get(FILE)))
        return {
            name: value
            for name, value in CHARTS.items()
            if root.findtext(f"profiles/default/{name}", "").strip() == value and name not in others
        }
    return {}


def fact(operator: Operator, departing: Mapping[str, str]) -> Fact:
    return Fact(_TOPIC, str(operator.ref), {"operator": operator, "departures": departing})


def _facts(config_maps: Sequence[Json]) -> Iterator[Fact]:
    data = {(Ref.of(one).namespace, Ref.of(one).name): one.get("data") for one in config_maps}
    for (namespace, name), files in data.items():
        if config := dig(files, "config.yaml"):
            ref = Ref("apps/v1", "Deployment", name.removesuffix("-files"), namespace)
            if (users := (namespace, f"{ref.name}-usersd-files")) in data:
                yield fact(Operator(ref, patterns_in(config)), departures(data[users] or {}))


LOOKUP = Lookup(_TOPIC, Query("v1", "ConfigMap", labels=OPERATOR_LABELS[0]), _facts)


def operators(facts: Facts) -> list[Operator]:
    """Those of the run and of the cluster."""
    return [one.data["operator"] for one in facts.about(_TOPIC)]


def corrections(facts: Facts, namespace: str) -> dict[str, str]:
    """What an installation must set itself: all of STOCK, unless its operator is known."""
    known = [one.data for one in facts.about(_TOPIC) if one.data["operator"].watches(namespace)]
    return {
        name: value
        for name, value in STOCK.items()
        if not known or any(name in one["departures"] for one in known)
    }
