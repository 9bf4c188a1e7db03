# Uses an environment, an identity and a workspace that exist, so it assigns no role.
apiVersion: moorage/v1
kind: AzureContainerAppsGhaRunner
metadata:
  name: team
spec:
  azure:
    subscriptionId: 00000000-0000-0000-0000-000000000000
    resourceGroup: rg-team
    location: westeurope
  github:
    organization: example
    apiUrl: https://github.example.com/api/v3
    repositories: [service]
    token:
      keyVaultId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.KeyVault/vaults/kv-shared
      secretName: team-github-token
  environment:
    id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.App/managedEnvironments/shared
  identityId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/team-secrets
  pools:
    - name: default
      labels: [team]
      defaultLabels: true
  monitoring:
    workspaceId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.OperationalInsights/workspaces/shared
    actionGroupIds:
      - /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.Insights/actionGroups/on-call
