"""Runs a backup CronJob once, with a task, and reads the backups that it reports."""

from __future__ import annotations

import contextlib
import secrets

from moorage.blueprint.backups import Backup, job_from, reported
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import checks, wait
from moorage.errors import MoorageError
from moorage.objects import Json, Query, Ref, dig, merge

_MOST_LINES = 10_000


def as_its_own(run: RunContext, cron_job: Json, **variables: str) -> list[Backup]:
    """The live CronJob owns the Job, so it notes the success, and clears the Job away later."""
    job = job_from(cron_job, _new_name(cron_job), variables)
    ref = Ref.of(cron_job)
    owner = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "controller": True}
    owned = {"ownerReferences": [owner | {"uid": cron_job["metadata"]["uid"]}]}
    return _outcome(run, run.client.create(merge(job, {"metadata": owned})))


def apart(run: RunContext, cron_job: Json, name: str = "", **variables: str) -> list[Backup]:
    """It counts as no backup or drill, and is deleted afterwards, as is a killed run's namesake."""
    job = job_from(cron_job, name or _new_name(cron_job), variables)
    job["spec"]["ttlSecondsAfterFinished"] = checks.KEEP_SECONDS
    clear_away(run, job)
    made = run.client.create(merge(job, {"metadata": {"labels": checks.MARK}}))
    try:
        return _outcome(run, made)
    finally:
        with contextlib.suppress(MoorageError):  # the outcome matters more, and it expires
            checks.clear_away(run, [job])


def clear_away(run: RunContext, job: Json) -> None:
    """And waits for its pods, which may still be writing."""
    checks.clear_away(run, [job])
    wait.until_none(run, [pods_of(job)])


def pods_of(job: Json) -> Query:
    ref = Ref.of(job)
    return Query("v1", "Pod", ref.namespace, labels={"batch.kubernetes.io/job-name": ref.name})


def _new_name(cron_job: Json) -> str:
    return f"{cron_job['metadata']['name']}-{secrets.token_hex(3)}"


def _outcome(run: RunContext, job: Json) -> list[Backup]:
    ref = Ref.of(job)
    if skipped := checks.until_complete(run, ref, patient=True):
        raise MoorageError(skipped.reason)
    for pod in run.client.find(pods_of(job)):
        if dig(pod, "status", "phase") == "Succeeded":
            container = pod["spec"]["containers"][0]["name"]
            log = run.client.logs(Ref.of(pod), container, previous=False, lines=_MOST_LINES)
            try:
                return reported(log)
            except (ValueError, KeyError) as problem:
                raise MoorageError(f"a description in the bucket is damaged: {problem}") from None
    raise MoorageError(f"{ref} passed, but its pod is gone, and with it what it reported")
