"""The operator's tasks: the id that names a spec, and what the status says has become of it."""

from __future__ import annotations

from moorage.base.objects import Json, compact, dig, digest
from moorage.blueprint.object_kinds import Readiness
from moorage.blueprint.object_rules import (
    Is,
    all_of,
    at,
    holds,
    one_of,
)

# The status stays that of the previous task until the operator has taken up the new one.
_STATUS, _TASK = at("status", "status"), at("spec", "taskID")
_FINISHED = (
    at("status", "taskIDsCompleted", 0),
    at("status", "normalizedCompleted", "spec", "taskID"),  # a Keeper leaves its list blank
)
_STARTED = at("status", "normalized", "spec", "taskID")
_COMPLETED = all_of(Is(_STATUS, "Completed"), one_of(_TASK, None, *_FINISHED))
_ABORTED = all_of(Is(_STATUS, "Aborted"), one_of(_TASK, None, *_FINISHED, _STARTED))
READINESS = Readiness(_COMPLETED, _ABORTED)


def with_task_id(body: Json, live: Json | None) -> Json:
    """Names the spec, so that a wait can tell its outcome from the previous one's.

    The operator never retries an unchanged spec, so an aborted task gets a successor.
    """
    task = digest([body["spec"], body["metadata"]])[:16]
    live_task = str(dig(live, "spec", "taskID", default=""))
    if live and live_task.startswith(task):
        task = next_attempt(live_task) if is_aborted(live) else live_task
    return body | {"spec": compact(body["spec"]) | {"taskID": task}}


def next_attempt(task: str) -> str:
    first, _, attempt = task.partition("-")
    return f"{first}-{int(attempt) + 1 if attempt.isdecimal() else 2}"


def is_aborted(obj: Json) -> bool:
    """Whether the operator gave up on the current spec."""
    return holds(_ABORTED, obj)


def is_completed(obj: Json) -> bool:
    return holds(_COMPLETED, obj)
