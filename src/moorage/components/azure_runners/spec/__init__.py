"""The model of AzureContainerAppsGhaRunner."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from moorage.components.azure_runners.spec import fields
from moorage.manifest.fields import Size, unique
from moorage.manifest.model import Model, all_defaults

OFFICIAL_IMAGE = "ghcr.io/actions/actions-runner:latest"
PUBLIC_API = "https://api.github.com"
CONSUMPTION = "Consumption"
DEFAULT_LABELS = ("self-hosted", "linux", "x64")


class KeyVaultSecret(Model):
    key_vault_id: fields.VaultId
    """The vault's resource id. The vault must use Azure role-based access control."""
    secret_name: fields.SecretName
    """The secret's name in the vault."""
    version: fields.SecretVersion | None = None
    """Pins one version of the secret. Without it, Azure follows rotations."""


Secret = Annotated[KeyVaultSecret, fields.IN_KEY_VAULT]


class Azure(Model):
    subscription_id: fields.Subscription
    """The subscription to deploy to."""
    resource_group: fields.GroupName
    """Created if it is missing, and never deleted. Another group is another installation."""
    location: fields.Location
    """The region, such as westeurope."""


class App(Model):
    id: fields.GitHubId
    """The App ID on the App's settings page."""
    installation_id: fields.GitHubId
    """The number that ends the address of the App's installation in the organization."""
    private_key: Secret
    """The App's private key, in PEM form."""


class Credential(Model):
    app: App | None = None
    """Sign in as a GitHub App. Give this or token."""
    token: Secret | None = None
    """Sign in with a personal access token. Give this or app."""

    @model_validator(mode="after")
    def _is_one_of_the_two(self) -> Self:
        if (self.app is None) == (self.token is None):
            raise ValueError("needs exactly one of app and token")
        return self

    @property
    def secret(self) -> KeyVaultSecret:
        secret = self.app.private_key if self.app else self.token
        assert secret is not None
        return secret


class GitHub(Credential):
    organization: fields.Organization
    """The organization that runners register with. They cannot register with one repository."""
    api_url: fields.ApiUrl = PUBLIC_API
    """https://HOST/api/v3 for Enterprise Server, https://api.NAME.ghe.com for data residency."""
    repositories: fields.Repositories = []
    """The repositories polled for jobs, by default all. It does not limit who may use a runner."""
    scaler_auth: Credential | None = None
    """A second, read-only credential, so that polling cannot use up the quota for registering."""
    rate_limit_per_hour: Annotated[int, Field(ge=60)] = 5000
    """The hourly API quota of the credential that polls."""
    active_runs: Annotated[int, Field(ge=0)] = 3
    """How many workflow runs are usually queued or running. Each costs a request per poll."""
    etags: bool | Literal["auto"] = "auto"
    """Make unchanged polls free of quota. `auto` does so unless polling is known to fit."""

    @model_validator(mode="before")
    @classmethod
    def _registers_with_the_organization(cls, given: Any) -> Any:
        if isinstance(given, dict):
            scope = str(given.get("runnerScope") or given.get("scope"))
            if scope.startswith("repo") or "repository" in given or "repo" in given:
                raise ValueError(fields.ORGANIZATION_ONLY)
        return given


class WorkloadProfile(Model):
    name: fields.ProfileName
    """What pools call it in workloadProfile."""
    type: fields.ProfileType
    """The size of its nodes, such as D4 or E16."""
    min_nodes: Annotated[int, Field(ge=0)] = 0
    """Nodes that run, and are billed, even without jobs."""
    max_nodes: Annotated[int, Field(ge=1)] = 3
    """The most nodes that Azure starts."""


class Environment(Model):
    id: fields.EnvironmentId | None = None
    """An existing Container Apps environment to use, in place of a new one."""
    consumption_only: bool = False
    """The existing environment is of the older type, without workload profiles."""
    subnet_id: fields.SubnetId | None = None
    """A subnet for the new environment, delegated to Microsoft.App/environments."""
    zone_redundant: bool = False
    """Spread the new environment over availability zones. Needs subnetId."""
    workload_profiles: Annotated[list[WorkloadProfile], unique()] = []
    """Dedicated nodes for the new environment, for runners above 4 vCPU."""


class Registry(Model):
    id: fields.RegistryId | None = None
    """An Azure container registry, pulled from with the installation's identity."""
    username: Annotated[str, Field(min_length=1)] | None = None
    """The user name for any other registry."""
    password: Secret | None = None
    """The password or token that goes with username."""

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if bool(self.username) != bool(self.password) or bool(self.id) == bool(self.username):
            raise ValueError("needs either id, or username and password")
        return self


