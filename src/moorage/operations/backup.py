"""Takes, lists and drills backups.

None of it takes the lock: the scheduler keeps the Jobs apart, and an apply need not wait for hours.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from moorage.base.objects import Json, Ref
from moorage.blueprint.backups import Backup, Backups, Purpose, bucket_of
from moorage.blueprint.member import RunMember
from moorage.engines.base import Stopped
from moorage.engines.kube.execute import backup_jobs
from moorage.errors import MoorageError
from moorage.operations.restore_point import RestorePoint
from moorage.operations.task import Turn
from moorage.results import NOTHING_RUNS, BackupReport, StepResult

Work = Callable[[Turn], BackupReport]


def backups_of(member: RunMember) -> Backups:
    if member.blueprint.backups is None:
        raise MoorageError(f"{member.identity} has no spec.backup")
    return member.blueprint.backups


def create(turn: Turn, purpose: Purpose = "regular", *, full: bool = False) -> BackupReport:
    def work() -> list[Backup]:
        point = _restore_point(turn)
        if point and point.step != "prepare":
            raise MoorageError("a restore has not finished. Run `moorage restore` again first")
        told = {"TASK": "backup", "PURPOSE": purpose, "FULL": "true" if full else ""}
        cron_job = _installed(turn, backups_of(turn.member).backup)
        if purpose == "regular":  # an upgrade's is taken before its manifest is applied
            _require_same_bucket(turn.member, cron_job)
        return backup_jobs.run_as_scheduled(turn.run, cron_job, **told)

    return _report(turn, "backup", work)


def before_a_change(turn: Turn) -> StepResult:
    report = create(turn, "upgrade")
    detail = report.detail or ", ".join(backup.id for backup in report.backups)
    return StepResult("a backup is taken first", report.state, detail)


def drill(turn: Turn) -> BackupReport:
    def work() -> list[Backup]:
        cron_job = _installed(turn, backups_of(turn.member).drill)
        _require_same_bucket(turn.member, cron_job)
        return backup_jobs.run_as_scheduled(turn.run, cron_job, TASK="drill")

    report = _report(turn, "drill", work)
    read = "It was restored into a throwaway process, and all of it could be read."
    return replace(report, detail=read) if report.state == "passed" else report


def listed(turn: Turn, folder: str | None) -> BackupReport:
    def work() -> list[Backup]:
        member, backups = turn.member, backups_of(turn.member)
        # A restore that got no further than the bucket has left all that this Job needs.
        is_restoring = _restore_point(turn)
        cron_job = backup_jobs.planned(member) if is_restoring else _installed(turn, backups.backup)
        _require_same_bucket(member, cron_job)
        return backup_jobs.run_once(
            turn.run, cron_job, TASK="list", FOLDER=folder or backups.prefix
        )

    return _report(turn, "bucket", work)


def _restore_point(turn: Turn) -> RestorePoint | None:
    return RestorePoint.of(turn.cluster.record_and_cursor(turn.member.identity)[1])


def _installed(turn: Turn, cron_job: Ref) -> Json:
    if live := turn.cluster.client.get(cron_job):
        return live
    raise MoorageError(
        f"{cron_job} does not exist. Deploying the manifest makes it. To bring back an "
        "installation that is gone, run `moorage restore`, which shows its backup first"
    )


def _require_same_bucket(member: RunMember, cron_job: Json) -> None:
    if (applied := bucket_of(cron_job)) != bucket_of(backup_jobs.planned(member)):
        raise MoorageError(
            f"the manifest names another bucket than the one in use, {'/'.join(applied.values())}. "
            "Deploy the manifest first"
        )


def _report(turn: Turn, subject: str, work: Callable[[], Sequence[Backup]]) -> BackupReport:
    identity = turn.member.identity
    if turn.cluster.sandbox:
        return BackupReport(identity, "skipped", detail=NOTHING_RUNS)
    turn.run.report(subject, "waiting", "its Job is running")
    try:
        found = work()
    except Stopped:
        raise
    except MoorageError as problem:
        turn.run.report(subject, "failed")
        return BackupReport(identity, "failed", detail=turn.run.scrub(str(problem)))
    turn.run.report(subject, "done", "its Job passed")
    return BackupReport(identity, "passed", tuple(found))
