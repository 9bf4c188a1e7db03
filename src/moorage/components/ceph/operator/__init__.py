"""KubernetesRookCephOperator."""

from moorage.blueprint.rules import declared_in
from moorage.components.ceph import versions
from moorage.components.ceph.operator import hazards
from moorage.components.ceph.operator.build.blueprint import build, offers
from moorage.components.ceph.operator.checks import check, cross_check
from moorage.components.ceph.operator.planton import from_planton
from moorage.components.ceph.operator.spec import RookOperatorSpec
from moorage.components.ceph.versions import CHART_VERSIONS
from moorage.components.component import Component, Planton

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
    hazards=(*declared_in(hazards), *declared_in(versions)),
    versions=versions.ROOK,
    importer="moorage.components.ceph.operator.importing:IMPORTER",
    upgrader="moorage.components.ceph.operations.upgrade:UPGRADER",
    planton=Planton(from_planton),
    starter=STARTER,
    usual_name="rook",
)

__all__ = ["RookOperatorSpec", "component"]