class Init(Model):
    image: fields.Image = OFFICIAL_IMAGE
    """Sees the GitHub credential, so it must be trusted. Needs python3, and openssl for an App."""
    registry: Registry | None = None
    """How to sign in to the image's registry."""


class Pool(Model):
    name: fields.PoolName
    """The job in Azure is called NAME-POOL, which may have 32 characters."""
    labels: fields.RunnerLabels
    """A job comes to this pool if every label of its runs-on is in this list."""
    default_labels: bool = False
    """Add self-hosted, linux and x64 to the labels."""
    runner_group_id: fields.GitHubId = 1
    """The runner group, which decides the repositories that may use these runners. A pool with a
    workloadIdentityId must name one."""
    repositories: fields.Repositories = []
    """The repositories that this pool polls. Defaults to github.repositories."""
    cpu: fields.Cpu = 2
    """vCPUs per runner, in steps of 0.25. At most 4 on the Consumption profile."""
    memory: Size | None = None
    """Memory per runner. Defaults to 2Gi per vCPU; only a dedicated profile allows another."""
    workload_profile: fields.ProfileName = CONSUMPTION
    """The environment's workload profile to run on."""
    min_runners: Annotated[int, Field(ge=0)] = 0
    """Runners that Azure starts even when no job is queued. They are billed while they wait."""
    max_runners: Annotated[int, Field(ge=1, le=1000)] = 10
    """The most runners that the scaler asks for."""
    polling_seconds: Annotated[int, Field(ge=1, le=86_400)] = 30
    """How often the scaler asks GitHub for queued jobs."""
    job_timeout_minutes: Annotated[int, Field(ge=1, le=7200)] = 60
    """The time that a job is sure to get before Azure ends its runner."""
    idle_timeout_minutes: Annotated[int, Field(ge=1, le=1440)] = 5
    """How long a runner waits for a job before it stops."""
    image: fields.Image = OFFICIAL_IMAGE
    """The runner's image. It needs bash, jq and /home/runner/run.sh."""
    registry: Registry | None = None
    """How to sign in to the image's registry."""
    env: dict[fields.EnvName, str] = {}
    """Environment variables for the runner and its jobs. Put no secret here."""
    workload_identity_id: fields.IdentityId | None = None
    """A managed identity that every job of this pool can sign in to Azure with."""

    @property
    def all_labels(self) -> list[str]:
        """The one list for the scaler and the registration."""
        given = {label.lower() for label in self.labels}
        defaults = DEFAULT_LABELS if self.default_labels else ()
        return [*self.labels, *(label for label in defaults if label not in given)]

    @property
    def label_set(self) -> frozenset[str]:
        return frozenset(label.lower() for label in self.all_labels)


class Monitoring(Model):
    workspace_id: fields.WorkspaceId | None = None
    """An existing Log Analytics workspace. With environment.id, the one that it logs to."""
    retention_days: Annotated[int, Field(ge=30, le=730)] = 30
    """How long the new workspace keeps logs."""
    alerts: bool = True
    """Make the alert rules for runners that fail, get no work or do not scale."""
    alert_emails: Annotated[list[fields.Email], unique(str.lower)] = []
    """Addresses that alerts are sent to."""
    action_group_ids: Annotated[list[fields.ActionGroupId], unique(str.lower)] = []
    """Existing action groups that alerts are sent to."""


class AzureRunnersSpec(Model):
    """GitHub Actions runners on Azure Container Apps: one per job, scaled from zero."""

    azure: Azure
    """Where the runners are deployed."""
    github: GitHub
    """The organization, and how to sign in to it."""
    pools: Annotated[list[Pool], Field(min_length=1), unique()]
    """Each becomes one Container Apps job. Labels route work to them."""
    environment: Environment = all_defaults()
    """The Container Apps environment. By default a new one, outside any virtual network."""
    identity_id: fields.IdentityId | None = None
    """An existing identity that can already read the secrets and images. No role is assigned."""
    init: Init = all_defaults()
    """The container that registers each runner."""
    monitoring: Monitoring = all_defaults()
    """Logs, saved queries and alerts."""

    @property
    def azure_subscription(self) -> str:
        return self.azure.subscription_id

    def polled_by(self, pool: Pool) -> list[str]:
        """Empty for all of the organization's repositories."""
        return pool.repositories or self.github.repositories
