"""KubernetesRookCephCluster."""

from moorage.blueprint.rules import declared_in
from moorage.components.ceph import versions
from moorage.components.ceph.cluster.build.blueprint import build, lookups
from moorage.components.ceph.cluster.checks import check, cross_check
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.ceph.cluster.planton import from_planton
from moorage.components.ceph.cluster.spec import CephClusterSpec
from moorage.components.ceph.versions import LINES
from moorage.components.component import Component, Planton
from moorage.components.shared import volume_hazards

_NEWEST = LINES[max(LINES)]

STARTER = f"""\
# Needs the Rook operator (moorage init KubernetesRookCephOperator) and three
# nodes with a blank disk each.
apiVersion: moorage/v1
kind: KubernetesRookCephCluster
metadata:
  name: {{name}}
spec:
  namespace: rook-ceph # one Ceph cluster in a namespace
  createNamespace: true
  helmChartVersion: v{_NEWEST.chart} # the operator's version
  cephImage:
    tag: {_NEWEST.ceph_tag}
  cluster:
    storage:
      # Say which blank disks Rook may format. Until then, apply refuses.
      # deviceFilter: ^sd[b-z]$
      # deviceSets: [{{name: data, count: 3, size: 500Gi, storageClass: gp3}}] # in a cloud
      encrypted: false # fixed when an OSD is made
  blockPools:
    - name: volumes
      replicatedSize: 3
      storageClass:
        name: ceph-block
  enableToolbox: true
"""

component = Component(
    kind="KubernetesRookCephCluster",
    spec=CephClusterSpec,
    build=build,
    check=check,
    cross_check=cross_check,
    lookups=lookups,
    hazards=(*declared_in(catalogue), *declared_in(versions), *declared_in(volume_hazards)),
    versions=versions.ROOK,
    importer="moorage.components.ceph.cluster.importing:IMPORTER",
    operations=f"{__name__}.operations",
    upgrader="moorage.components.ceph.operations.upgrade:UPGRADER",
    planton=Planton(from_planton),
    starter=STARTER,
    usual_name="ceph",
)

__all__ = ["CephClusterSpec", "component"]
