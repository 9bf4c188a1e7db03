"""Every field of AzureContainerAppsGhaRunner reaches its place in the ARM template."""

import pytest

import moorage
from moorage.components.azure_runners import AzureRunnersSpec
from tests.azure import contracts
from tests.azure.samples import (
    APP,
    AS_APP,
    BASE,
    OUR_IDENTITY,
    REGISTRY,
    SUBNET,
    SUBSCRIPTION,
    THEIR_ENVIRONMENT,
    THEIR_IDENTITY,
    THEIR_WORKSPACE,
    azure_id,
    resources_in,
    runners,
    secret,
    template,
)
from tests.support.proof import Has, Proof, unproven

JOB = "jobs:properties"
CONFIGURATION = f"{JOB}.configuration"
SCALE = f"{CONFIGURATION}.eventTriggerConfig.scale"
SCALER = f"{SCALE}.rules[name=github].metadata"
INIT = f"{JOB}.template.initContainers[name=register]"
RUNNER = f"{JOB}.template.containers[name=runner]"
ENVIRONMENT = "managedEnvironments:properties"
ALERT = "scheduledQueryRules/ci-runners-failing:properties"

OTHER = "99999999-2222-3333-4444-555555555555"
ON_CALL = azure_id("Insights/actionGroups/on-call")
DEDICATED = {
    "environment.workloadProfiles": [{"name": "big", "type": "D8"}],
    "pools[].workloadProfile": "big",
}
SCALER_APP = {"github.scalerAuth.app": APP | {"privateKey": secret("poller")}}


class AzureProof(Proof):
    def check(self):
        self._check(objects, BASE, self.where, self.expect)


def objects(document):
    """The template's resources, under the last word of their type."""
    (wrapped,) = moorage.render(document)
    found = resources_in(wrapped["template"])
    named = ({"kind": it["type"].split("/")[-1], "metadata": {"name": it["name"]}} for it in found)
    return [wrapped, *map(dict.__or__, resources_in(wrapped["template"]), named)]


def variable(container, name):
    return f"{container}.env[name={name}].value"


def scaler_and_init(field, value, key, name, expect=None, **more):
    """For what the scaler and the registration must agree on."""
    places = (f"{SCALER}.{key}", variable(INIT, name))
    return [AzureProof(field, value, where, expect or str(value), **more) for where in places]


def vault_proofs(prefix, name, given):
    url = f"{CONFIGURATION}.secrets[name={name}].keyVaultUrl"
    before = {"given": given | {prefix: secret("before")}}
    vault = "https://kv-shared.vault.azure.net/secrets"
    return [
        AzureProof(
            f"{prefix}.keyVaultId",
            azure_id("KeyVault/vaults/Other"),
            url,
            "https://other.vault.azure.net/secrets/before",
            **before,
        ),
        AzureProof(f"{prefix}.secretName", "after", url, f"{vault}/after", **before),
        AzureProof(f"{prefix}.version", "ab" * 16, url, f"{vault}/before/{'ab' * 16}", **before),
    ]


def image_proofs(prefix, container, role):
    image = {f"{prefix}.image": "acme.azurecr.io/image"}
    entry = f"{CONFIGURATION}.registries[server=acme.azurecr.io]"
    login = image | {f"{prefix}.registry": {"username": "before", "password": secret("before")}}
    password = f"{role}-registry-password"
    return [
        AzureProof(f"{prefix}.image", "example.com/mine:latest", f"{container}.image"),
        AzureProof(f"{prefix}.registry.id", REGISTRY, f"{entry}.identity", OUR_IDENTITY, image),
        AzureProof(
            f"{prefix}.registry.username",
            "robot",
            entry,
            Has({"username": "robot", "passwordSecretRef": password}),
            login,
        ),
        *vault_proofs(f"{prefix}.registry.password", password, login),
    ]


def profile_proof(key, value, arm_key):
    where = f"{ENVIRONMENT}.workloadProfiles[name=big].{arm_key}"
    return AzureProof(f"environment.workloadProfiles[].{key}", value, where, given=DEDICATED)


