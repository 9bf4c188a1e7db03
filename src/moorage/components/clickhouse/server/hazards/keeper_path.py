"""Two installations must not use one path in a Keeper that they share.

The operator puts the queue of ON CLUSTER statements at /clickhouse/NAME/task_queue/ddl. That has
no namespace in it, so namesakes would share the queue, and the state of equally named tables.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, Ref
from moorage.blueprint import Finding, Scene
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.build.installation import as_patched, installation
from moorage.components.clickhouse.server.build.secrets import Bound
from moorage.components.clickhouse.server.hazards import catalogue, root
from moorage.components.clickhouse.server.layout import ClickHouse, layout_of
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.shared.common import listing
from moorage.errors import AccessDenied
from moorage.manifest.envelope import Manifest

# By the id of a manifest that is still in use. Each is asked about once for every other of its run.
_known_queues: dict[int, _Queue] = {}


@dataclass(frozen=True)
class _Queue:
    owner: Ref
    path: str
    nodes: Set[tuple[str, str]]

    @classmethod
    def of(cls, one: Observed) -> _Queue:
        usual = f"/clickhouse/{one.ref.name}/task_queue/ddl"
        path = one.root + str(one.section("settings").get("distributed_ddl/path", usual))
        return cls(one.ref, path, one.node_addresses)

    def is_shared_with(self, other: _Queue) -> bool:
        return (
            self.path == other.path
            and self.owner != other.owner
            and not self.nodes.isdisjoint(other.nodes)
        )

    @property
    def advice(self) -> str:
        return f"Set {root.FIELD}: /{self.owner.namespace}/{self.owner.name}"


def _queue_of(manifest: ClickHouse) -> _Queue:
    if (key := id(manifest)) not in _known_queues:
        servers = installation(manifest, layout_of(manifest), Bound())
        _known_queues[key] = _Queue.of(as_patched(manifest, servers))
        weakref.finalize(manifest, _known_queues.pop, key, None)
    return _known_queues[key]


def _paths(obj: Json) -> list[str]:
    return [_Queue.of(Observed(obj)).path]


def cross_check(manifest: ClickHouse, others: Sequence[Manifest[Any]]) -> Iterator[Notice]:
    layout = layout_of(manifest)
    if layout.keepers or not layout.nodes:
        return
    ours = _queue_of(manifest)
    for other in others:
        if other.kind == manifest.kind and ours.is_shared_with(_queue_of(other)):
            cause = f"{other.name} in {other.namespace} also uses {ours.path} in this Keeper"
            yield manifest.locate(error("spec.coordination", cause, ours.advice))
            return  # one fix serves for all


def keeper_path(scene: Scene) -> Iterator[Finding]:
    """The same against the installations that the cluster already has."""
    before, after = pair(scene, INSTALLATION)
    if not after or not after.nodes:
        return
    try:
        found = scene.alike(INSTALLATION.query(), _paths, after.obj)
    except AccessDenied:  # rights to one namespace are enough to deploy
        found = scene.alike(INSTALLATION.query(after.ref.namespace), _paths, after.obj)
    ours, others = _Queue.of(after), (_Queue.of(Observed(obj)) for obj in found)
    if not (sharing := list(filter(ours.is_shared_with, others))):
        return
    loss = (
        f"{listing(one.owner for one in sharing)} also uses {ours.path} in this Keeper, so "
        "their ON CLUSTER statements and replicated tables get mixed up"
    )
    if before and all(map(_Queue.of(before).is_shared_with, sharing)):
        yield warning("spec.coordination", loss, ours.advice)
    else:
        yield catalogue.SHARE_KEEPER_PATH.hazard(loss, ours.advice)
