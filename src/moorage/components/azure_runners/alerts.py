"""The workspace, its saved queries and the alerts."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import digest
from moorage.blueprint.azure import AzureResource
from moorage.components.azure_runners.build import arm, queries
from moorage.components.azure_runners.layout import ACTION_GROUP, ALERT, DIAGNOSTICS, Layout


def resources(layout: Layout) -> Iterator[AzureResource]:
    workspace = layout.workspace_id
    if workspace is None:
        return
    if layout.makes_workspace:
        days = layout.spec.monitoring.retention_days
        properties = {"sku": {"name": "PerGB2018"}, "retentionInDays": days}
        yield arm.regional(layout, workspace, properties=properties)
    if not layout.spec.environment.id:
        categories = ("ContainerAppConsoleLogs", "ContainerAppSystemLogs")
        yield arm.resource(
            f"{layout.environment_id}/providers/{DIAGNOSTICS}/{layout.name}-logs",
            after=[layout.environment_id, workspace],
            properties={
                "workspaceId": workspace,
                "logs": [{"category": name, "enabled": True} for name in categories],
            },
        )
    yield from _saved_queries(layout, workspace)
    if layout.spec.monitoring.alerts:
        yield from _alerts(layout, workspace)


def _saved_queries(layout: Layout, workspace: str) -> Iterator[AzureResource]:
    saved = {
        "use-by-repository": queries.use_by(layout, "repository"),
        "use-by-workflow": queries.use_by(layout, "repository", "workflow"),
        "use-by-pool": queries.use_by(layout, "pool", "day = bin(TimeGenerated, 1d)"),
        "failures": queries.failures(layout),
    }
    for name, query in saved.items():
        yield arm.resource(
            f"{workspace}/savedSearches/{layout.name}-{name}",
            after=[workspace],
            # Without an etag, Azure refuses to overwrite the query on the second deployment.
            etag="*",
            properties={
                "category": "GitHub runners",
                "displayName": f"{layout.name}: {name.replace('-', ' ')}",
                "query": query,
            },
        )


def _alerts(layout: Layout, workspace: str) -> Iterator[AzureResource]:
    monitoring = layout.spec.monitoring
    groups = list(monitoring.action_group_ids)
    if monitoring.alert_emails:
        groups.append(layout.own_id(ACTION_GROUP, "alerts"))
        receivers = [
            {"name": f"email-{digest(address)[:8]}", "emailAddress": address}
            for address in monitoring.alert_emails
        ]
        yield arm.resource(
            groups[-1],
            location="global",
            tags=layout.tags,
            properties={
                "enabled": True,
                "groupShortName": layout.name[:12],
                "emailReceivers": receivers,
            },
        )

    def alert(name: str, severity: int, window: str, query: str, meaning: str) -> AzureResource:
        any_row = {"timeAggregation": "Count", "operator": "GreaterThan", "threshold": 0}
        return arm.regional(
            layout,
            layout.own_id(ALERT, name),
            after=[workspace, *groups],
            kind="LogAlert",
            properties={
                "description": meaning,
                "enabled": True,
                "severity": severity,
                "scopes": [workspace],
                "evaluationFrequency": "PT5M",
                "windowSize": window,
                "autoMitigate": True,
                "skipQueryValidation": True,  # the tables appear with the first log line
                "criteria": {"allOf": [{"query": query, **any_row}]},
                "actions": {"actionGroups": groups},
            },
        )

    meaning = "Runners fail to register or to run. Check the credential, runner group and image."
    yield alert("runners-failing", 1, "PT15M", queries.failures(layout), meaning)
    meaning = "The scaler cannot read GitHub's queue, or Azure ended a runner at its time limit."
    yield alert("scaler-or-timeout", 2, "PT15M", queries.platform_errors(layout), meaning)
    # Warm runners stop idle all the time, by design.
    if cold := [pool.name for pool in layout.spec.pools if not pool.min_runners]:
        meaning = "Runners start but get no job. Check that their group admits the repository."
        yield alert("runners-without-work", 2, "PT1H", queries.without_work(layout, cold), meaning)
