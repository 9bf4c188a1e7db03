"""What the pools share: the environment, and the identity that reads secrets and images."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, digest
from moorage.blueprint.azure import AzureResource
from moorage.components.azure_runners.build import arm
from moorage.components.azure_runners.layout import API_VERSIONS, IDENTITY, ROLE_ASSIGNMENT, Layout
from moorage.components.azure_runners.spec import (
    CONSUMPTION,
    AzureRunnersSpec,
    KeyVaultSecret,
    Registry,
)

KEY_VAULT_SECRETS_USER = "4633458b-17de-408a-b874-0445c86b69e6"
ACR_PULL = "7f951dda-4ed3-4680-a7ca-43fe172d538d"
REPOSITORY_READER = "b93aa761-3e63-49ed-ac28-beffa264f7ac"


def environment(layout: Layout) -> Iterator[AzureResource]:
    wanted = layout.spec.environment
    if wanted.id:
        return
    dedicated = [
        {
            "name": profile.name,
            "workloadProfileType": profile.type,
            "minimumCount": profile.min_nodes,
            "maximumCount": profile.max_nodes,
        }
        for profile in wanted.workload_profiles
    ]
    properties: Json = {
        "workloadProfiles": [{"name": CONSUMPTION, "workloadProfileType": CONSUMPTION}, *dedicated],
        # Unlike log-analytics, this destination needs no workspace key in the template.
        "appLogsConfiguration": {"destination": "azure-monitor"},
        "zoneRedundant": wanted.zone_redundant,
    }
    if subnet := wanted.subnet_id:
        properties["vnetConfiguration"] = {"infrastructureSubnetId": subnet, "internal": True}
    yield arm.regional(layout, layout.environment_id, properties=properties)


def identity(layout: Layout) -> Iterator[AzureResource]:
    """User-assigned, because it must hold its roles before a job is created."""
    if not layout.spec.identity_id:
        yield arm.regional(layout, layout.identity_id)


def identity_property(identity_id: str, name: str) -> arm.Expression:
    return arm.Expression(f"reference('{identity_id}', '{API_VERSIONS[IDENTITY]}').{name}")


def _registries(spec: AzureRunnersSpec) -> list[Registry]:
    given = (spec.init.registry, *(pool.registry for pool in spec.pools))
    return [registry for registry in given if registry]


def vault_secrets(spec: AzureRunnersSpec) -> list[KeyVaultSecret]:
    credentials = [one.secret for one in (spec.github, spec.github.scaler_auth) if one]
    return credentials + [registry.password for registry in _registries(spec) if registry.password]


def role_assignments(layout: Layout) -> list[AzureResource]:
    """Each on the one secret or registry, never on a whole vault."""
    if layout.spec.identity_id:
        return []
    roles = [
        (f"{secret.key_vault_id}/secrets/{secret.secret_name}", KEY_VAULT_SECRETS_USER)
        for secret in vault_secrets(layout.spec)
    ]
    # A registry with attribute-based access honours only the second role, any other only the first.
    registries = (registry.id for registry in _registries(layout.spec) if registry.id)
    roles += [(one, role) for one in registries for role in (ACR_PULL, REPOSITORY_READER)]
    assignments = (_assignment(layout, scope, role) for scope, role in roles)
    return list({item.id.lower(): item for item in assignments}.values())


def _assignment(layout: Layout, scope: str, role: str) -> AzureResource:
    # Worked out here, not by ARM's guid(), so that plan and status know the id.
    seed = digest([scope.lower(), layout.identity_id.lower(), role])
    name = f"{seed[:8]}-{seed[8:12]}-5{seed[13:16]}-8{seed[17:20]}-{seed[20:32]}"
    subscription = "/".join(scope.split("/")[:3])
    definitions = f"{subscription}/providers/Microsoft.Authorization/roleDefinitions"
    return arm.resource(
        f"{scope}/providers/{ROLE_ASSIGNMENT}/{name}",
        after=[layout.identity_id],
        properties={
            "roleDefinitionId": f"{definitions}/{role}",
            "principalId": identity_property(layout.identity_id, "principalId"),
            "principalType": "ServicePrincipal",
        },
    )
