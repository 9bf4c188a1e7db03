"""A record found in another namespace than it says: someone has cloned or restored that one.

Every name in it is the original's. So it is read as if it spoke of the clone, and what lies
outside the namespace, which the original still owns, is left out.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref, merge
from moorage.engines.kube.state.record import Record, ReleaseEntry


def moved_objects(objects: Iterable[Json], source: str, namespace: str) -> list[Json]:
    here = {"metadata": {"namespace": namespace}}
    return [merge(obj, here) for obj in objects if Ref.of(obj).namespace == source]


def as_found_in(record: Record, namespace: str) -> Record:
    source = record.identity.namespace

    def moved(refs: Iterable[Ref]) -> dict[Ref, Ref]:
        return {ref: replace(ref, namespace=namespace) for ref in refs if ref.namespace == source}

    return Record(
        identity=replace(record.identity, namespace=namespace),
        state="copied",
        copied_from=source,
        objects={new: record.objects[old] for old, new in moved(record.objects).items()},
        releases={
            name: ReleaseEntry(
                entry.stage,
                tuple(moved(entry.objects).values()),
                tuple(moved(entry.hooks).values()),
            )
            for name, entry in record.releases.items()
        },
        volumes=tuple(
            replace(query, namespace=namespace)
            for query in record.volumes
            if query.namespace == source
        ),
        remembered=tuple(moved_objects(record.remembered, source, namespace)),
        needs=tuple(moved(record.needs).values()),
        manifest=merge(record.manifest, {"spec": {"namespace": namespace}}),
    )


def objection(record: Record) -> Notice:
    message = (
        f"{record.identity} in {record.identity.namespace} is a copy of the one in "
        f"{record.copied_from}, and still names that one's objects"
    )
    fix = (
        "`moorage apply --adopt` makes it an installation of its own, and leaves the original alone"
    )
    return error("spec.namespace", message, fix)


def with_own_hosts(record: Record, live: Sequence[Json], desired: Sequence[Json]) -> list[Json]:
    """A clone still calls the original's Services. Calling its own instead moves no data."""
    wanted, namespace = json.dumps(desired), record.identity.namespace

    def own(host: re.Match[str]) -> str:
        here = f"{host[1]}.{namespace}.svc"
        return here if here in wanted else host[0]

    hosts = rf"([-a-z0-9]+)\.{re.escape(record.copied_from)}\.svc"
    rehosted: list[Json] = json.loads(re.sub(hosts, own, json.dumps(live)))
    return rehosted
