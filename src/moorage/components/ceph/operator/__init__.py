"""KubernetesRookCephOperator."""

from moorage.blueprint.catalogue import declared_in
from moorage.components.ceph import versions
from moorage.components.ceph.operator import catalogue
from moorage.components.ceph.operator.build import build, offers
from moorage.components.ceph.operator.checks import check, cross_check
from moorage.components.ceph.operator.planton import from_planton
from moorage.components.ceph.operator.spec import RookOperatorSpec
from moorage.components.ceph.versions import CHART_VERSIONS
from moorage.components.component import Component

STARTER = f"""\
# One operator serves every Ceph cluster. Installing it needs the right to
# create CRDs and ClusterRoles.
apiVersion: moorage/v1
kind: KubernetesRookCephOperator
metadata:
  name: {{name}}
spec:
  namespace: rook-ceph # volumes name it, so it can never change
  createNamespace: true
  operatorVersion: v{CHART_VERSIONS[0]} # `moorage upgrade` raises it, with the clusters
  csi:
    enableRbdDriver: true
    enableCephfsDriver: true
"""

component = Component(
    kind="KubernetesRookCephOperator",
    spec=RookOperatorSpec,
    build=build,
    check=check,
    cross_check=cross_check,
    offers=offers,
    from_planton=from_planton,
    hazards=(*declared_in(catalogue), *declared_in(versions)),
    versions=versions.ROOK,
    importer="moorage.components.ceph.operator.importing:IMPORTER",
    upgrader="moorage.components.ceph.operator.upgrader:UPGRADER",
    starter=STARTER,
    usual_name="rook",
)

__all__ = ["RookOperatorSpec", "component"]
