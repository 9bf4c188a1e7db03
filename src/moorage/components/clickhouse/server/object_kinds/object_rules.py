"""What Flux, Argo CD and the API server can check of an installation or Keeper."""

from __future__ import annotations

from moorage.base.objects import Json
from moorage.blueprint.object_rules import (
    Guard,
    Is,
    ObjectRule,
    Readiness,
    all_of,
    at,
    one_of,
)
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.observed.hosts import hosts_of

# The status stays that of the previous task until the operator has taken up the new one.
_STATUS, _TASK = at("status", "status"), at("spec", "taskID")
_FINISHED = (
    at("status", "taskIDsCompleted", 0),
    at("status", "normalizedCompleted", "spec", "taskID"),
)
_STARTED = at("status", "normalized", "spec", "taskID")
_COMPLETED = all_of(Is(_STATUS, "Completed"), one_of(_TASK, None, *_FINISHED))
_ABORTED = all_of(Is(_STATUS, "Aborted"), one_of(_TASK, None, *_FINISHED, _STARTED))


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
RULES: tuple[ObjectRule, ...] = (
    *(
        Readiness(api_version=crd.api_version, kind=crd.kind, ready=_COMPLETED, failed=_ABORTED)
        for crd in (INSTALLATION, KEEPER)
    ),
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
