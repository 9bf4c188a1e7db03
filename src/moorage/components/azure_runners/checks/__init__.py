"""Rules that span several fields, or several manifests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from moorage.base.notices import Notice, error, no_effect, warning
from moorage.base.units import image_tag
from moorage.blueprint.azure import name_of, same
from moorage.components.azure_runners import starter
from moorage.components.azure_runners.build import jobs
from moorage.components.azure_runners.checks import budget, capacity
from moorage.components.azure_runners.layout import Layout, RunnersManifest
from moorage.components.azure_runners.spec import CONSUMPTION, OFFICIAL_IMAGE, Init, Pool, fields
from moorage.manifest.envelope import Manifest

JOB_NAME_LIMIT = 32
_RESERVED_VARIABLES = (
    "MOORAGE_",
    "ACTIONS_RUNNER_HOOK_JOB_",
    "ACTIONS_RUNNER_INPUT_JITCONFIG",
    "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT",
    "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE",
    "RUNNER_MANUALLY_TRAP_SIG",
)


def check(manifest: RunnersManifest) -> Iterator[Notice]:
    layout, spec = Layout(manifest), manifest.spec
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", manifest.name):
        yield error("metadata.name", "must start with a letter and have no '--', for Azure's sake")
    for name in ("annotations", "context"):
        if getattr(manifest.metadata, name):
            yield no_effect(f"metadata.{name}", "on Azure")
    if spec.github.scaler_auth and spec.github.scaler_auth.secret == spec.github.secret:
        yield no_effect(
            "spec.github.scalerAuth", "on the quota: it is the credential that registers"
        )
    if spec.github.repositories and all(pool.repositories for pool in spec.pools):
        yield no_effect("spec.github.repositories", "while every pool lists its own")
    given = (spec.environment.id, spec.identity_id, spec.monitoring.workspace_id)
    for path, own in layout.made_unless_given.items():
        if any(same(own, one) for one in given):
            cause = "is the one that moorage makes, and would delete once it is named here"
            yield error(path, cause, "Leave the field out")
    yield from starter.placeholders(spec)
    yield from fields.check(spec.azure.location)
    yield from _environment(layout)
    yield from _monitoring(layout)
    yield from _registry("spec.init", spec.init)
    for index, pool in enumerate(spec.pools):
        path = f"spec.pools[{index}]"
        yield from _pool(layout, path, pool)
        yield from _size(layout, path, pool)
        yield from _images(layout, path, pool)
        for earlier in spec.pools[:index]:
            yield from _overlap(path, (layout, pool), (layout, earlier))
    for profile in spec.environment.workload_profiles:
        yield from capacity.on_nodes(
            spec, capacity.Nodes(profile.name, profile.type, profile.max_nodes)
        )
    yield from capacity.disks(spec)
    yield from budget.notices(spec)


def cross_check(manifest: RunnersManifest, others: Sequence[Manifest[Any]]) -> Iterator[Notice]:
    ours = Layout(manifest)
    alike = (Layout(other) for other in others if other.kind == manifest.kind)
    # An installation that is defined twice gets an error of its own, elsewhere.
    neighbours = [theirs for theirs in alike if theirs.key != ours.key]
    yield from budget.shared_notices(ours, neighbours)
    for theirs in neighbours:
        one, two = ours.spec.github, theirs.spec.github
        share_queue = same(one.organization, two.organization) and one.api_url == two.api_url
        for index, pool in enumerate(ours.spec.pools):
            path = f"spec.pools[{index}]"
            for other in theirs.spec.pools:
                if same(ours.job_id(pool), theirs.job_id(other)):
                    job = name_of(ours.job_id(pool))
                    yield error(f"{path}.name", f"the job {job} would also belong to {theirs.name}")
                if share_queue:
                    yield from _overlap(path, (ours, pool), (theirs, other))


def _environment(layout: Layout) -> Iterator[Notice]:
    wanted, path = layout.spec.environment, "spec.environment"
    if wanted.id:
        for key in ("subnetId", "zoneRedundant", "workloadProfiles"):
            if wanted.as_written().get(key):
                cause = "describes a new environment, and id names an existing one"
                yield error(f"{path}.{key}", cause, "Remove one of the two")
        return
    if wanted.consumption_only:
        yield error(f"{path}.consumptionOnly", "describes an existing environment", "Give its id")
    if wanted.zone_redundant and not wanted.subnet_id:
        yield error(f"{path}.zoneRedundant", "needs subnetId: Azure offers it only in a network")
    used = {pool.workload_profile for pool in layout.spec.pools}
    for index, profile in enumerate(wanted.workload_profiles):
        here = f"{path}.workloadProfiles[{index}]"
        if same(profile.name, CONSUMPTION):
            yield error(f"{here}.name", "is the profile that every environment has already")
        elif profile.name not in used:
            yield warning(f"{here}.name", "is the workloadProfile of no pool")
        if profile.min_nodes > profile.max_nodes:
            yield error(f"{here}.minNodes", f"is above maxNodes ({profile.max_nodes})")


def _monitoring(layout: Layout) -> Iterator[Notice]:
    monitoring, path = layout.spec.monitoring, "spec.monitoring"
    receivers = [key for key in ("alertEmails", "actionGroupIds") if monitoring.as_written()[key]]
    if layout.manifest.gives(f"{path}.retentionDays") and not layout.makes_workspace:
        yield no_effect(f"{path}.retentionDays", "on a workspace that moorage does not make")
    if not monitoring.alerts:
        yield from (no_effect(f"{path}.{key}", "while alerts is false") for key in receivers)
    elif layout.workspace_id is None:
        fix = "Set monitoring.workspaceId to the workspace that the environment logs to"
        for key in receivers:
            yield error(f"{path}.{key}", "alerts need a workspace", fix)
        yield warning("spec.environment.id", "comes without saved queries and alerts", fix)


def _pool(layout: Layout, path: str, pool: Pool) -> Iterator[Notice]:
    if len(job := name_of(layout.job_id(pool))) > JOB_NAME_LIMIT:
        cause = f"the job's name {job} has {len(job)} characters; Azure allows {JOB_NAME_LIMIT}"
        yield error(f"{path}.name", cause, "Shorten this or metadata.name")
    if pool.min_runners > pool.max_runners:
        yield error(f"{path}.minRunners", f"is above maxRunners ({pool.max_runners})")
    if len(pool.all_labels) > 100:
        yield error(f"{path}.labels", "are more than 100 with the default labels")
    if same(pool.workload_identity_id, layout.identity_id):
        cause = "is the identity that reads the GitHub credential, so any workflow could read it"
        yield error(f"{path}.workloadIdentityId", cause, "Use another identity")
    for name in pool.env:
        if name.startswith(_RESERVED_VARIABLES):
            yield error(f"{path}.env.{name}", "is reserved for the wrapper that starts the runner")


def _size(layout: Layout, path: str, pool: Pool) -> Iterator[Notice]:
    environment, memory = layout.spec.environment, jobs.gibibytes(pool)
    profile = {one.name: one for one in environment.workload_profiles}.get(pool.workload_profile)
    if pool.workload_profile == CONSUMPTION:
        if pool.cpu > (most := 2 if environment.consumption_only else 4):
            fix = "Larger runners need a dedicated workloadProfile"
            yield error(f"{path}.cpu", f"is above {most}, the most that Consumption gives", fix)
        if memory != pool.cpu * 2:
            cause = f"must be {pool.cpu * 2:g}Gi: Consumption gives 2Gi per vCPU"
            yield error(f"{path}.memory", cause, "Leave it out")
    elif environment.consumption_only:
        yield error(f"{path}.workloadProfile", "a consumption-only environment has no profiles")
    elif not environment.id and profile is None:
        yield error(f"{path}.workloadProfile", "is not among environment.workloadProfiles")
    elif memory < 0.5:
        yield error(f"{path}.memory", "is below 0.5Gi, which the init container takes")


def _registry(path: str, holder: Init | Pool) -> Iterator[Notice]:
    if holder.registry and holder.registry.id:
        name, host = name_of(holder.registry.id).lower(), jobs.registry_host(holder.image)
        if not re.fullmatch(rf"{re.escape(name)}(-\w+)?\.azurecr\.io", host):
            yield error(
                f"{path}.registry.id", f"is the registry {name}, but the image is on {host}"
            )


def _images(layout: Layout, path: str, pool: Pool) -> Iterator[Notice]:
    init = layout.spec.init
    yield from _registry(path, pool)
    same_host = jobs.registry_host(pool.image) == jobs.registry_host(init.image)
    if same_host and pool.registry and init.registry and pool.registry != init.registry:
        cause = "differs from init.registry, and a job signs in to each registry in one way"
        yield error(f"{path}.registry", cause)
    if pool.image == init.image != OFFICIAL_IMAGE:
        cause = "is also init.image, so whoever can push it can read the GitHub credential"
        yield warning(f"{path}.image", cause)
    if "@" in pool.image or image_tag(pool.image) not in ("", "latest"):
        cause = "is pinned, and GitHub stops serving a runner 30 days after a newer release"
        yield warning(f"{path}.image", cause, "Update it every month")


def _overlap(path: str, ours: tuple[Layout, Pool], theirs: tuple[Layout, Pool]) -> Iterator[Notice]:
    one, two = ours[1].label_set, theirs[1].label_set
    polled = [{name.lower() for name in at.spec.polled_by(pool)} for at, pool in (ours, theirs)]
    if not one & two or (all(polled) and not polled[0] & polled[1]):
        return
    other = f"pool {theirs[1].name}" + ("" if ours[0] is theirs[0] else f" of {theirs[0].name}")
    if one <= two or two <= one:
        cause = (
            f"{'are all among' if one <= two else 'include all of'} the labels of {other}, so each "
            "job for the shorter list starts a runner in both pools"
        )
        yield error(f"{path}.labels", cause, "Give each pool a label of its own")
    else:
        cause = (
            f"{other} has {', '.join(sorted(one & two))} too, so a job that asks for no other "
            "label starts a runner in both pools"
        )
        yield warning(f"{path}.labels", cause)
