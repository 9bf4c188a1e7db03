"""How old the last backup and the last drill are."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from moorage.base.objects import Json, Query, Ref, dig
from moorage.blueprint.backups import Backups
from moorage.blueprint.workloads import job as job_health
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.execute import diagnose
from moorage.errors import AccessDenied
from moorage.results import LastSuccess


def last_successes(cluster: Cluster, backups: Backups) -> Iterator[LastSuccess]:
    """Of each CronJob that exists and may be read."""
    tasks: dict[Literal["backup", "drill"], Ref] = {
        "backup": backups.backup,
        "drill": backups.drill,
    }
    for task, ref in tasks.items():
        with contextlib.suppress(AccessDenied):
            if live := cluster.client.get(ref):
                time = dig(live, "status", "lastSuccessfulTime", default="")
                since = datetime.fromisoformat(time or live["metadata"]["creationTimestamp"])
                age, most = (datetime.now(UTC) - since).total_seconds(), backups.overdue_seconds
                yield LastSuccess(
                    task=task,
                    time=time,
                    age_seconds=max(round(age), 0) if time else None,
                    is_overdue=ref in most and age > most[ref] and not cluster.sandbox,
                    failure=_latest_failure(cluster.client, live),
                )


def jobs_of(client: Client, cron_job: Json) -> list[Json]:
    """Oldest first."""
    uid = cron_job["metadata"]["uid"]
    found = [
        job
        for job in client.find(Query("batch/v1", "Job", cron_job["metadata"]["namespace"]))
        if any(one["uid"] == uid for one in dig(job, "metadata", "ownerReferences", default=[]))
    ]
    return sorted(found, key=lambda job: job["metadata"]["creationTimestamp"])


def _latest_failure(client: Client, cron_job: Json) -> str:
    with contextlib.suppress(AccessDenied):
        healths = (job_health(job, client) for job in reversed(jobs_of(client, cron_job)))
        latest = next((health for health in healths if health.state != "waiting"), None)
        if latest and latest.state == "failed":
            return next(iter(diagnose.last_words(client, latest.pods)), latest.reason)
    return ""
