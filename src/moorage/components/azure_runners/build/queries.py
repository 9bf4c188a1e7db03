"""KQL over the runners' logs. Only validated names go into it, and never free text."""

from __future__ import annotations

from collections.abc import Iterable

from moorage.blueprint.azure import name_of
from moorage.components.azure_runners.layout import Layout

IDLE_EXITS_TO_ALERT = 3


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _logs(layout: Layout, table: str, **legacy_columns: str) -> str:
    """An existing environment may write to the older `_CL` tables, so both are read."""
    if not layout.spec.environment.id:
        return table
    renamed = ", ".join(
        f"{new} = tostring(column_ifexists('{old}', ''))" for new, old in legacy_columns.items()
    )
    return (
        f"union isfuzzy=true ({table} | project TimeGenerated, {', '.join(legacy_columns)}),\n"
        f"  ({table}_CL | project TimeGenerated, {renamed})"
    )


def _events(layout: Layout) -> str:
    # By installation and not by job, so that a removed pool stays in the history.
    return (
        f"{_logs(layout, 'ContainerAppConsoleLogs', Log='Log_s')}\n"
        f"""| where Log startswith '{{"moorage":"{layout.name}",'\n"""
        "| extend e = parse_json(Log)\n"
        "| extend event = tostring(e.event), pool = tostring(e.pool)"
    )


def use_by(layout: Layout, *columns: str) -> str:
    return (
        f"{_events(layout)}\n"
        "| where event in ('job_completed', 'job_interrupted')\n"
        "| extend repository = tostring(e.repository), workflow = tostring(e.workflow)\n"
        "| summarize jobs = count(), minutes = round(sum(todouble(e.seconds)) / 60, 1),\n"
        "  vcpuHours = round(sum(todouble(e.seconds) * todouble(e.cpu)) / 3600, 2)\n"
        f"  by {', '.join(columns)}\n"
        "| order by vcpuHours desc"
    )


def failures(layout: Layout) -> str:
    return (
        f"{_events(layout)}\n"
        "| where event in ('register_failed', 'runner_failed')\n"
        "| project TimeGenerated, pool, event, reason = tostring(e.reason)"
    )


def without_work(layout: Layout, pools: Iterable[str]) -> str:
    return (
        f"{_events(layout)}\n"
        f"| where pool in ({_listed(pools)})\n"
        "| summarize idle = countif(event == 'idle_exit'),\n"
        "  jobs = countif(event in ('job_started', 'job_setup_failed')) by pool\n"
        f"| where idle >= {IDLE_EXITS_TO_ALERT} and jobs == 0"
    )


def platform_errors(layout: Layout) -> str:
    columns = {"JobName": "JobName_s", "Reason": "Reason_s", "Log": "Log_s"}
    jobs = _listed(name_of(layout.job_id(pool)) for pool in layout.spec.pools)
    return (
        f"{_logs(layout, 'ContainerAppSystemLogs', **columns)}\n"
        f"| where JobName in ({jobs})\n"
        "| where Reason in ('KEDAScalerFailed', 'DeadlineExceeded')\n"
        "  or Log has 'rate limit exceeded'\n"
        "| project TimeGenerated, JobName, Reason, Log"
    )
