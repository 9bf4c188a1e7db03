"""Changes that end running jobs, lose logs, or that Azure cannot make."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.base.objects import Json, dig
from moorage.blueprint import Hazard, HazardType, general_hazards
from moorage.blueprint.azure import AzureScene, name_of, same, type_of
from moorage.components.azure_runners.layout import API_VERSIONS, ENVIRONMENT, JOB, Layout

REMOVE_POOL = HazardType(
    "remove-pool",
    raised_by="Removing a pool from the manifest",
    effect="Workflows that only it can serve stay queued, and then fail",
)
RUNNING_JOBS = HazardType(
    "running-jobs",
    raised_by="Removing or destroying a pool with running executions",
    effect="Their jobs fail",
)
SHORTEN_RETENTION = HazardType(
    "shorten-retention",
    raised_by="A lower `retentionDays`, or deleting a line that set more than the default",
    effect="Older logs are deleted",
)
CHANGE_ENVIRONMENT = replace(
    general_hazards.CHANGE_ENVIRONMENT,
    raised_by="Applying or destroying with another `metadata.env` than the installation has",
    effect="One environment gets the settings of another",
)
DELETE_DATA = replace(
    general_hazards.DELETE_DATA,
    raised_by="Another workspace in place of the one that moorage made",
    effect="Its logs are lost",
)
REPLACE_ENVIRONMENT = HazardType(
    "replace-environment",
    raised_by="Another subnet, zone redundancy or environment for a job",
    effect="Azure cannot change it in place: destroy first",
    overridable=False,
)


def live(scene: AzureScene, resource_id: str, resource_type: str = "") -> Json | None:
    """Name the type for an id that the user or Azure wrote, whose case may differ from ours."""
    return scene.azure.resource(resource_id, API_VERSIONS[resource_type or type_of(resource_id)])


def is_running(execution: Json) -> bool:
    return dig(execution, "properties", "status") in ("Running", "Processing")


def removed_pools(layout: Layout, scene: AzureScene) -> Iterator[Hazard]:
    for job in (one for one in scene.leaving if same(type_of(one), JOB)):
        pool = name_of(job).removeprefix(f"{layout.name}-")
        if not scene.destroying and live(scene, job, JOB):
            loss = (
                f"the pool {pool} would be deleted. Workflows that only it can serve would stay "
                "queued for 24 hours and then fail"
            )
            yield REMOVE_POOL.hazard(loss, "Move those workflows to another pool's labels first")
        if running := sum(map(is_running, scene.azure.executions(job))):
            loss = (
                f"the pool {pool} has {running} running, and the jobs on those runners would fail"
            )
            advice = "Wait until they end. Runners kept by minRunners count too: set it to 0 first"
            yield RUNNING_JOBS.hazard(loss, advice)


def shorter_retention(layout: Layout, scene: AzureScene) -> Iterator[Hazard]:
    if scene.destroying or not (layout.makes_workspace and layout.workspace_id):
        return
    now = dig(live(scene, layout.workspace_id), "properties", "retentionInDays", default=0)
    if now > (wanted := layout.spec.monitoring.retention_days):
        loss = f"the workspace keeps logs for {now} days, and those over {wanted} would be deleted"
        yield SHORTEN_RETENTION.hazard(loss, f"Set monitoring.retentionDays: {now}")


def fixed_settings(layout: Layout, scene: AzureScene) -> Iterator[Hazard]:
    if scene.destroying:
        return
    for change in dict.fromkeys(_fixed_changes(layout, scene)):
        yield REPLACE_ENVIRONMENT.hazard(
            f"Azure cannot change {change} in place",
            "Run `moorage destroy`, which keeps the logs, and apply again",
        )


def _fixed_changes(layout: Layout, scene: AzureScene) -> Iterator[str]:
    wanted = layout.spec.environment
    if not wanted.id and (environment := live(scene, layout.environment_id, ENVIRONMENT)):
        subnet = dig(environment, "properties", "vnetConfiguration", "infrastructureSubnetId")
        if not same(subnet, wanted.subnet_id):
            yield f"the subnet of an environment (now {subnet or 'none'})"
        if dig(environment, "properties", "zoneRedundant", default=False) != wanted.zone_redundant:
            yield "the zone redundancy of an environment"
    for pool in layout.spec.pools:
        now = dig(live(scene, layout.job_id(pool)), "properties", "environmentId")
        if now and not same(now, layout.environment_id):
            yield f"the environment of a job (now {name_of(now)})"
