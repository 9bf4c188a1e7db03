"""Runs a backup CronJob once, with a task, and reads the backups that it reports."""

from __future__ import annotations

import contextlib
import secrets

from moorage.base.objects import Json, Query, Ref, dig, merge
from moorage.blueprint import KubeObject
from moorage.blueprint.backups import Backup, job_from, reported
from moorage.blueprint.member import RunMember
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import proofs, wait
from moorage.errors import MoorageError

_MOST_LINES = 10_000


def planned(member: RunMember) -> Json:
    """Its backup CronJob as the manifest gives it, whether or not that has been applied."""
    assert member.blueprint.backups is not None
    plain = (
        resource for resource in member.blueprint.resources() if isinstance(resource, KubeObject)
    )
    return next(one.body for one in plain if one.ref == member.blueprint.backups.backup)


def run_as_scheduled(run: RunContext, cron_job: Json, **variables: str) -> list[Backup]:
    """The live CronJob owns the Job, so it notes the success, and clears the Job away later."""
    job = job_from(cron_job, _new_name(cron_job), variables)
    ref = Ref.of(cron_job)
    owner = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "controller": True}
    owned = {"ownerReferences": [owner | {"uid": cron_job["metadata"]["uid"]}]}
    return backups_in(_log_of(run, run.client.create(merge(job, {"metadata": owned}))))


def run_once(run: RunContext, cron_job: Json, **variables: str) -> list[Backup]:
    return backups_in(_log_of_one_run(run, cron_job, _new_name(cron_job), variables))


def of_restore(run: RunContext, member: RunMember, **variables: str) -> str:
    """Its log. All have one name, so that each ends what a killed run left running."""
    return _log_of_one_run(run, planned(member), f"{member.identity.name}-restore", variables)


def _log_of_one_run(run: RunContext, cron_job: Json, name: str, variables: dict[str, str]) -> str:
    """It counts as no backup or drill, and is deleted afterwards, as is a killed run's namesake."""
    job = job_from(cron_job, name, variables)
    job["spec"]["ttlSecondsAfterFinished"] = proofs.KEEP_SECONDS
    clear_away(run, job)
    made = run.client.create(merge(job, {"metadata": {"labels": proofs.MARK}}))
    try:
        return _log_of(run, made)
    finally:
        with contextlib.suppress(MoorageError):  # the outcome matters more, and it expires
            proofs.clear_away(run, [job])


def clear_away(run: RunContext, job: Json) -> None:
    """And waits for its pods, which may still be writing."""
    proofs.clear_away(run, [job])
    wait.until_none(run, [pods_of(job)])


def pods_of(job: Json) -> Query:
    ref = Ref.of(job)
    return Query("v1", "Pod", ref.namespace, labels={"batch.kubernetes.io/job-name": ref.name})


def _new_name(cron_job: Json) -> str:
    return f"{cron_job['metadata']['name']}-{secrets.token_hex(3)}"


def backups_in(log: str) -> list[Backup]:
    try:
        return reported(log)
    except (ValueError, KeyError) as problem:
        raise MoorageError(f"a description in the bucket is damaged: {problem}") from None


def _log_of(run: RunContext, job: Json) -> str:
    ref = Ref.of(job)
    if skipped := proofs.until_complete(run, ref, patient=True):
        raise MoorageError(skipped.reason)
    for pod in run.client.find(pods_of(job)):
        if dig(pod, "status", "phase") == "Succeeded":
            container = pod["spec"]["containers"][0]["name"]
            return run.client.logs(Ref.of(pod), container, previous=False, lines=_MOST_LINES)
    raise MoorageError(f"{ref} passed, but its pod is gone, and with it what it reported")
