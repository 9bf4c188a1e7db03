"""The tables of `moorage status`, and the checks of `moorage verify`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from moorage.base.notices import Notice, note
from moorage.base.objects import Json, dig
from moorage.blueprint import Health
from moorage.blueprint.azure import AzureScene, Table, WebApi
from moorage.components.azure_runners import github
from moorage.components.azure_runners.build import queries
from moorage.components.azure_runners.hazards import is_running
from moorage.components.azure_runners.layout import Layout, runs_on
from moorage.components.azure_runners.spec import AzureRunnersSpec

LATEST_EXECUTIONS = 10
DAYS_OF_USE = 7
_HOSTED_BY_GITHUB = re.compile(r"(ubuntu|windows|macos)-(latest|slim|\d).*")


def pools(layout: Layout, scene: AzureScene) -> Iterator[Table]:
    summaries, executions = [], []
    for pool in layout.spec.pools:
        found = scene.azure.executions(layout.job_id(pool))
        states = Counter(dig(one, "properties", "status") for one in found)
        summaries.append(
            {
                "pool": pool.name,
                "runs-on": runs_on(pool),
                "running": sum(map(is_running, found)),
                "max": pool.max_runners,
                "succeeded": states["Succeeded"],
                "failed": states["Failed"],
            }
        )
        executions += [
            {
                "execution": one["name"],
                "pool": pool.name,
                "status": dig(one, "properties", "status", default="Unknown"),
                "started": dig(one, "properties", "startTime", default=""),
                "ended": dig(one, "properties", "endTime", default=""),
            }
            for one in found
        ]
    executions.sort(key=lambda row: row["started"], reverse=True)
    yield Table("Pools", summaries)
    yield Table("Latest executions", executions[:LATEST_EXECUTIONS])


def last_executions(layout: Layout, scene: AzureScene) -> Iterator[tuple[str, Health]]:
    for pool in layout.spec.pools:
        title = f"the last execution of pool {pool.name} succeeded"
        ended = [
            execution
            for execution in scene.azure.executions(layout.job_id(pool))
            if dig(execution, "properties", "status") in ("Succeeded", "Failed")
        ]
        last = max(
            ended, key=lambda one: dig(one, "properties", "startTime", default=""), default=None
        )
        if last is None:
            yield title, Health("waiting", "none has ended yet: queue a job for it")
        else:
            status = last["properties"]["status"]
            yield (
                title,
                Health("ready" if status == "Succeeded" else "failed", f"{last['name']}: {status}"),
            )


def use(layout: Layout, scene: AzureScene) -> Iterator[Table]:
    if workspace := layout.workspace_id:
        rows = scene.azure.query(workspace, queries.use_by(layout, "repository"), DAYS_OF_USE)
        yield Table(f"Use by repository, last {DAYS_OF_USE} days", rows)


def unserved_jobs(layout: Layout, scene: AzureScene) -> Iterator[Table | Notice]:
    """Such a job leaves no trace in Azure."""
    if scene.outside is None:
        yield note("", f"set {github.TOKEN_VARIABLE} to see queued jobs that no pool matches")
        return
    spec, owner = layout.spec, layout.spec.github.organization
    polled = list(map(spec.polled_by, spec.pools))
    names = sorted({name for some in polled for name in some})
    rows = [
        {
            "repository": name,
            "workflow": job["workflow_name"],
            "job": job["name"],
            "runs-on": ", ".join(job["labels"]),
            "queued": job["created_at"],
            "cause": cause,
        }
        for name in (names if all(polled) else github.repositories(scene.outside, owner))
        for job in _queued(scene.outside, f"/repos/{owner}/{name}/actions/runs")
        if (cause := _why_unserved(spec, name, job["labels"]))
    ]
    yield Table("Queued jobs that no pool matches", rows)


def _queued(api: WebApi, runs: str) -> Iterator[Json]:
    # A run is in progress as soon as one of its jobs is.
    run_ids = {
        run["id"]
        for status in ("queued", "in_progress")
        for run in github.listed(api, f"{runs}?status={status}", "workflow_runs")
    }
    for run_id in sorted(run_ids):
        jobs = github.listed(api, f"{runs}/{run_id}/jobs", "jobs")
        yield from (job for job in jobs if job["status"] == "queued")


def _why_unserved(spec: AzureRunnersSpec, repository: str, labels: list[str]) -> str:
    wanted = {label.lower() for label in labels}
    if all(map(_HOSTED_BY_GITHUB.fullmatch, wanted)):
        return ""
    fitting = [pool for pool in spec.pools if wanted <= pool.label_set]
    for polled in map(spec.polled_by, fitting):
        if not polled or repository.lower() in map(str.lower, polled):
            return ""
    if fitting:
        return f"pool {fitting[0].name} does not poll this repository"
    nearest = min(spec.pools, key=lambda pool: len(wanted - pool.label_set))
    lacking = ", ".join(sorted(wanted - nearest.label_set))
    is_near = wanted & nearest.label_set
    return f"pool {nearest.name} lacks {lacking}" if is_near else f"no pool has {lacking}"
