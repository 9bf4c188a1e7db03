"""Keeps a record small: a large value goes into ConfigMaps of its own, named by its content."""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from typing import Any

from moorage.base.objects import Json, Query, Ref, dig, sha256
from moorage.blueprint import Identity
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.state.record import identity_labels, record_ref

INLINE_BYTES = 24 * 1024
_PART_BYTES = 512 * 1024
_POINTER = "$attachment"


def query(identity: Identity) -> Query:
    labels = identity_labels(identity) | {"moorage.dev/attachment": "true"}
    return Query("v1", "ConfigMap", identity.namespace, labels=labels)


def is_pointer(value: Any) -> bool:
    return isinstance(value, dict) and _POINTER in value


def refs(identity: Identity, pointer: Json) -> list[Ref]:
    stem = f"{record_ref(identity).name}.{pointer[_POINTER]}"
    return [
        Ref("v1", "ConfigMap", f"{stem}-{part}", identity.namespace)
        for part in range(pointer["parts"])
    ]


def detach(identity: Identity, value: Any) -> tuple[Any, list[Json]]:
    """A small value as it is. For a large one, a pointer and the ConfigMaps that it points to."""
    text = json.dumps(value, separators=(",", ":"))
    if len(text) <= INLINE_BYTES:
        return value, []
    packed = gzip.compress(text.encode(), mtime=0)
    parts = [packed[start : start + _PART_BYTES] for start in range(0, len(packed), _PART_BYTES)]
    pointer = {_POINTER: sha256(text)[:16], "parts": len(parts)}
    return pointer, [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": ref.name,
                "namespace": ref.namespace,
                "labels": dict(query(identity).labels),
            },
            "binaryData": {"part.gz": base64.b64encode(part).decode()},
        }
        for ref, part in zip(refs(identity, pointer), parts, strict=True)
    ]


def resolve(client: Client, identity: Identity, value: Any) -> Any:
    """The value that a pointer stands for. Raises ValueError if a part is missing or damaged."""
    if not is_pointer(value):
        return value
    parts = [
        dig(client.get(ref), "binaryData", "part.gz", default="") for ref in refs(identity, value)
    ]
    try:
        return json.loads(gzip.decompress(b"".join(map(base64.b64decode, parts))))
    except (OSError, EOFError, zlib.error) as problem:
        raise ValueError(problem) from None
