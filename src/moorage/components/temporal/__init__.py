"""KubernetesTemporal."""

from moorage.blueprint.rules import declared_in
from moorage.components.component import Component, Planton
from moorage.components.shared import volume_hazards
from moorage.components.temporal.build.blueprint import build
from moorage.components.temporal.checks import check
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.planton import from_planton
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.versions import DEFAULT_VERSION, VERSIONS

STARTER = f"""\
# The embedded PostgreSQL is one pod, and needs a default storage class.
# For production, add spec.backup, or use externalDatabase in its place.
apiVersion: moorage/v1
kind: KubernetesTemporal
metadata:
  name: {{name}}
spec:
  namespace: {{name}}
  createNamespace: true
  version: {DEFAULT_VERSION} # of the chart; upgrade one server minor at a time
  numHistoryShards: 512 # fixed for the life of the database
  database:
    backend: postgresql
    # externalDatabase:
    #   host: postgres.example.com
    #   username: temporal
    #   password:
    #     secretRef:
    #       name: temporal-database
    #       key: password
  networkPolicy:
    allowFrom: automatic # its own namespace. For workers elsewhere: [{{namespace: workers}}]
  pods:
    security: restricted
  temporalNamespaces:
    - name: default
      retention: 7d
"""

component = Component(
    kind="KubernetesTemporal",
    spec=TemporalSpec,
    build=build,
    check=check,
    hazards=(*declared_in(catalogue), *declared_in(volume_hazards)),
    versions=VERSIONS,
    importer="moorage.components.temporal.importing:IMPORTER",
    operations=f"{__name__}.operations",
    upgrader="moorage.components.temporal.operations.upgrade:UPGRADER",
    planton=Planton(
        from_planton,
        kinds=("TemporalKubernetes",),
        outputs=("frontend_service_name", "ui_service_name", "web_ui_endpoint"),
    ),
    starter=STARTER,
    usual_name="temporal",
)

__all__ = ["TemporalSpec", "component"]
