"""KubernetesGhaRunnerScaleSet."""

from moorage.blueprint.rules import declared_in
from moorage.components.component import Component, Planton
from moorage.components.github_runners.arc import CHART_VERSIONS, LOOKUP, VERSIONS
from moorage.components.github_runners.scale_set.build.blueprint import build
from moorage.components.github_runners.scale_set.checks import check, cross_check
from moorage.components.github_runners.scale_set.hazards import catalogue
from moorage.components.github_runners.scale_set.planton import from_planton
from moorage.components.github_runners.scale_set.spec import RunnerScaleSetSpec
from moorage.components.shared import volume_hazards

STARTER = f"""\
# Needs the runner controller (moorage init KubernetesGhaRunnerScaleSetController)
# and a GitHub token or App that may manage self-hosted runners.
# Workflows ask for these runners with `runs-on: {{name}}`.
apiVersion: moorage/v1
kind: KubernetesGhaRunnerScaleSet
metadata:
  name: {{name}}
spec:
  namespace: {{name}}
  createNamespace: true
  helmChartVersion: {CHART_VERSIONS[0]} # the controller's minor version
  github:
    configUrl: https://github.com/your-organization
    patToken:
      token: {{env: GITHUB_RUNNER_TOKEN}}
  scaling:
    minRunners: 0
    maxRunners: 5
  pods:
    security: restricted # jobs have no sudo
  # For Docker in jobs, put this in the place of pods. Its daemon is privileged.
  # containerMode: {{type: DIND}}
"""

component = Component(
    kind="KubernetesGhaRunnerScaleSet",
    spec=RunnerScaleSetSpec,
    build=build,
    check=check,
    cross_check=cross_check,
    lookups=lambda manifest: [LOOKUP],
    operations=f"{__name__}.operations",
    upgrader="moorage.components.github_runners.controller.operations.upgrade:UPGRADER",
    importer="moorage.components.github_runners.scale_set.importing:IMPORTER",
    hazards=(*declared_in(catalogue), *declared_in(volume_hazards)),
    versions=VERSIONS,
    planton=Planton(from_planton),
    starter=STARTER,
    usual_name="runners",
)

__all__ = ["RunnerScaleSetSpec", "component"]
