"""Manifests and ids that the Azure tests share."""

from tests.support.manifests import blueprint, manifest, with_spec

SUBSCRIPTION = "11111111-2222-3333-4444-555555555555"


def azure_id(path, group="rg-ci"):
    return f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{group}/providers/Microsoft.{path}"


VAULT = azure_id("KeyVault/vaults/kv-shared", "rg-shared")
SUBNET = azure_id("Network/virtualNetworks/hub/subnets/runners", "rg-shared")
THEIR_ENVIRONMENT = azure_id("App/managedEnvironments/theirs", "rg-shared")
THEIR_IDENTITY = azure_id("ManagedIdentity/userAssignedIdentities/theirs", "rg-shared")
THEIR_WORKSPACE = azure_id("OperationalInsights/workspaces/theirs", "rg-shared")
REGISTRY = azure_id("ContainerRegistry/registries/acme", "rg-shared")
OUR_ENVIRONMENT = azure_id("App/managedEnvironments/ci-environment")
OUR_IDENTITY = azure_id("ManagedIdentity/userAssignedIdentities/ci-secrets")
OUR_WORKSPACE = azure_id("OperationalInsights/workspaces/ci-logs")
SMALL_JOB = azure_id("App/jobs/ci-small")
LARGE_JOB = azure_id("App/jobs/ci-large")


def secret(name):
    return {"keyVaultId": VAULT, "secretName": name}


APP = {"id": 123, "installationId": 456, "privateKey": secret("app-key")}
AS_APP = {"github.token": None, "github.app": APP}
LARGE_POOL = {"pools[1]": {"name": "large", "labels": ["aca-large"], "cpu": 4}}

BASE = manifest(
    "AzureContainerAppsGhaRunner",
    "ci",
    {
        "azure": {
            "subscriptionId": SUBSCRIPTION,
            "resourceGroup": "rg-ci",
            "location": "westeurope",
        },
        "github": {"organization": "acme", "repositories": ["api"], "token": secret("token")},
        "pools": [{"name": "small", "labels": ["aca-small"]}],
    },
)


def runners(*changes):
    document = BASE
    for change in changes:
        document = with_spec(document, change)
    return document


def template(source):
    return blueprint(source).azure.template


def resources_in(arm_template):
    """Nested deployments, and what is in them too."""
    for resource in arm_template["resources"]:
        yield resource
        if inner := resource.get("properties", {}).get("template", {}).get("resources"):
            yield from resources_in({"resources": inner})


def jobs_in(arm_template):
    return [one for one in arm_template["resources"] if one["type"] == "Microsoft.App/jobs"]
