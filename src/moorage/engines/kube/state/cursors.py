"""Where an operation stands: a ConfigMap of its own, so it needs no record and outlives one."""

from __future__ import annotations

import json
from dataclasses import asdict, replace

from moorage.base.objects import Json, Query, Ref, dig, merge
from moorage.blueprint import Identity
from moorage.engines.base import Cursor, CursorNotes
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.state.record import identity_labels, identity_of, record_ref
from moorage.errors import AccessDenied, MoorageError

FORMAT = 1
CURSORS = Query("v1", "ConfigMap", labels={"moorage.dev/cursor": "true"})


def cursor_ref(identity: Identity) -> Ref:
    ref = record_ref(identity)
    return replace(ref, name=f"{ref.name}.cursor")


def _labels(identity: Identity) -> dict[str, str]:
    return {**CURSORS.labels, **identity_labels(identity)}


def _live(client: Client, identity: Identity) -> Json | None:
    """By its labels, which lets one request answer for a whole fleet."""
    try:
        found = client.find(Query("v1", "ConfigMap", identity.namespace, labels=_labels(identity)))
    except AccessDenied:
        return client.get(cursor_ref(identity))
    return next((obj for obj in found if Ref.of(obj) == cursor_ref(identity)), None)


def owners(client: Client, namespace: str) -> list[Identity]:
    """The installations that have one, in a namespace or with "" in the cluster."""
    found = client.find(replace(CURSORS, namespace=namespace), metadata_only=True)
    return sorted(set(map(identity_of, found)))


def read(client: Client, identity: Identity) -> Cursor | None:
    if not (live := _live(client, identity)):
        return None
    try:
        content = json.loads(dig(live, "data", "cursor.json", default=""))
        if content.pop("format") > FORMAT:
            raise MoorageError(f"{Ref.of(live)} was written by a newer moorage. Upgrade this one")
        parts = {"done": tuple(content["done"]), "notes": CursorNotes(**content["notes"])}
        return Cursor(**content | parts)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MoorageError(
            f"{Ref.of(live)} says where an unfinished operation stands, and cannot be read. Find "
            "out whether a restore was under way, and then delete it"
        ) from None


def write(client: Client, identity: Identity, cursor: Cursor, marks: Json) -> None:
    ref = cursor_ref(identity)
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": _labels(identity)}
    data = {"cursor.json": json.dumps({"format": FORMAT, **asdict(cursor)})}
    head = {"apiVersion": ref.api_version, "kind": ref.kind}
    client.apply(head | {"metadata": merge(marks, metadata), "data": data})


def delete(client: Client, identity: Identity) -> None:
    if live := _live(client, identity):
        client.delete(live)
