"""The shapes of `-o json`. They are an interface: keys may be added, but never changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from moorage.base.notices import Notice
from moorage.base.objects import Json, Ref

if TYPE_CHECKING:
    from moorage.blueprint import Hazard, Identity
    from moorage.blueprint.operations import Operation
    from moorage.results import (
        Backup,
        BackupReport,
        Change,
        FieldChange,
        History,
        Installation,
        InstallationPlan,
        OperationReport,
        Plan,
        Restore,
        Result,
        Revision,
        Verification,
    )


def notices(items: Iterable[Notice]) -> list[Json]:
    return [
        {
            "level": item.level,
            "message": item.message,
            "field": item.field,
            "fix": item.fix,
            "file": item.position.file if item.position else "",
            "line": item.position.line if item.position else 0,
            "column": item.position.column if item.position else 0,
        }
        for item in dict.fromkeys(items)
    ]


def identity(item: Identity) -> Json:
    return {"kind": item.kind, "namespace": item.namespace, "name": item.name}


def _ref(ref: Ref) -> Json:
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace,
        "name": ref.name,
    }


def _fields(fields: Iterable[FieldChange]) -> list[Json]:
    return [{"path": field.path, "before": field.before, "after": field.after} for field in fields]


def _change(change: Change) -> Json:
    return _ref(change.ref) | {
        "action": change.action,
        "fields": _fields(change.fields),
        "release": change.release,
        "drift": change.drift,
        "unchecked": change.unchecked,
    }


def _hazard(whole: Plan, item: InstallationPlan, hazard: Hazard) -> Json:
    from moorage.cli.views.plan_view import allow_flag

    return {
        "name": hazard.name,
        "loss": hazard.loss,
        "advice": hazard.advice,
        "allowed": hazard in item.allowed,
        "flag": allow_flag(whole, item, hazard) if hazard.overridable else "",
    }


def plan(whole: Plan) -> Json:
    installations = [
        identity(item.identity)
        | {
            "target": item.target,
            "after": [identity(other) for other in item.after],
            "changes": [_change(change) for change in item.pending],
            "hazards": [_hazard(whole, item, hazard) for hazard in (*item.refused, *item.allowed)],
            "kept": [_ref(ref) for ref in item.kept],
            "restarts": [_ref(ref) for ref in item.restarts],
            "notices": notices(item.notices),
        }
        for item in whole.installations
    ]
    head: Json = {"hasChanges": whole.has_changes, "refused": whole.is_refused}
    head |= {"mode": whole.mode, "digest": whole.digest}
    return head | {"installations": installations, "notices": notices(whole.notices)}


def result(outcome: Result) -> Json:
    installations = [
        identity(item.identity)
        | {
            "state": item.state,
            "outputs": dict(item.outputs),
            "kept": [_ref(ref) for ref in item.kept],
            "error": item.error,
            "notices": notices(item.notices),
        }
        for item in outcome.installations
    ]
    return {"installations": installations, "plan": plan(outcome.plan)}


def _installation(item: Installation, with_health: bool) -> Json:
    data = identity(item.identity) | {
        "target": item.target,
        "state": item.state,
        "manager": item.manager,
        "appliedBy": item.applied_by,
        "appliedAt": item.applied_at,
        "outputs": dict(item.outputs),
        "operation": item.operation,
        "operationName": item.operation_name,
        "restoring": item.is_restoring,
    }
    resources = [
        _ref(resource.ref)
        | {
            "state": resource.state,
            "reason": resource.reason,
            "drift": _fields(resource.drift),
            "log": list(resource.log),
        }
        for resource in item.resources
    ]
    health = {
        "healthy": item.is_healthy,
        "newerVersion": item.newer_version,
        "backups": [
            {
                "task": backup.task,
                "lastSuccess": backup.time,
                "ageSeconds": backup.age_seconds,
                "overdue": backup.is_overdue,
                "failure": backup.failure,
            }
            for backup in item.backups
        ],
        "resources": resources,
        "tables": dict(item.tables),
        "notices": notices(item.notices),
    }
    return data | health if with_health else data


def installations(items: Iterable[Installation], *, with_health: bool = False) -> Json:
    return {"installations": [_installation(item, with_health) for item in items]}


def verifications(items: Iterable[Verification]) -> Json:
    found = [
        identity(item.identity) | {"state": item.state, "checks": list(map(vars, item.checks))}
        for item in items
    ]
    return {"verifications": found}


def operations(by_kind: Mapping[str, Iterable[Operation[Any]]]) -> Json:
    found = [
        {"kind": kind, "name": one.name, "params": one.params.model_json_schema()}
        for kind, offered in by_kind.items()
        for one in offered
    ]
    return {"operations": found}


def operation(outcome: OperationReport) -> Json:
    steps = [
        identity(step.identity)
        | {
            "title": step.title,
            "backsUp": step.backs_up,
            "soakSeconds": step.soak_seconds,
            "note": step.note,
            "state": step.state,
            "checks": list(map(vars, step.checks)),
            "error": step.error,
        }
        for step in outcome.steps
    ]
    return {"steps": steps, "plan": plan(outcome.plan)}


def _backup(backup: Backup) -> Json:
    same = ("id", "time", "kind", "source", "purpose", "base", "size", "amount", "facts")
    flags = {"own": backup.is_own, "whole": backup.is_whole, "kept": backup.is_kept}
    return {key: getattr(backup, key) for key in (*same, "lineage", "environment")} | flags


def backup_reports(reports: Iterable[BackupReport]) -> Json:
    found = [
        identity(report.identity)
        | {
            "state": report.state,
            "detail": report.detail,
            "backups": list(map(_backup, report.backups)),
        }
        for report in reports
    ]
    return {"installations": found}


def restore(outcome: Restore) -> Json:
    return {
        "backup": outcome.backup and _backup(outcome.backup),
        "replaced": outcome.replaced,
        "leftOut": list(map(vars, outcome.left_out)),
        "steps": list(map(vars, outcome.steps)),
        "plan": plan(outcome.plan),
    }


def _revision(revision: Revision) -> Json:
    return vars(revision) | {"changes": _fields(revision.changes)}


def histories(items: Iterable[History]) -> Json:
    found = [
        identity(item.identity)
        | {
            "revisions": list(map(_revision, item.revisions)),
            "unfinished": item.unfinished and _revision(item.unfinished),
        }
        for item in items
    ]
    return {"installations": found}
