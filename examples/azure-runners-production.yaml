# Three pools in a virtual network, with a GitHub App, a private image and alerts.
apiVersion: moorage/v1
kind: AzureContainerAppsGhaRunner
metadata:
  name: builds
  env: production
spec:
  azure:
    subscriptionId: 00000000-0000-0000-0000-000000000000
    resourceGroup: rg-builds
    location: westeurope
  github:
    organization: example
    repositories: [api, web, infrastructure]
    app:
      id: 123
      installationId: 456
      privateKey:
        keyVaultId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.KeyVault/vaults/kv-shared
        secretName: github-app-key
  environment:
    subnetId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.Network/virtualNetworks/hub/subnets/runners
    zoneRedundant: true
    workloadProfiles:
      - {name: big, type: D16, maxNodes: 3}
  pools:
    - name: small
      labels: [azure-small]
      cpu: 0.5
      maxRunners: 20
    - name: large
      labels: [azure-large]
      workloadProfile: big
      cpu: 7
      memory: 24Gi
      maxRunners: 6
      jobTimeoutMinutes: 120
      image: examplebuilds.azurecr.io/runner:latest
      registry:
        id: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-builds/providers/Microsoft.ContainerRegistry/registries/examplebuilds
    # Its jobs can sign in to Azure, so its runner group admits one repository only.
    - name: deploy
      labels: [azure-deploy]
      runnerGroupId: 7
      repositories: [infrastructure]
      cpu: 1
      maxRunners: 2
      workloadIdentityId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/rg-shared/providers/Microsoft.ManagedIdentity/userAssignedIdentities/deployer
  monitoring:
    retentionDays: 90
    alertEmails: [ops@example.com]
