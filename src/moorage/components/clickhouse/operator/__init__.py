"""KubernetesAltinityOperator."""

from moorage.blueprint.rules import declared_in
from moorage.components.clickhouse.operator import hazards
from moorage.components.clickhouse.operator.build import build, check, offers
from moorage.components.clickhouse.operator.spec import (
    CHART_VERSIONS,
    VERSIONS,
    AltinityOperatorSpec,
)
from moorage.components.component import Component, Planton

STARTER = f"""\
# One operator serves every ClickHouse in the cluster. Installing it needs
# the right to create CRDs and ClusterRoles.
apiVersion: moorage/v1
kind: KubernetesAltinityOperator
metadata:
  name: {{name}}
spec:
  namespace: {{name}}
  createNamespace: true
  helmChartVersion: {CHART_VERSIONS[0]}
  pods: {{security: restricted}}
  # watchNamespaces: [data] # all namespaces if left out
  # monitors: {{enabled: true}} # needs the Prometheus operator
"""

component = Component(
    kind="KubernetesAltinityOperator",
    spec=AltinityOperatorSpec,
    build=build,
    check=check,
    offers=offers,
    hazards=declared_in(hazards),
    versions=VERSIONS,
    importer="moorage.components.clickhouse.operator.importing:IMPORTER",
    planton=Planton(kinds=("AltinityOperatorKubernetes", "AltinityOperator")),
    starter=STARTER,
    usual_name="clickhouse-operator",
)

__all__ = ["AltinityOperatorSpec", "component"]
