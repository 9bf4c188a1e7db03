"""The operator's tasks: the id that names a spec, and what the status says has become of it."""

from __future__ import annotations

from moorage.objects import Json, compact, dig, digest


def finished_task(obj: Json) -> str:
    """The task that the status speaks of. A Keeper leaves its list of tasks blank."""
    listed = dig(obj, "status", "taskIDsCompleted", 0)
    return str(listed or dig(obj, "status", "normalizedCompleted", "spec", "taskID", default=""))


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
    started = dig(obj, "status", "normalized", "spec", "taskID")
    is_current = dig(obj, "spec", "taskID") in (finished_task(obj), started)
    return is_current and dig(obj, "status", "status") == "Aborted"


def is_completed(obj: Json) -> bool:
    task: str = obj["spec"].get("taskID")
    return finished_task(obj) == task and dig(obj, "status", "status") == "Completed"
