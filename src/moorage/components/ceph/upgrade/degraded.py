"""Why no step of an upgrade may start now. Each one has Rook restart daemons."""

from __future__ import annotations

from typing import Any

from moorage.blueprint import ClusterView
from moorage.components.ceph import crds, rook
from moorage.components.ceph.cluster import keys, reported
from moorage.components.ceph.operator.spec import RookOperatorSpec
from moorage.manifest.envelope import Manifest
from moorage.objects import Ref


def obstacle(manifest: Manifest[Any], cluster: ClusterView) -> str:
    """Errors about old keys are let through, since the last step is what mends them."""
    if isinstance(manifest.spec, RookOperatorSpec):
        affected = rook.served(cluster.find, manifest.namespace)
    else:
        affected = cluster.find(crds.CLUSTER.query(manifest.namespace))
    for ceph in affected:
        errors = reported.errors(ceph) - keys.CLEARED_BY_ROTATION
        if names := errors | (reported.DEGRADED & reported.checks(ceph).keys()):
            ref = Ref.of(ceph)
            return (
                f"the Ceph cluster {ref.namespace}/{ref.name} reports {', '.join(sorted(names))}, "
                "so it cannot spare the daemons that an upgrade restarts"
            )
    return ""
