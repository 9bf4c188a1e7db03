"""AzureContainerAppsGhaRunner."""

from moorage.components.azure_runners.build import build
from moorage.components.azure_runners.checks import check, cross_check
from moorage.components.azure_runners.spec import AzureRunnersSpec
from moorage.components.component import Component

_SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
_VAULT = (
    f"/subscriptions/{_SUBSCRIPTION}/resourceGroups/GROUP/providers/Microsoft.KeyVault/vaults/NAME"
)

STARTER = f"""\
# Each job gets a runner of its own. Jobs cannot use Docker.
apiVersion: moorage/v1
kind: AzureContainerAppsGhaRunner
metadata:
  name: {{name}}
spec:
  azure:
    subscriptionId: {_SUBSCRIPTION} # yours
    resourceGroup: rg-{{name}} # created if it is missing
    location: westeurope
  github:
    organization: my-organization
    repositories: [my-repository] # those that are polled for jobs
    app:
      id: 1
      installationId: 1
      privateKey:
        # Put in your subscription, GROUP and NAME.
        keyVaultId: {_VAULT}
        secretName: github-app-key
  pools:
    - name: default
      labels: [azure] # in a workflow: runs-on: [azure]
      cpu: 2
      maxRunners: 10
  # monitoring: {{alertEmails: [ops@example.com]}}
"""

component = Component(
    kind="AzureContainerAppsGhaRunner",
    spec=AzureRunnersSpec,
    build=build,
    check=check,
    cross_check=cross_check,
    starter=STARTER,
    usual_name="ci",
)

__all__ = ["AzureRunnersSpec", "component"]
