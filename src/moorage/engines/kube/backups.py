"""Takes, lists and drills backups, and tells how old the last ones are.

None of it takes the lock: the scheduler keeps the Jobs apart, and an apply need not wait for hours.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from moorage.base.objects import Json, Query, Ref, dig
from moorage.blueprint.backups import Backup, Backups, Purpose, bucket_of
from moorage.blueprint.member import RunMember
from moorage.blueprint.workloads import job as job_health
from moorage.engines.base import Options, Stopped
from moorage.engines.kube import operate
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import backup_jobs, diagnose
from moorage.engines.restore_point import RestorePoint
from moorage.errors import AccessDenied, MoorageError
from moorage.results import BackupReport, LastSuccess


def backups_of(member: RunMember) -> Backups:
    if member.blueprint.backups is None:
        raise MoorageError(f"{member.identity} has no spec.backup")
    return member.blueprint.backups


def create(
    cluster: Cluster, member: RunMember, options: Options, purpose: Purpose, *, full: bool = False
) -> BackupReport:
    def work(run: RunContext) -> list[Backup]:
        point = RestorePoint.of(cluster.cursor(member.identity))
        if point and point.step != "prepare":
            raise MoorageError("a restore has not finished. Run `moorage restore` again first")
        told = {"TASK": "backup", "PURPOSE": purpose, "FULL": "true" if full else ""}
        cron_job = _installed(cluster, backups_of(member).backup)
        if purpose == "regular":  # an upgrade's is taken before its manifest is applied
            _require_same_bucket(member, cron_job)
        return backup_jobs.run_as_scheduled(run, cron_job, **told)

    return _report(cluster, member, options, "backup", work)


def drill(cluster: Cluster, member: RunMember, options: Options) -> BackupReport:
    def work(run: RunContext) -> list[Backup]:
        cron_job = _installed(cluster, backups_of(member).drill)
        _require_same_bucket(member, cron_job)
        return backup_jobs.run_as_scheduled(run, cron_job, TASK="drill")

    report = _report(cluster, member, options, "drill", work)
    read = "It was restored into a throwaway process, and all of it could be read."
    return replace(report, detail=read) if report.state == "passed" else report


def listed(
    cluster: Cluster, member: RunMember, options: Options, folder: str | None
) -> BackupReport:
    def work(run: RunContext) -> list[Backup]:
        backups = backups_of(member)
        # A restore that got no further than the bucket has left all that this Job needs.
        is_restoring = RestorePoint.of(cluster.cursor(member.identity))
        cron_job = (
            backup_jobs.planned(member) if is_restoring else _installed(cluster, backups.backup)
        )
        _require_same_bucket(member, cron_job)
        return backup_jobs.run_once(run, cron_job, TASK="list", FOLDER=folder or backups.prefix)

    return _report(cluster, member, options, "bucket", work)


def _installed(cluster: Cluster, cron_job: Ref) -> Json:
    if live := cluster.client.get(cron_job):
        return live
    raise MoorageError(
        f"{cron_job} does not exist. `moorage apply` makes it. To bring back an installation that "
        "is gone, run `moorage restore` instead, which shows its backup before it loads it"
    )


def _require_same_bucket(member: RunMember, cron_job: Json) -> None:
    if (applied := bucket_of(cron_job)) != bucket_of(backup_jobs.planned(member)):
        raise MoorageError(
            f"the manifest names another bucket than the one in use, {'/'.join(applied.values())}. "
            "Run `moorage apply` first"
        )


def _report(
    cluster: Cluster,
    member: RunMember,
    options: Options,
    subject: str,
    work: Callable[[RunContext], Sequence[Backup]],
) -> BackupReport:
    if cluster.sandbox:
        return BackupReport(member.identity, "skipped", detail=operate.NOTHING_RUNS)
    run = operate.context(cluster, member, options)
    run.report(subject, "waiting", "its Job is running")
    try:
        found = work(run)
    except Stopped:
        raise
    except MoorageError as problem:
        run.report(subject, "failed")
        return BackupReport(member.identity, "failed", detail=run.scrub(str(problem)))
    run.report(subject, "done", "its Job passed")
    return BackupReport(member.identity, "passed", tuple(found))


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
