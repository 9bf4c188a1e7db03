"""The steps of a restore that are no applies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from moorage.base.objects import Query, Ref, dig
from moorage.blueprint.backups import Backup, Contents, reported_contents
from moorage.blueprint.workloads import job as job_health
from moorage.engines.kube.backups import jobs_of
from moorage.engines.kube.execute import backup_jobs, gate, proofs, remove, wait
from moorage.engines.kube.state import ownership
from moorage.engines.kube.state.store import RecordStore
from moorage.errors import MoorageError
from moorage.operations.backup import backups_of
from moorage.operations.restore_point import RestorePoint
from moorage.operations.task import Turn


def _job(turn: Turn, **variables: str) -> list[Backup]:
    return backup_jobs.backups_in(backup_jobs.of_restore(turn.run, turn.member, **variables))


def listed(turn: Turn, folder: str) -> list[Backup]:
    return _job(turn, TASK="list", FOLDER=folder)


def contents(turn: Turn, folder: str, backup: Backup) -> Contents:
    read = backups_of(turn.member).restoring.contents
    if read is None:
        return Contents()
    told = {"TASK": "inspect", "FOLDER": folder, "BACKUP": backup.id}
    log = backup_jobs.of_restore(turn.run, turn.member, **told)
    try:
        return read(turn.member.manifest, backup, reported_contents(log))
    except ValueError as problem:
        raise MoorageError(f"the backup {backup.id} is damaged: {problem}") from None


def check(turn: Turn, point: RestorePoint, *, overwrite: bool) -> None:
    flag = "true" if overwrite else ""
    _job(turn, TASK="check", FOLDER=point.folder, BACKUP=point.backup, OVERWRITE=flag)


def stop(turn: Turn, *, keeping: bool) -> None:
    """The applies that follow undo all but the gate, as they would any other drift."""
    run, backups = turn.run, backups_of(turn.member)
    _mark_unfinished(turn)
    for ref in (backups.backup, backups.drill):
        if live := run.client.patch(ref, {"spec": {"suspend": True}}):
            jobs = jobs_of(run.client, live)
            running = [job for job in jobs if job_health(job, run.client).state == "waiting"]
            remove.objects(run, running)
            wait.until_none(run, map(backup_jobs.pods_of, running))
    repeated = [job for query in backups.restoring.repeat for job in run.client.find(query)]
    remove.objects(run, repeated, quiet=True)
    workloads = [one for query in backups.restoring.stop for one in run.client.find(query)]
    for ref in map(Ref.of, workloads):
        run.client.patch(ref, {"spec": {"replicas": 0}})
    for one in workloads:
        labels = dig(one, "spec", "selector", "matchLabels")
        wait.until_none(run, [Query("v1", "Pod", Ref.of(one).namespace, labels=labels)])
    gate.shut(run, turn.member, keeping=keeping)


def keep_a_copy(turn: Turn) -> str:
    """Its id. Empty if there was no data."""
    return next((one.id for one in _job(turn, TASK="backup", PURPOSE="replaced")), "")


def load(turn: Turn, point: RestorePoint, backup: Backup, variables: Mapping[str, str]) -> None:
    afterwards = list(backups_of(turn.member).restoring.after_load(backup))
    for step in afterwards:
        backup_jobs.clear_away(turn.run, step.job)
    _job(turn, TASK="load", FOLDER=point.folder, BACKUP=point.backup, **variables)
    for step in afterwards:
        turn.run.report(step.title, "waiting", "its Job is running")
        proofs.run_job(turn.run, step)
        turn.run.report(step.title, "done", "its Job passed")


def _mark_unfinished(turn: Turn) -> None:
    """So that the apply which ends the restore is not skipped, and the journal tells of it."""
    record = turn.cluster.record(turn.member.identity)
    if record is None:
        raise MoorageError("its record was deleted in the meantime")
    store = RecordStore(turn.run.client, ownership.marks(turn.member.manifest))
    store.write(replace(record, state="applying"))
