"""The defaults that could switch a running cluster."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.blueprint import Scene
from moorage.blueprint.data import Default
from moorage.components.ceph.cluster.observed import cluster_change
from moorage.components.ceph.cluster.spec import CephClusterSpec
from moorage.components.ceph.cluster.values.daemons import mon_class
from moorage.objects import dig


def defaults(spec: CephClusterSpec) -> Iterator[Default]:
    if spec.cluster.mon.volume is None and (name := mon_class(spec)):
        yield Default(
            field="spec.cluster.mon.volume.enabled",
            value="true",
            running=_mons_on_nodes,
            effect="the mons keep their stores on the nodes, and Rook would replace each in turn "
            f"with one on a claim of the class {name}, at a new address",
        )


def _mons_on_nodes(scene: Scene) -> str | None:
    claims = [bool(dig(spec, "mon", "volumeClaimTemplate")) for spec in cluster_change(scene) or ()]
    return "false" if claims == [False, True] else None
