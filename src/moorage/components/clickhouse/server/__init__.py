"""KubernetesClickHouse."""

from moorage.blueprint.rules import declared_in
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.server.build.blueprint import build
from moorage.components.clickhouse.server.checks import check
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.hazards.keeper_path import cross_check
from moorage.components.clickhouse.server.planton import from_planton
from moorage.components.clickhouse.server.spec import DEFAULT_VERSION, ClickHouseSpec
from moorage.components.component import Component, Planton
from moorage.components.shared import volume_hazards

STARTER = f"""\
# Needs the Altinity operator (moorage init KubernetesAltinityOperator)
# and a default storage class, or container.storageClass.
apiVersion: moorage/v1
kind: KubernetesClickHouse
metadata:
  name: {{name}}
spec:
  namespace: {{name}}
  createNamespace: true
  version: "{DEFAULT_VERSION}"
  cluster:
    isEnabled: true
    shardCount: 1 # can be raised later, but not lowered
    replicaCount: 2
    interserverCredentials: required # replicas log in to each other
  container:
    diskSize: 50Gi # per server; can grow, but not shrink
  coordination:
    keeperConfig:
      replicas: 3 # fixed for the life of the installation
  # networkPolicy: {{allowFrom: [{{namespace: apps}}]}} # any pod may log in if left out
  pods:
    security: restricted
  logging:
    retentionDays: 30 # of the system's log tables, which share the data volume
"""

component = Component(
    kind="KubernetesClickHouse",
    spec=ClickHouseSpec,
    build=build,
    check=check,
    cross_check=cross_check,
    lookups=lambda manifest: (default_profile.LOOKUP,),
    hazards=(*declared_in(catalogue), *declared_in(volume_hazards)),
    importer="moorage.components.clickhouse.server.importing:IMPORTER",
    operations=f"{__name__}.operations",
    upgrader="moorage.components.clickhouse.server.operations.upgrade:UPGRADER",
    planton=Planton(from_planton, kinds=("ClickHouseKubernetes",)),
    starter=STARTER,
    usual_name="analytics",
)

__all__ = ["ClickHouseSpec", "component"]
