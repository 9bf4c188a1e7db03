"""The names and ids of an installation's resources, whether made or given."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from moorage.base.objects import compact
from moorage.blueprint.azure import OWNER_TAG
from moorage.components.azure_runners.spec import AzureRunnersSpec, Pool
from moorage.manifest.envelope import Manifest
from moorage.manifest.fields import is_misread

RunnersManifest = Manifest[AzureRunnersSpec]

ACTION_GROUP = "Microsoft.Insights/actionGroups"
ALERT = "Microsoft.Insights/scheduledQueryRules"
DEPLOYMENT = "Microsoft.Resources/deployments"
DIAGNOSTICS = "Microsoft.Insights/diagnosticSettings"
ENVIRONMENT = "Microsoft.App/managedEnvironments"
IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
JOB = "Microsoft.App/jobs"
ROLE_ASSIGNMENT = "Microsoft.Authorization/roleAssignments"
SAVED_QUERY = "Microsoft.OperationalInsights/workspaces/savedSearches"
VAULT = "Microsoft.KeyVault/vaults"
WORKSPACE = "Microsoft.OperationalInsights/workspaces"

API_VERSIONS = {
    ACTION_GROUP: "2023-01-01",
    ALERT: "2023-12-01",
    DEPLOYMENT: "2025-04-01",
    DIAGNOSTICS: "2021-05-01-preview",
    ENVIRONMENT: "2025-01-01",
    IDENTITY: "2023-01-31",
    JOB: "2025-01-01",
    ROLE_ASSIGNMENT: "2022-04-01",
    SAVED_QUERY: "2023-09-01",
    VAULT: "2023-07-01",
    WORKSPACE: "2023-09-01",
}


@dataclass(frozen=True)
class Layout:
    manifest: RunnersManifest

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def spec(self) -> AzureRunnersSpec:
        return self.manifest.spec

    @property
    def group_id(self) -> str:
        azure = self.spec.azure
        return f"/subscriptions/{azure.subscription_id}/resourceGroups/{azure.resource_group}"

    @property
    def key(self) -> tuple[str, str]:
        """What tells two installations apart."""
        return self.name, self.group_id.lower()

    def own_id(self, resource_type: str, suffix: str) -> str:
        return f"{self.group_id}/providers/{resource_type}/{self.name}-{suffix}"

    def job_id(self, pool: Pool) -> str:
        return self.own_id(JOB, pool.name)

    @property
    def made_unless_given(self) -> dict[str, str]:
        """By the field that names an existing one instead."""
        return {
            "spec.environment.id": self.own_id(ENVIRONMENT, "environment"),
            "spec.identityId": self.own_id(IDENTITY, "secrets"),
            "spec.monitoring.workspaceId": self.own_id(WORKSPACE, "logs"),
        }

    @property
    def environment_id(self) -> str:
        return self.spec.environment.id or self.made_unless_given["spec.environment.id"]

    @property
    def identity_id(self) -> str:
        return self.spec.identity_id or self.made_unless_given["spec.identityId"]

    @property
    def makes_workspace(self) -> bool:
        return not (self.spec.monitoring.workspace_id or self.spec.environment.id)

    @property
    def workspace_id(self) -> str | None:
        """None where an existing environment logs to a place that we were not told."""
        if self.makes_workspace:
            return self.made_unless_given["spec.monitoring.workspaceId"]
        return self.spec.monitoring.workspace_id

    @property
    def tags(self) -> dict[str, str]:
        metadata = self.manifest.metadata
        ours = {"moorage-id": metadata.id, "moorage-org": metadata.org, "moorage-env": metadata.env}
        labels = {key.replace("/", "_"): value for key, value in metadata.labels.items()}
        return labels | compact(ours) | {OWNER_TAG: f"{self.manifest.kind}/{self.name}"}


def _is_plain(label: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][-\w.]*", label)) and not is_misread(label)


def runs_on(pool: Pool) -> str:
    """The value for a workflow, with each label quoted where YAML might not read it as text."""
    labels = (label if _is_plain(label) else json.dumps(label) for label in pool.labels)
    return f"[{', '.join(labels)}]"
