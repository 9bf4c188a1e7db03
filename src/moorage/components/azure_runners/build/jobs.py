"""One pool as one event-triggered Container Apps job."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

from moorage.base.objects import Json, compact
from moorage.base.units import quantity
from moorage.blueprint.azure import AzureResource, name_of
from moorage.components.azure_runners.build import arm
from moorage.components.azure_runners.build.foundation import identity_property
from moorage.components.azure_runners.checks import budget
from moorage.components.azure_runners.layout import Layout
from moorage.components.azure_runners.spec import Init, KeyVaultSecret, Pool

SHARED = "/mnt/moorage"
START_UP_MINUTES = 5

_CREDENTIAL, _SCALER_CREDENTIAL = "github-credential", "scaler-credential"
_LOADER = "import base64, os; exec(base64.b64decode(os.environ['MOORAGE_PROGRAM']))"
_MOUNTS = [{"volumeName": "handover", "mountPath": SHARED}]


@cache
def _program(name: str) -> str:
    # In base64, because Azure rewrites `$$` and `$(NAME)` in a container's environment.
    program = files("moorage.components.azure_runners.programs") / name
    return base64.b64encode(program.read_bytes()).decode()


def _variables(values: Mapping[str, object]) -> list[Json]:
    return [
        {"name": name, "value": re.sub(r"\$(?=[$(])", "$$", str(value))}
        for name, value in values.items()
    ]


def gibibytes(pool: Pool) -> float:
    return round(float(quantity(pool.memory)) / 2**30, 2) if pool.memory else pool.cpu * 2


def registry_host(image: str) -> str:
    host, slash, _ = image.partition("/")
    return host.lower() if slash and re.search(r"[.:]", host) else "docker.io"


def _identifying(layout: Layout, pool: Pool) -> Json:
    return {"MOORAGE_NAME": layout.name, "MOORAGE_POOL": pool.name, "MOORAGE_SHARED": SHARED}


def _init_container(layout: Layout, pool: Pool) -> Json:
    github = layout.spec.github
    values = _identifying(layout, pool) | {
        "GITHUB_API_URL": github.api_url,
        "GITHUB_ORG": github.organization,
        "RUNNER_GROUP_ID": pool.runner_group_id,
        "RUNNER_LABELS": ",".join(pool.all_labels),
        "RUNNER_NAME_PREFIX": name_of(layout.job_id(pool)),
    }
    if app := github.app:
        values |= {"GITHUB_APP_ID": app.id, "GITHUB_APP_INSTALLATION_ID": app.installation_id}
    programs = {
        "MOORAGE_PROGRAM": _program("register.py"),
        "MOORAGE_WRAPPER": _program("wrapper.sh"),
        "MOORAGE_HOOK": _program("hook.sh"),
    }
    secret = {"name": "GITHUB_APP_PRIVATE_KEY" if app else "GITHUB_TOKEN", "secretRef": _CREDENTIAL}
    return {
        "name": "register",
        "image": layout.spec.init.image,
        "command": ["python3", "-I", "-c", _LOADER],
        "env": [*_variables(values), secret, *_variables(programs)],
        # The default of 0.5 is refused beside a smaller runner.
        "resources": {"cpu": arm.number(0.25), "memory": "0.5Gi"},
        "volumeMounts": _MOUNTS,
    }


def _runner_container(layout: Layout, pool: Pool) -> Json:
    values = _identifying(layout, pool) | {
        "MOORAGE_RUNNER_HOME": "/home/runner",
        "MOORAGE_IDLE_SECONDS": pool.idle_timeout_minutes * 60,
        "MOORAGE_CPU": f"{pool.cpu:g}",
    }
    env = _variables(values | pool.env)
    if pool.workload_identity_id and "AZURE_CLIENT_ID" not in pool.env:
        client_id = identity_property(pool.workload_identity_id, "clientId")
        env.append({"name": "AZURE_CLIENT_ID", "value": client_id})
    return {
        "name": "runner",
        "image": pool.image,
        "command": ["bash", f"{SHARED}/wrapper.sh"],
        "env": env,
        "resources": {"cpu": arm.number(pool.cpu), "memory": f"{gibibytes(pool):g}Gi"},
        "volumeMounts": _MOUNTS,
    }


def _scale_rule(layout: Layout, pool: Pool) -> Json:
    github = layout.spec.github
    app = (github.scaler_auth or github).app
    metadata = {
        "githubApiURL": github.api_url,
        "owner": github.organization,
        "runnerScope": "org",
        "repos": ",".join(layout.spec.polled_by(pool)),
        "labels": ",".join(pool.all_labels),
        # The scaler must count only the jobs that the registered labels can take.
        "noDefaultLabels": "true",
        "matchUnlabeledJobsWithUnlabeledRunners": "true",
        "enableEtags": str(budget.uses_etags(layout.spec)).lower(),
        "targetWorkflowQueueLength": "1",
        "applicationID": app and str(app.id),
        "installationID": app and str(app.installation_id),
    }
    auth = {
        "triggerParameter": "appKey" if app else "personalAccessToken",
        "secretRef": _SCALER_CREDENTIAL if github.scaler_auth else _CREDENTIAL,
    }
    # A name with capitals deploys and never fires.
    return {
        "name": "github",
        "type": "github-runner",
        "metadata": compact(metadata),
        "auth": [auth],
    }


def _vault_url(secret: KeyVaultSecret) -> str:
    vault = f"https://{name_of(secret.key_vault_id).lower()}.vault.azure.net"
    return "/".join(filter(None, (vault, "secrets", secret.secret_name, secret.version)))


def _secrets_and_registries(layout: Layout, pool: Pool) -> Json:
    github = layout.spec.github
    secrets = {_CREDENTIAL: github.secret}
    if github.scaler_auth:
        secrets[_SCALER_CREDENTIAL] = github.scaler_auth.secret
    registries: dict[str, Json] = {}
    holders: dict[str, Init | Pool] = {"runner": pool, "init": layout.spec.init}
    for role, holder in holders.items():
        server, registry = registry_host(holder.image), holder.registry
        if registry is None or server in registries:
            continue
        way_in: Json = {"identity": layout.identity_id}
        if registry.password:
            secret_name = f"{role}-registry-password"
            secrets[secret_name] = registry.password
            way_in = {"username": registry.username, "passwordSecretRef": secret_name}
        registries[server] = {"server": server, **way_in}
    references = [
        {"name": name, "keyVaultUrl": _vault_url(secret), "identity": layout.identity_id}
        for name, secret in secrets.items()
    ]
    return compact({"secrets": references, "registries": list(registries.values())})


def job(layout: Layout, pool: Pool, after: Iterable[str]) -> AzureResource:
    # With the default lifecycle, any workflow could read the GitHub credential from the vault.
    lifecycles = {layout.identity_id: "None"}
    if pool.workload_identity_id:
        lifecycles[pool.workload_identity_id] = "Main"
    minutes = pool.job_timeout_minutes + pool.idle_timeout_minutes + START_UP_MINUTES
    configuration = {
        "triggerType": "Event",
        "replicaTimeout": minutes * 60,
        "replicaRetryLimit": 0,  # a configuration is single-use, and the scaler starts another
        **_secrets_and_registries(layout, pool),
        "identitySettings": [
            {"identity": identity, "lifecycle": lifecycle}
            for identity, lifecycle in lifecycles.items()
        ],
        "eventTriggerConfig": {
            "parallelism": 1,
            "replicaCompletionCount": 1,
            "scale": {
                "minExecutions": pool.min_runners,
                "maxExecutions": pool.max_runners,
                "pollingInterval": pool.polling_seconds,
                "rules": [_scale_rule(layout, pool)],
            },
        },
    }
    has_profiles = not layout.spec.environment.consumption_only
    properties = {
        "environmentId": layout.environment_id,
        "workloadProfileName": pool.workload_profile if has_profiles else None,
        "configuration": configuration,
        "template": {
            "volumes": [{"name": "handover", "storageType": "EmptyDir"}],
            "initContainers": [_init_container(layout, pool)],
            "containers": [_runner_container(layout, pool)],
        },
    }
    return arm.regional(
        layout,
        layout.job_id(pool),
        after=after,
        identity={
            "type": "UserAssigned",
            "userAssignedIdentities": {identity: {} for identity in lifecycles},
        },
        properties=compact(properties),
    )
