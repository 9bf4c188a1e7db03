"""What in a backup takes from another system, or writes into one, with no client asking."""

from __future__ import annotations

import base64
import json
from collections.abc import Collection, Iterable, Sequence

from moorage.blueprint.backups import Backup, Connection, Contents
from moorage.components.clickhouse.server.backups import keepers
from moorage.components.clickhouse.server.backups.definitions import Definition, Name, parse
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.observed import Observed

_CONSUMERS = (
    *("Kafka", "RabbitMQ", "NATS", "S3Queue", "AzureQueue"),
    *("MaterializedPostgreSQL", "MaterializedMySQL"),
)
_FORWARDERS = ("Buffer", "Distributed", "Alias")
# Any other engine counts as another system's, so that a new one is on the safe side.
_LOCAL = (
    *("Atomic", "Ordinary", "Replicated", "Overlay", "Lazy"),
    *("Log", "TinyLog", "StripeLog", "Memory", "Null", "Set", "Join", "File", "FileLog", "Merge"),
    *("Dictionary", "EmbeddedRocksDB", "KeeperMap", "GenerateRandom", "TimeSeries"),
    *_FORWARDERS,
)


def starts_reading(one: Definition) -> bool:
    """Such a table must not be there before the tables that its views fill are loaded."""
    return one.engine in (*_CONSUMERS, "FileLog") and not one.is_view


def connected(definitions: Sequence[Definition], clusters: Collection[str]) -> dict[Name, str]:
    """What a clone must go without, and why. `clusters` are those of the clone's own servers."""
    foreign = {definition.name for definition in definitions if _is_foreign(definition)}
    found: dict[Name, str] = {}

    def is_among(name: Name, names: Collection[Name]) -> bool:
        return name in names or name[:1] in names

    def reason(one: Definition) -> str:
        if one.engine in _CONSUMERS and not one.is_view:
            return f"consumes through {one.engine}"
        if one.cluster is not None and one.cluster not in clusters:
            return f"sends rows to the cluster {one.cluster}"
        if one.is_view and one.name in foreign:
            return f"writes through {one.engine}"
        if one.target and (is_among(one.target, foreign) or is_among(one.target, found)):
            return f"writes to {'.'.join(one.target)}"
        # A view with a table of its own stays for its rows. With no source it does nothing.
        sources = sorted(name for name in one.reads if is_among(name, found))
        return f"reads {'.'.join(sources[0])}" if one.is_view and one.target and sources else ""

    while more := {
        definition.name: why
        for definition in definitions
        if definition.name not in found and (why := reason(definition))
    }:
        found |= more
    return found


def _is_foreign(one: Definition) -> bool:
    if not one.engine:
        return not one.is_view
    return one.engine not in _LOCAL and not one.engine.endswith("MergeTree")


# The operator makes these of an installation's own servers.
_OWN_CLUSTERS = ("{cluster}", "all-sharded", "all-replicated", "all-clusters")


def contents(servers: Observed, manifest: ClickHouse, backup: Backup, report: str) -> Contents:
    listed, uses_keeper, unreadable, taken = json.loads(report)
    if unreadable:
        raise ValueError(f"the definition of {unreadable} cannot be read")
    definitions = [parse(*one) for one in listed]
    clusters = {*_OWN_CLUSTERS, *(cluster["name"] for cluster in servers.clusters)}
    linked = connected(definitions, clusters)
    reading = list(filter(starts_reading, definitions))
    left_out = [definition for definition in definitions if definition.name in linked]
    uses_keeper = uses_keeper or backup.facts["needs_keeper"]
    joining = keepers.shared(manifest, servers, backup, json.loads(taken or "{}"))
    return Contents(
        connections=tuple(Connection(".".join(name), why) for name, why in sorted(linked.items())),
        mismatches_elsewhere=tuple(joining) if uses_keeper else (),
        whole={"LATER": _packed(reading), "LEFT_OUT": ""},
        unconnected={"LATER": _packed([*reading, *left_out]), "LEFT_OUT": _packed(left_out)},
    )


def _packed(definitions: Iterable[Definition]) -> str:
    """Kubernetes would expand a $(NAME) in a variable."""
    lines = "\n".join(sorted({definition.spelling for definition in definitions}))
    return base64.b64encode(lines.encode()).decode()
