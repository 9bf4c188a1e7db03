"""Backups, their ages and restores as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from moorage.base.units import size_text
from moorage.blueprint import Identity
from moorage.blueprint.general_hazards import CONNECT_CLONE
from moorage.cli.terminal import Line, table, wrapped
from moorage.cli.views import operation_view
from moorage.results import Backup, BackupReport, LastSuccess, Restore

_PURPOSES = {"upgrade": "before an upgrade", "replaced": "what a restore replaced"}


def _remarks(backup: Backup, reader: Identity) -> str:
    is_namesake = backup.source == f"{reader.namespace}/{reader.name}"
    source = "another installation of this name" if is_namesake else backup.source
    remarks = (
        f"version {backup.facts['version']}" if "version" in backup.facts else "",
        f"environment {backup.environment}" if backup.environment else "",
        "incremental" if backup.base else "",
        _PURPOSES.get(backup.purpose, ""),
        "" if backup.is_own else f"of {source}",
        "kept: the next held under a tenth of it" if backup.is_kept else "",
        "" if backup.is_whole else "ITS BASE IS GONE",
    )
    return ", ".join(filter(None, remarks))


def reports(found: Iterable[BackupReport]) -> Iterator[Line]:
    for report in found:
        yield from (
            "",
            (f"{report.identity} in {report.identity.namespace}: {report.state}", "bold"),
        )
        rows = [
            (backup.id, size_text(backup.size), backup.lineage, _remarks(backup, report.identity))
            for backup in report.backups
        ]
        if rows:
            yield from table([("BACKUP", "SIZE", "LINEAGE", "NOTES"), *rows], "  ")
        if report.state != "failed" and (report.detail or not rows):
            yield wrapped(report.detail or "There is no backup yet.", "  ")


def chosen(planned: Restore) -> Iterator[Line]:
    if backup := planned.backup:
        identity = planned.plan.installations[0].identity
        remarks = ", ".join(filter(None, [size_text(backup.size), _remarks(backup, identity)]))
        text = f"The backup is {backup.id}, taken at {backup.time} ({remarks})."
        yield from ("", (wrapped(text), "bold"))
        yield from _left_out(planned)
        if planned.left_out:
            yield f"For a move, --allow {identity.name}:{CONNECT_CLONE.name} restores them too."


def _left_out(restore: Restore) -> Iterator[Line]:
    if restore.left_out:
        yield "It is another installation's, so these are left out:"
        yield from (wrapped(f"{one.name}: {one.reason}", "  ", "    ") for one in restore.left_out)


def outcome(restore: Restore) -> Iterator[Line]:
    """The cause of a failure is left to the error."""
    yield ""
    steps = (replace(step, detail="") if step.state == "failed" else step for step in restore.steps)
    yield from operation_view.checks(steps, "")
    if restore.backup and all(step.state != "failed" for step in restore.steps):
        identity = restore.plan.installations[0].identity
        yield from ("", (f"{identity} is restored from {restore.backup.id}.", "bold"))
        yield from _left_out(restore)
        if not restore.backup.is_own:
            yield "If it has no backup of its own yet, take one with `moorage backup create`."
    if restore.replaced:
        yield from ("", f"What it replaced is in the bucket, as {restore.replaced}.")


def _duration(seconds: int) -> str:
    days, hours, minutes = seconds // 86400, seconds // 3600, seconds // 60
    return f"{days} days" if days > 1 else f"{hours} h" if hours else f"{minutes} min"


def age(last: LastSuccess) -> str:
    if last.age_seconds is None:
        return f"no {last.task} yet"
    return f"{last.task} {_duration(last.age_seconds)} ago"


def ages(found: Iterable[LastSuccess]) -> Iterator[Line]:
    for last in found:
        text = f"last good {age(last)}" if last.time else age(last)
        text += ": overdue" * last.is_overdue
        text += f". The latest failed: {last.failure}" if last.failure else ""
        style = "red" if last.is_overdue else "yellow" if last.failure else "dim"
        yield wrapped(text, "  ", "    "), style
