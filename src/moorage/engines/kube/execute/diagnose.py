"""Finds out why an object is not healthy: events, container states and last log lines."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from moorage.base.objects import Json, Query, Ref, condition, dig
from moorage.blueprint.workloads import is_ready
from moorage.engines.kube.api.client import Client
from moorage.errors import MoorageError

_PODS = 2
_LOG_LINES = 10
LOG = "  | "
"""Starts each cause that is a line of a container's log."""


def causes(client: Client, ref: Ref, pods: Query | None) -> list[str]:
    """Best effort: what cannot be read is left out."""
    found: list[str] = []
    with contextlib.suppress(MoorageError):
        found += _events(client, ref)
    with contextlib.suppress(MoorageError):
        troubled = [pod for pod in (client.find(pods) if pods else ()) if _is_troubled(pod)]
        troubled.sort(key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)
        for pod in troubled[:_PODS]:
            for cause in _pod(client, pod):
                found.append(cause)  # one by one, in case a later read fails
    return found


def container_states(client: Client, pods: Query | None) -> Iterator[Json]:
    for pod in client.find(pods) if pods else ():
        for key in ("initContainerStatuses", "containerStatuses"):
            yield from (
                dig(one, "state", default={}) for one in dig(pod, "status", key, default=[])
            )


def last_words(client: Client, pods: Query | None) -> list[str]:
    """The last line that each container which failed left in its status."""
    ended = (dig(state, "terminated", default={}) for state in container_states(client, pods))
    messages = (str(one.get("message") or "").strip() for one in ended if one.get("exitCode"))
    return [message.splitlines()[-1] for message in messages if message]


def _is_troubled(pod: Json) -> bool:
    return not is_ready(pod) and dig(pod, "status", "phase") != "Succeeded"


def _events(client: Client, ref: Ref) -> list[str]:
    fields = f"type=Warning,involvedObject.kind={ref.kind},involvedObject.name={ref.name}"
    events = client.find(Query("v1", "Event", ref.namespace or "default"), fields=fields)
    events.sort(
        key=lambda event: event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
    )
    return [
        f"{ref.kind} {ref.name}: {event.get('reason')}: {event.get('message')}"
        for event in events[-2:]
    ]


def _pod(client: Client, pod: Json) -> Iterator[str]:
    ref, status = Ref.of(pod), pod.get("status") or {}
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        yield f"Pod {ref.name} cannot be scheduled: {scheduled.get('message')}"
    elif not dig(pod, "spec", "nodeName") and not status.get("containerStatuses"):
        yield f"Pod {ref.name} is not on a node yet"
    for container in (
        *status.get("initContainerStatuses", ()),
        *status.get("containerStatuses", ()),
    ):
        state = _container_state(container)
        if not state:
            continue
        yield f"Pod {ref.name}, container {container['name']}: {state}"
        crashed = bool(dig(container, "lastState", "terminated")) and not dig(
            container, "state", "terminated"
        )
        if crashed or not dig(container, "state", "waiting"):
            with contextlib.suppress(MoorageError):
                text = client.logs(ref, container["name"], previous=crashed, lines=_LOG_LINES)
                yield from (f"{LOG}{line[:300]}" for line in text.splitlines())
        break
    yield from _events(client, ref)


def _container_state(container: Json) -> str:
    waiting = dig(container, "state", "waiting", default={})
    ended = dig(container, "state", "terminated") or dig(
        container, "lastState", "terminated", default={}
    )
    if container.get("ready") or dig(container, "state", "terminated", "exitCode") == 0:
        return ""
    parts = [waiting.get("reason"), waiting.get("message")]
    if ended:
        parts += [
            f"exited with {ended.get('exitCode')} ({ended.get('reason', 'Error')})",
            ended.get("message"),
        ]
    return ": ".join(filter(None, parts)) or "running, but not ready"
