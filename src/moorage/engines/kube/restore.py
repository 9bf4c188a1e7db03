"""The steps of a restore that are no applies. Each holds the lock, and moves the cursor on."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from moorage.base.objects import Query, Ref, dig
from moorage.blueprint.backups import Backup, Contents, reported_contents
from moorage.blueprint.member import RunMember
from moorage.blueprint.workloads import job as job_health
from moorage.engines.base import Options
from moorage.engines.kube import operate
from moorage.engines.kube.backups import backups_of, jobs_of
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import backup_jobs, gate, proofs, remove, wait
from moorage.engines.kube.state import ownership
from moorage.engines.kube.state.store import RecordStore
from moorage.engines.restore_point import RestorePoint
from moorage.errors import MoorageError
from moorage.results import StepResult


@contextlib.contextmanager
def locked(cluster: Cluster, member: RunMember, options: Options) -> Iterator[Steps]:
    with cluster.lock(member, options) as lock:
        yield Steps(operate.context(cluster, member, options, lock), member)


@dataclass(frozen=True)
class Steps:
    run: RunContext
    member: RunMember

    def point(self) -> RestorePoint | None:
        return RestorePoint.of(self.run.cluster.cursor(self.member.identity))

    def move_to(self, point: RestorePoint) -> None:
        """The record reads as unfinished too, so that the apply which ends this is not skipped."""
        record = self.run.cluster.record(self.member.identity)
        if record is None:
            raise MoorageError("another run has removed it in the meantime")
        store = RecordStore(self.run.client, ownership.marks(self.member.manifest))
        store.write(replace(record, state="applying", cursor=point.cursor))

    def _job(self, **variables: str) -> list[Backup]:
        return backup_jobs.backups_in(backup_jobs.of_restore(self.run, self.member, **variables))

    def listed(self, folder: str) -> list[Backup]:
        return self._job(TASK="list", FOLDER=folder)

    def contents(self, folder: str, backup: Backup) -> Contents:
        read = backups_of(self.member).restoring.contents
        if read is None:
            return Contents()
        told = {"TASK": "inspect", "FOLDER": folder, "BACKUP": backup.id}
        log = backup_jobs.of_restore(self.run, self.member, **told)
        try:
            return read(self.member.manifest, backup, reported_contents(log))
        except ValueError as problem:
            raise MoorageError(f"the backup {backup.id} is damaged: {problem}") from None

    def check(self, point: RestorePoint, *, overwrite: bool) -> None:
        flag = "true" if overwrite else ""
        self._job(TASK="check", FOLDER=point.folder, BACKUP=point.backup, OVERWRITE=flag)

    def stop(self, *, keeping: bool) -> None:
        """The applies that follow undo all but the gate, as they would any other drift."""
        run, backups = self.run, backups_of(self.member)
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
        gate.shut(run, self.member, keeping=keeping)

    def keep_a_copy(self) -> str:
        """Its id. Empty if there was no data."""
        return next((one.id for one in self._job(TASK="backup", PURPOSE="replaced")), "")

    def load(self, point: RestorePoint, backup: Backup, variables: Mapping[str, str]) -> None:
        afterwards = list(backups_of(self.member).restoring.after_load(backup))
        for step in afterwards:
            backup_jobs.clear_away(self.run, step.job)
        self._job(TASK="load", FOLDER=point.folder, BACKUP=point.backup, **variables)
        for step in afterwards:
            self.run.report(step.title, "waiting", "its Job is running")
            proofs.run_job(self.run, step)
            self.run.report(step.title, "done", "its Job passed")

    def finish(self, point: RestorePoint, variables: Mapping[str, str]) -> None:
        told = {"FOLDER": point.folder, "BACKUP": point.backup, **variables}
        gate.open_after_load(self.run, self.member, told)

    def verify(self) -> list[StepResult]:
        return list(operate.take(self.run, operate.usual_checks(self.member)))
