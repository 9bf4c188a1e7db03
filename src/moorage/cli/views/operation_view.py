"""Verifications, operations and journals as text."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from moorage.blueprint.operations import Operation
from moorage.cli.terminal import Line, wrapped
from moorage.cli.views.plan_view import HIDDEN_CHANGE
from moorage.results import (
    FieldChange,
    History,
    OperationReport,
    Revision,
    StepResult,
    Verification,
)

_STYLES = {"passed": "green", "done": "green", "failed": "red", "skipped": "dim", "pending": "dim"}
_STYLES["warning"] = "yellow"
_CHANGES_SHOWN = 6
_VALUE_SHOWN = 60


def checks(found: Iterable[StepResult], indent: str) -> Iterator[Line]:
    for check in found:
        text = f"{check.state:<8} {check.title}: {check.detail}".removesuffix(": ")
        yield wrapped(text, indent, indent + " " * 9), _STYLES[check.state]


def verifications(found: Iterable[Verification]) -> Iterator[Line]:
    for item in found:
        state = "not fully checked" if item.state == "skipped" else item.state
        yield from ("", (f"{item.identity} in {item.identity.namespace}: {state}", "bold"))
        yield from checks(item.checks, "  ")


def steps(report: OperationReport, sandbox: bool) -> Iterator[Line]:
    nothing = f"There is nothing to {'upgrade' if report.name == 'upgrade' else 'do'}."
    yield from ("", ("Steps:" if report.steps else nothing, "bold"))
    for number, step in enumerate(report.steps, 1):
        minutes, seconds = divmod(round(step.soak_seconds), 60)
        duration = (f"{minutes}m" if minutes else "") + (f"{seconds}s" if seconds else "")
        backup = "take a backup, " if step.backs_up else ""
        soak = f", then soak for {duration}" if duration else ""
        yield wrapped(f"{number}. {step.identity}: {backup}{step.title}{soak}", "  ", " " * 5)
        if step.note:
            yield wrapped(step.note, " " * 5, " " * 5), "yellow"
    if sandbox and report.steps:
        yield "This is the sandbox, so waits, checks and soaks are skipped.", "dim"


def outcome(report: OperationReport) -> Iterator[Line]:
    if report.steps:
        yield ""
    for number, step in enumerate(report.steps, 1):
        yield f"{step.state:<8} {number}. {step.identity}: {step.title}", _STYLES[step.state]
        yield from checks((one for one in step.checks if one.state != "failed"), " " * 12)


def offered(by_kind: Mapping[str, Sequence[Operation[Any]]]) -> Iterator[Line]:
    from moorage.reference.field_help import fields

    for kind, operations in by_kind.items():
        yield kind if operations else f"{kind} declares no operation.", "bold"
        for operation in operations:
            summary = " ".join((operation.params.__doc__ or "").split())
            yield wrapped(f"{operation.name}: {summary}", "  ", "    ")
            for field in fields(operation.params, ""):
                facts = ", ".join(filter(None, [field.type, field.default, field.limits]))
                yield wrapped(f"{field.path[1:]}= ({facts}) {field.meaning}", "    ", "      ")
    yield "verify, upgrade, rollback, backup and restore are commands of their own.", "dim"


def history(found: History) -> Iterator[Line]:
    yield f"{found.identity} in {found.identity.namespace}", "bold"
    for revision in found.revisions:
        yield from _revision(revision, "")
    if found.unfinished:
        yield from _revision(found.unfinished, "did not finish")


def _revision(revision: Revision, remark: str) -> Iterator[Line]:
    commit, dirty, _ = revision.commit.partition("-dirty")
    allowed = f"allowed {', '.join(revision.allowed)}" if revision.allowed else ""
    operation = f"{revision.operation} {revision.detail}".strip()
    parts = (revision.time, revision.user, commit[:10] + dirty, operation, allowed, remark)
    yield f"  {revision.number:>3}  " + "  ".join(filter(None, parts))
    for change in revision.changes[:_CHANGES_SHOWN]:
        yield f"         {change.path}: {_old_and_new(change)}", "dim"
    if (more := len(revision.changes) - _CHANGES_SHOWN) > 0:
        yield f"         and {more} more", "dim"


def _old_and_new(change: FieldChange) -> str:
    """Of long values, the part where they start to differ."""
    old, new = (
        "(none)" if side is None else json.dumps(side, ensure_ascii=False)
        for side in (change.before, change.after)
    )
    if old == new:
        return HIDDEN_CHANGE
    same = next(
        index for index in itertools.count() if old[index : index + 1] != new[index : index + 1]
    )
    start = same - _VALUE_SHOWN // 3 if same >= _VALUE_SHOWN else 0
    end = start + _VALUE_SHOWN
    return " -> ".join(
        "..." * (start > 0) + side[start:end] + "..." * (len(side) > end) for side in (old, new)
    )
