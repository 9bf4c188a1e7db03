"""KubernetesGhaRunnerScaleSetController."""

from moorage.blueprint.rules import declared_in
from moorage.components.component import Component, Planton
from moorage.components.github_runners.arc import CHART_VERSIONS, VERSIONS
from moorage.components.github_runners.controller import hazards
from moorage.components.github_runners.controller.build import build, offers
from moorage.components.github_runners.controller.checks import check
from moorage.components.github_runners.controller.planton import from_planton
from moorage.components.github_runners.controller.spec import RunnerControllerSpec

STARTER = f"""\
# One controller serves every runner scale set in the cluster. Installing it
# needs the right to create CRDs and ClusterRoles.
apiVersion: moorage/v1
kind: KubernetesGhaRunnerScaleSetController
metadata:
  name: {{name}}
spec:
  namespace: {{name}}
  createNamespace: true
  helmChartVersion: {CHART_VERSIONS[0]} # scale sets must be of the same minor version
  pods:
    security: restricted # for the listeners of its scale sets too
  flags:
    logLevel: info
  # monitors: {{enabled: true}} # needs the Prometheus operator
"""

component = Component(
    kind="KubernetesGhaRunnerScaleSetController",
    spec=RunnerControllerSpec,
    build=build,
    check=check,
    offers=offers,
    operations=f"{__name__}.operations",
    upgrader="moorage.components.github_runners.controller.operations.upgrade:UPGRADER",
    importer="moorage.components.github_runners.controller.importing:IMPORTER",
    hazards=declared_in(hazards),
    versions=VERSIONS,
    planton=Planton(from_planton),
    starter=STARTER,
    usual_name="arc",
)

__all__ = ["RunnerControllerSpec", "component"]
