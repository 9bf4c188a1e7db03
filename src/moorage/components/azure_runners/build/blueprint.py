"""The blueprint of AzureContainerAppsGhaRunner."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.objects import compact
from moorage.blueprint import Blueprint, Facts, Identity, Opening, Output
from moorage.blueprint.azure import AzureResource, AzureTemplate, DataType, Remedy, name_of
from moorage.components.azure_runners import alerts, github, hazards
from moorage.components.azure_runners.build import arm, foundation, jobs
from moorage.components.azure_runners.checks import preflight
from moorage.components.azure_runners.layout import (
    API_VERSIONS,
    WORKSPACE,
    Layout,
    RunnersManifest,
    runs_on,
)
from moorage.components.azure_runners.operations import verify

_RULES = (
    hazards.removed_pools,
    hazards.shorter_retention,
    hazards.fixed_settings,
    preflight.environment,
    preflight.vaults,
    preflight.organization,
)
_LOGS = DataType(
    WORKSPACE,
    API_VERSIONS[WORKSPACE],
    (
        "sku",
        "retentionInDays",
        "workspaceCapping",
        "publicNetworkAccessForIngestion",
        "publicNetworkAccessForQuery",
    ),
)
_REPORTS = (verify.pools, verify.use, verify.unserved_jobs)


def _outputs(layout: Layout) -> dict[str, Output]:
    pools = layout.spec.pools
    lines = {f"runs_on_{pool.name.replace('-', '_')}": runs_on(pool) for pool in pools}
    return lines | compact(
        {
            "job_names": [name_of(layout.job_id(pool)) for pool in pools],
            "environment_id": layout.environment_id,
            "identity_id": layout.identity_id,
            "workspace_id": layout.workspace_id,
        }
    )


def _remedies(roles: list[AzureResource]) -> tuple[Remedy, ...]:
    return (
        Remedy(
            "Unable to get value using Managed identity",
            "Either the identity's role on the secret has not taken effect yet, which can take ten "
            "minutes, or the vault's firewall or private endpoint keeps the job out",
        ),
        Remedy(
            "unable to pull image using Managed identity",
            "Either the identity's role on the registry has not taken effect yet, which can take "
            "ten minutes, or the registry's firewall keeps the job out, or it has no such image",
        ),
        # The identity was deleted and made again, and its roles still name the old one.
        Remedy(
            "RoleAssignmentUpdateNotPermitted",
            "Delete the role assignments of the former identity",
            remove=tuple(roles),
        ),
    )


def _openings(manifest: RunnersManifest) -> Iterator[Opening]:
    for index, pool in enumerate(manifest.spec.pools):
        if pool.workload_identity_id and "runner_group_id" not in pool.model_fields_set:
            yield Opening(
                f"spec.pools[{index}].workloadIdentityId",
                "is open to the workflows of every repository that GitHub's default runner group "
                "admits",
                "Set the pool's runnerGroupId to a group that admits only the repositories that "
                "may use it. To stay in the default group, write runnerGroupId: 1",
            )


def build(manifest: RunnersManifest, facts: Facts) -> Blueprint:
    layout, azure = Layout(manifest), manifest.spec.azure
    roles = foundation.role_assignments(layout)
    shared = [*foundation.environment(layout), *foundation.identity(layout), *roles]
    pools = [jobs.job(layout, pool, [item.id for item in shared]) for pool in manifest.spec.pools]
    resources = (*shared, *pools, *alerts.resources(layout))
    outputs = _outputs(layout)
    return Blueprint(
        identity=Identity(manifest.kind, azure.resource_group, manifest.name),
        stages=(),
        outputs=outputs,
        openings=tuple(_openings(manifest)),
        azure=AzureTemplate(
            subscription_id=azure.subscription_id,
            resource_group=azure.resource_group,
            location=azure.location,
            stack_name=f"moorage-{manifest.name}",
            template=arm.template(layout, resources, outputs),
            tags=layout.tags,
            resources=resources,
            data_types=(_LOGS,),
            rules=tuple(partial(rule, layout) for rule in _RULES),
            reports=tuple(partial(report, layout) for report in _REPORTS),
            proofs=(partial(verify.last_executions, layout),),
            outside=github.api(manifest.spec.github),
            remedies=_remedies(roles),
        ),
    )