PROOFS = [
    AzureProof(
        "azure.subscriptionId", OTHER, "AzureTemplate:subscriptionId", otherwise=SUBSCRIPTION
    ),
    AzureProof("azure.resourceGroup", "rg-other", "AzureTemplate:resourceGroup"),
    AzureProof("azure.resourceGroup", "rg-other", f"{JOB}.environmentId", Has("/rg-other/")),
    AzureProof("azure.location", "North Europe", "jobs:location", "northeurope"),
    *scaler_and_init("github.organization", "other", "owner", "GITHUB_ORG"),
    *scaler_and_init(
        "github.apiUrl",
        "https://git.example.com/api/v3/",
        "githubApiURL",
        "GITHUB_API_URL",
        "https://git.example.com/api/v3",
    ),
    *scaler_and_init("github.app.id", 77, "applicationID", "GITHUB_APP_ID", given=AS_APP),
    *scaler_and_init(
        "github.app.installationId",
        78,
        "installationID",
        "GITHUB_APP_INSTALLATION_ID",
        given=AS_APP,
    ),
    *vault_proofs("github.app.privateKey", "github-credential", AS_APP),
    *vault_proofs("github.token", "github-credential", {}),
    AzureProof("github.scalerAuth.app.id", 79, f"{SCALER}.applicationID", "79", SCALER_APP),
    AzureProof(
        "github.scalerAuth.app.installationId", 80, f"{SCALER}.installationID", "80", SCALER_APP
    ),
    *vault_proofs("github.scalerAuth.app.privateKey", "scaler-credential", SCALER_APP),
    *vault_proofs("github.scalerAuth.token", "scaler-credential", {}),
    AzureProof("github.repositories", ["one", "two"], f"{SCALER}.repos", "one,two"),
    AzureProof("github.etags", True, f"{SCALER}.enableEtags", "true"),
    AzureProof("github.rateLimitPerHour", 600, f"{SCALER}.enableEtags", "true"),
    AzureProof("github.activeRuns", 50, f"{SCALER}.enableEtags", "true"),
    AzureProof("environment.id", THEIR_ENVIRONMENT, f"{JOB}.environmentId"),
    AzureProof(
        "environment.consumptionOnly",
        False,
        f"{JOB}.workloadProfileName",
        "Consumption",
        {"environment.id": THEIR_ENVIRONMENT},
        otherwise=True,
    ),
    AzureProof(
        "environment.subnetId", SUBNET, f"{ENVIRONMENT}.vnetConfiguration.infrastructureSubnetId"
    ),
    AzureProof(
        "environment.zoneRedundant",
        True,
        f"{ENVIRONMENT}.zoneRedundant",
        given={"environment.subnetId": SUBNET},
    ),
    AzureProof(
        "environment.workloadProfiles[].name",
        "huge",
        f"{ENVIRONMENT}.workloadProfiles[1].name",
        given={"environment.workloadProfiles": [{"name": "big", "type": "D8"}]},
    ),
    profile_proof("type", "E16", "workloadProfileType"),
    profile_proof("minNodes", 2, "minimumCount"),
    profile_proof("maxNodes", 9, "maximumCount"),
    AzureProof("identityId", THEIR_IDENTITY, f"{CONFIGURATION}.secrets[0].identity"),
    *image_proofs("init", INIT, "init"),
    *image_proofs("pools[]", RUNNER, "runner"),
    AzureProof("pools[].name", "other", "jobs:name", "ci-other"),
    *scaler_and_init("pools[].labels", ["a", "B"], "labels", "RUNNER_LABELS", "a,B"),
    *scaler_and_init(
        "pools[].defaultLabels", True, "labels", "RUNNER_LABELS", "aca-small,self-hosted,linux,x64"
    ),
    AzureProof("pools[].runnerGroupId", 7, variable(INIT, "RUNNER_GROUP_ID"), "7"),
    AzureProof("pools[].repositories", ["own"], f"{SCALER}.repos", "own"),
    AzureProof(
        "pools[].cpu", 0.75, f"{RUNNER}.resources", {"cpu": "[json('0.75')]", "memory": "1.5Gi"}
    ),
    AzureProof("pools[].memory", "20480Mi", f"{RUNNER}.resources.memory", "20Gi", DEDICATED),
    AzureProof(
        "pools[].workloadProfile",
        "big",
        f"{JOB}.workloadProfileName",
        given=DEDICATED,
        otherwise="Consumption",
    ),
    AzureProof("pools[].minRunners", 3, f"{SCALE}.minExecutions"),
    AzureProof("pools[].maxRunners", 77, f"{SCALE}.maxExecutions"),
    AzureProof("pools[].pollingSeconds", 77, f"{SCALE}.pollingInterval"),
    AzureProof("pools[].jobTimeoutMinutes", 90, f"{CONFIGURATION}.replicaTimeout", 6000),
    AzureProof("pools[].idleTimeoutMinutes", 15, f"{CONFIGURATION}.replicaTimeout", 4800),
    AzureProof("pools[].idleTimeoutMinutes", 15, variable(RUNNER, "MOORAGE_IDLE_SECONDS"), "900"),
    AzureProof("pools[].env", {"MIRROR": "near"}, variable(RUNNER, "MIRROR"), "near"),
    AzureProof(
        "pools[].workloadIdentityId",
        THEIR_IDENTITY,
        f"{CONFIGURATION}.identitySettings",
        Has({"identity": THEIR_IDENTITY, "lifecycle": "Main"}),
    ),
    AzureProof(
        "monitoring.workspaceId", THEIR_WORKSPACE, "diagnosticSettings:properties.workspaceId"
    ),
    AzureProof("monitoring.workspaceId", THEIR_WORKSPACE, f"{ALERT}.scopes[0]"),
    AzureProof("monitoring.retentionDays", 77, "workspaces:properties.retentionInDays"),
    AzureProof("monitoring.alerts", True, f"{ALERT}.enabled", otherwise=False),
    AzureProof(
        "monitoring.alertEmails",
        ["ops@example.com"],
        "actionGroups:properties.emailReceivers[0].emailAddress",
        "ops@example.com",
    ),
    AzureProof(
        "monitoring.alertEmails",
        ["ops@example.com"],
        f"{ALERT}.actions.actionGroups",
        [azure_id("Insights/actionGroups/ci-alerts")],
    ),
    AzureProof("monitoring.actionGroupIds", [ON_CALL], f"{ALERT}.actions.actionGroups"),
]


def test_every_leaf_has_a_proof():
    assert unproven(AzureRunnersSpec, PROOFS, {}) == []


@pytest.mark.parametrize("proof", PROOFS, ids=str)
def test_field_reaches_the_template(proof):
    proof.check()


def test_the_template_of_every_proof_passes_the_closed_schemas():
    for proof in PROOFS:
        document = runners(proof.given, {proof.field: proof.value})
        assert contracts.template_problems(template(document)) == [], proof.field
