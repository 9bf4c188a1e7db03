"""The manifest that `init` writes, and the warnings for what is left of its placeholders."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, warning
from moorage.components.azure_runners.spec import PUBLIC_API, AzureRunnersSpec

_SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
_VAULT = (
    f"/subscriptions/{_SUBSCRIPTION}/resourceGroups/GROUP/providers/Microsoft.KeyVault/vaults/NAME"
)
_ORGANIZATION, _REPOSITORY, _ID = "my-organization", "my-repository", 1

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
    organization: {_ORGANIZATION}
    repositories: [{_REPOSITORY}] # those that are polled for jobs
    app:
      id: {_ID}
      installationId: {_ID}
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


def placeholders(spec: AzureRunnersSpec) -> Iterator[Notice]:
    github, app = spec.github, spec.github.app
    vault = f"github.{'app.privateKey' if app else 'token'}.keyVaultId"
    # An Enterprise Server counts its Apps from 1, so there these ids can be real.
    public_app = app if github.api_url == PUBLIC_API else None
    is_left = {
        "azure.subscriptionId": spec.azure.subscription_id == _SUBSCRIPTION,
        "github.organization": github.organization == _ORGANIZATION,
        "github.repositories": _REPOSITORY in github.repositories,
        "github.app.id": public_app and public_app.id == _ID,
        "github.app.installationId": public_app and public_app.installation_id == _ID,
        vault: {_SUBSCRIPTION, "GROUP", "NAME"} & set(github.secret.key_vault_id.split("/")),
    }
    for path in filter(is_left.get, is_left):
        yield warning(f"spec.{path}", "still holds a placeholder", "Put in your own")
