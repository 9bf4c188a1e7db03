"""What a backup would leave out, or take from the wrong place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base.notices import Notice, error, warning
from moorage.components.shared.backups import checks
from moorage.components.temporal.layout import Temporal, users_value
from moorage.components.temporal.storage.stores import backend, has_elasticsearch

_PLACE_KEYS = {"connectAddr", "host", "port", "database", "databaseName", "numHistoryShards"}
_PLACE_KEYS |= {"dbname", "search_path"}


def check(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    if spec.backup is None:
        return
    if backend(spec) == "cassandra":
        cause = "cannot back up Cassandra, whose nodes have no snapshot of one moment"
        yield error("spec.backup", cause, "Use PostgreSQL or MySQL, or Cassandra's own tools")
        return
    yield from checks.check(manifest, spec.backup)
    if has_elasticsearch(spec):
        yield warning(
            "spec.backup",
            "leaves out Elasticsearch. A restore brings back every workflow, but lists and search "
            "show what Elasticsearch holds by then",
            "Take its own snapshots as well",
        )
    if keys := sorted(_PLACE_KEYS & set(_keys(users_value(manifest, "server", "config")))):
        yield error(
            "spec.backup",
            f"goes by the manifest's stores and shards, but helmValues or a patch sets {keys[0]}",
            "Move that to spec.database or spec.numHistoryShards. Only the schema public is dumped",
        )


def _keys(config: Any, inside: bool = False) -> Iterator[str]:
    """Those of the stores, and the shard count."""
    for key, value in config.items() if isinstance(config, dict) else ():
        if inside or key == "numHistoryShards":
            yield key
        yield from _keys(value, inside or key == "persistence")
