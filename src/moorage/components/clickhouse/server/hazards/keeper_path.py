"""Two installations must not use one path in a Keeper that they share.

The operator puts the queue of ON CLUSTER statements at /clickhouse/NAME/task_queue/ddl. That has
no namespace in it, so namesakes would share the queue, and the state of equally named tables.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.blueprint import Finding, Scene
from moorage.blueprint.masking import shown
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server import catalogue
from moorage.components.clickhouse.server.installation import installation
from moorage.components.clickhouse.server.layout import ClickHouse, layout_of
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.clickhouse.server.secrets import Bound
from moorage.components.shared.common import listing
from moorage.diagnostics import Notice, error, warning
from moorage.errors import AccessDenied
from moorage.manifest.envelope import Manifest
from moorage.objects import Json

ROOT_FIELD = "spec.coordination.externalConfig.root"


def _queue(one: Observed) -> str:
    usual = f"/clickhouse/{one.ref.name}/task_queue/ddl"
    return one.root + str(one.section("settings").get("distributed_ddl/path", usual))


def _queues(obj: Json) -> list[str]:
    return [_queue(Observed(obj))]


def _share_a_path(one: Observed, other: Observed) -> bool:
    return one.ref != other.ref and _queue(one) == _queue(other) and one.shares_a_node_with(other)


def _own_root(one: Observed) -> str:
    return f"Set {ROOT_FIELD}: /{one.ref.namespace}/{one.ref.name}"


def cross_check(manifest: ClickHouse, others: Sequence[Manifest[Any]]) -> Iterator[Notice]:
    def rendered(one: ClickHouse) -> Observed:
        return Observed(shown(installation(one, layout_of(one), Bound())))

    layout = layout_of(manifest)
    if layout.keepers or not layout.nodes:
        return
    ours = rendered(manifest)
    for other in (one for one in others if one.kind == manifest.kind):
        if _share_a_path(ours, rendered(other)):
            cause = f"{other.name} in {other.namespace} also uses {_queue(ours)} in this Keeper"
            yield manifest.locate(error("spec.coordination", cause, _own_root(ours)))


def keeper_path(scene: Scene) -> Iterator[Finding]:
    """The same against the installations that the cluster already has."""
    before, after = pair(scene, INSTALLATION)
    if not after or not after.nodes:
        return
    try:
        found = scene.alike(INSTALLATION.query(), _queues, after.obj)
    except AccessDenied:  # rights to one namespace are enough to deploy
        found = scene.alike(INSTALLATION.query(after.ref.namespace), _queues, after.obj)
    sharing = [one for one in map(Observed, found) if _share_a_path(after, one)]
    if not sharing:
        return
    loss = (
        f"{listing([one.ref for one in sharing])} also uses {_queue(after)} in this Keeper, so "
        "their ON CLUSTER statements and replicated tables get mixed up"
    )
    if before and all(_share_a_path(before, one) for one in sharing):
        yield warning("spec.coordination", loss, _own_root(after))
    else:
        yield catalogue.SHARE_KEEPER_PATH.hazard(loss, _own_root(after))
