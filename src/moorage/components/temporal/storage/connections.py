"""How many connections the servers may open to a SQL database server."""

from __future__ import annotations

import math
from collections.abc import Iterator

from moorage.base.notices import Notice, error, note
from moorage.components.temporal import layout
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.storage.stores import backend, has_elasticsearch

_EMBEDDED_LEAST = 300
_POSTGRESQL_MOST = 262143
_FOR_JOBS_AND_PEOPLE = 10
_FIELD = "spec.database.maxConnections"


def _replicas(spec: TemporalSpec) -> list[int]:
    return [layout.service(spec, server).replicas for server in layout.servers(spec)]


def _per_pod(spec: TemporalSpec) -> int:
    database = spec.database
    return database.max_connections + (0 if has_elasticsearch(spec) else database.visibility_pool)


def total(spec: TemporalSpec) -> int:
    return sum(_replicas(spec)) * _per_pod(spec)


def during_rollout(spec: TemporalSpec) -> int:
    """A Deployment starts a quarter more pods before it stops any."""
    pods = sum(math.ceil(replicas * 1.25) for replicas in _replicas(spec))
    return pods * _per_pod(spec)


def embedded_limit(spec: TemporalSpec) -> int:
    """It moves in steps, because each change restarts PostgreSQL."""
    if total(spec) <= _EMBEDDED_LEAST:
        return _EMBEDDED_LEAST
    return math.ceil((during_rollout(spec) + _FOR_JOBS_AND_PEOPLE) / 100) * 100


def check(spec: TemporalSpec) -> Iterator[Notice]:
    if backend(spec) == "cassandra":
        return
    each = _per_pod(spec)
    need = (
        f"the servers may open {total(spec)} connections ({sum(_replicas(spec))} pods with "
        f"{each} each), and {during_rollout(spec)} during a rollout"
    )
    if spec.database.external_database:
        yield note(_FIELD, need, "The database must allow that many")
    elif (limit := embedded_limit(spec)) > _POSTGRESQL_MOST:
        yield error(_FIELD, f"{need}, but PostgreSQL allows {_POSTGRESQL_MOST}", "Lower it")
    elif limit > _EMBEDDED_LEAST:
        advice = "A new limit restarts it, and each connection takes some of its memory"
        yield note(_FIELD, f"{need}, so the embedded PostgreSQL allows {limit}", advice)
