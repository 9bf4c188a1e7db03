"""The gate that keeps writers from a system which runs on during a restore.

It is in the system's data, so it can outlast the cursor. A Secret that lasts as long has a mark.
"""

from __future__ import annotations

from collections.abc import Mapping

from moorage.base.objects import annotations_of
from moorage.blueprint.backups import owner_secret
from moorage.blueprint.member import RunMember
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import backup_jobs

_IS_SHUT = "moorage.dev/gate-is-shut"


def shut(run: RunContext, member: RunMember, *, keeping: bool) -> None:
    if _has_one(member):
        _mark(run, member, "true")
        backup_jobs.of_restore(run, member, TASK="stop", KEEPING="true" if keeping else "")


def open_after_load(run: RunContext, member: RunMember, variables: Mapping[str, str]) -> None:
    if _has_one(member):
        backup_jobs.of_restore(run, member, TASK="finish", **variables)
        _mark(run, member, None)


def open_if_shut(run: RunContext, member: RunMember) -> None:
    """For an apply, which may be abandoning a restore. The system must be running."""
    if not _has_one(member):
        return
    secret = run.client.get(owner_secret(backup_jobs.planned(member)), metadata_only=True)
    if secret and _IS_SHUT in annotations_of(secret):
        subject = "what a restore stopped"
        run.report(subject, "waiting", "a Job starts it again")
        backup_jobs.of_restore(run, member, TASK="resume")
        _mark(run, member, None)
        run.report(subject, "done", "runs again")


def _has_one(member: RunMember) -> bool:
    backups = member.blueprint.backups
    return bool(backups and backups.restoring.has_gate)


def _mark(run: RunContext, member: RunMember, value: str | None) -> None:
    patch = {"metadata": {"annotations": {_IS_SHUT: value}}}
    run.client.patch(owner_secret(backup_jobs.planned(member)), patch)
