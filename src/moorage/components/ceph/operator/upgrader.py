"""The one upgrader that the operator and its clusters share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from moorage.blueprint import ClusterView
from moorage.blueprint.operation import Move
from moorage.components.ceph import versions
from moorage.components.ceph.operator import catalogue
from moorage.components.shared.upgrading import Installed, Upgrader
from moorage.manifest.envelope import Manifest


def _moves(manifests: Sequence[Manifest[Any]], installed: Installed) -> list[Move]:
    from moorage.components.ceph.upgrade import order  # it imports both kinds, which import this

    return order.moves(manifests, installed)


class _RookUpgrader(Upgrader):
    def obstacle(self, manifest: Manifest[Any], cluster: ClusterView) -> str:
        from moorage.components.ceph.upgrade import degraded

        return degraded.obstacle(manifest, cluster)


UPGRADER = _RookUpgrader(
    moves=_moves, solves=(versions.SKIP_ROOK_VERSION, catalogue.CEPH_TOO_OLD), together=True
)
