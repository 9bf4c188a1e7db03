# One pool, scaled from zero. Workflows reach it with `runs-on: [azure]`.
apiVersion: moorage/v1
kind: AzureContainerAppsGhaRunner
metadata:
  name: ci
spec:
  azure:
    subscriptionId: 00000000-0000-0000-0000-000000000000
    resourceGroup: rg-ci
    location: westeurope
  github:
    organization: example
    repositories: [api, web]
    token:
      keyVaultId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-ci/providers/Microsoft.KeyVault/vaults/kv-ci
      secretName: github-token
  pools:
    - name: default
      labels: [azure]
