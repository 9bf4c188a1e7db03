"""What the API server itself can refuse of an installation."""

from __future__ import annotations

from moorage.base.objects import Json
from moorage.blueprint.object_rules import Guard
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.observed.hosts import hosts_of


def _clusters(obj: str) -> str:
    return f"{obj}.?spec.?configuration.?clusters.orValue([])"


def _shards(cluster: str) -> str:
    """As `hosts_of` counts them: a layout, or any replica in it, may count or list shards."""
    levels = f"([{cluster}.?layout.orValue({{}})] + {cluster}.?layout.?replicas.orValue([]))"
    counts = "[1, int(one.?shardsCount.orValue(1)), size(one.?shards.orValue([]))]"
    return f"{levels}.map(one, {counts}.max()).max()"


def _shard_counts(obj: Json) -> dict[str, int]:
    return {host.cluster: host.place[0] + 1 for host in hosts_of(obj)}


_BEFORE, _AFTER = _clusters("oldObject"), _clusters("object")
GUARDS = (
    Guard(
        hazards=(catalogue.REMOVE_SHARDS,),
        objects=INSTALLATION.query(),
        value=f"{_clusters('self')}.map(c, string({_shards('c')})).join('+')",
        value_of=lambda obj: "+".join(map(str, _shard_counts(obj).values())),
        is_harmless=f"{_BEFORE}.all(old, {_AFTER}.all(new, "
        f"new.name != old.name || {_shards('new')} >= {_shards('old')}))",
    ),
    # Else a cluster could lose all its shards by getting another name.
    Guard(
        hazards=(catalogue.RENAME_CLUSTER,),
        objects=INSTALLATION.query(),
        value=f"{_clusters('self')}.map(c, string(c.name)).join('+')",
        value_of=lambda obj: "+".join(_shard_counts(obj)),
        is_harmless=f"{_BEFORE}.all(old, {_AFTER}.exists(new, new.name == old.name))",
    ),
)
