"""Finds, before deploying, what would deploy well and then never run a job."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, dig
from moorage.base.units import version_numbers
from moorage.blueprint.azure import AzureScene, WebApi, name_of, same
from moorage.components.azure_runners import github
from moorage.components.azure_runners.build.foundation import vault_secrets
from moorage.components.azure_runners.checks import budget, capacity
from moorage.components.azure_runners.hazards import live
from moorage.components.azure_runners.layout import ENVIRONMENT, VAULT, Layout
from moorage.components.azure_runners.spec import Pool
from moorage.errors import AccessDenied, MoorageError

OLDEST_KEDA = (2, 18)


def environment(layout: Layout, scene: AzureScene) -> Iterator[Notice]:
    if scene.destroying:
        return
    found = live(scene, layout.environment_id, ENVIRONMENT)
    version = dig(found, "properties", "kedaConfiguration", "version")
    if version and version_numbers(version) < OLDEST_KEDA:
        cause = f"runs KEDA {version}, which ignores scaler settings that need 2.18"
        yield warning("spec.environment", cause, "It may start runners that get no job")
    if layout.spec.environment.id and found is None:
        yield error("spec.environment.id", "there is no such environment")
    elif layout.spec.environment.id and found:
        yield from _suits(layout, found)


def _suits(layout: Layout, found: Json) -> Iterator[Notice]:
    spec = layout.spec
    if not same(found["location"], spec.azure.location):
        yield error("spec.azure.location", f"must be that of the environment, {found['location']}")
    listed = dig(found, "properties", "workloadProfiles", default=[])
    profiles = [one["name"] for one in listed]
    for one in (one for one in listed if "maximumCount" in one):
        nodes = capacity.Nodes(one["name"], one["workloadProfileType"], one["maximumCount"])
        yield from capacity.on_nodes(spec, nodes)
    if spec.environment.consumption_only == bool(profiles):
        cause = f"the environment has {'' if profiles else 'no '}workload profiles"
        fix = f"Set it to {str(not profiles).lower()}"
        yield error("spec.environment.consumptionOnly", cause, fix)
    for index, pool in enumerate(spec.pools):
        if profiles and pool.workload_profile not in profiles:
            cause = f"the environment has only {', '.join(profiles)}"
            yield error(f"spec.pools[{index}].workloadProfile", cause)


def vaults(layout: Layout, scene: AzureScene) -> Iterator[Notice]:
    if scene.destroying or layout.spec.identity_id:
        return
    for vault_id in sorted({secret.key_vault_id for secret in vault_secrets(layout.spec)}):
        try:
            vault = live(scene, vault_id, VAULT)
        except AccessDenied:
            continue  # the right to assign a role on one secret is enough to deploy
        if vault is None:
            yield error("spec.github", f"there is no Key Vault {vault_id}")
        elif not dig(vault, "properties", "enableRbacAuthorization"):
            cause = f"the vault {name_of(vault_id)} uses access policies, and so ignores roles"
            fix = "Switch it to role-based access control, or set identityId to one that it admits"
            yield error("spec.github", cause, fix)


def organization(layout: Layout, scene: AzureScene) -> Iterator[Notice]:
    """Warnings only: the user's token may see less than the runners' credential does."""
    if scene.destroying or scene.outside is None:
        return
    spec, api = layout.spec, scene.outside
    owner = spec.github.organization
    try:
        for name in sorted({name for pool in spec.pools for name in spec.polled_by(pool)}):
            if api.get(f"/repos/{owner}/{name}/actions/runs?per_page=1") is None:
                cause = f"GitHub shows no repository {owner}/{name}. The scaler skips it silently"
                yield warning("spec.github", cause)
        if budget.polls_everything(spec):
            for notice in budget.notices(spec, len(github.repositories(api, owner))):
                yield replace(notice, level="note" if notice.level == "note" else "warning")
        for index, pool in enumerate(spec.pools):
            yield from _runner_group(layout, api, f"spec.pools[{index}].runnerGroupId", pool)
    except MoorageError as problem:
        yield warning("spec.github", f"was not fully checked: {problem}")


def _runner_group(layout: Layout, api: WebApi, path: str, pool: Pool) -> Iterator[Notice]:
    groups = f"/orgs/{layout.spec.github.organization}/actions/runner-groups"
    group = api.get(f"{groups}/{pool.runner_group_id}")
    if group is None:
        yield warning(path, f"GitHub shows no runner group {pool.runner_group_id}")
        return
    if group["allows_public_repositories"]:
        cause = (
            f"the group {group['name']} admits public repositories, whose forks can run code here"
        )
        yield warning(path, cause)
    if group["visibility"] == "selected":
        admitted = github.listed(api, f"{groups}/{group['id']}/repositories", "repositories")
        names = {repository["name"].lower() for repository in admitted}
        if shut_out := [one for one in layout.spec.polled_by(pool) if one.lower() not in names]:
            cause = (
                f"the group {group['name']} does not admit {', '.join(shut_out)}, whose jobs would "
                "start runners that cannot take them"
            )
            yield warning(path, cause)
