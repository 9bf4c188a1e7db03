"""What in a backup takes from another system, or writes into one, with no client asking."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from moorage.components.clickhouse.server.backups.definitions import Definition, Name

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
    foreign = {one.name for one in definitions if _is_foreign(one)}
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
        one.name: why for one in definitions if one.name not in found and (why := reason(one))
    }:
        found |= more
    return found


def _is_foreign(one: Definition) -> bool:
    if not one.engine:
        return not one.is_view
    return one.engine not in _LOCAL and not one.engine.endswith("MergeTree")
