"""A scale set is ready once GitHub knows it, its listener stays up, and its runners can start."""

from __future__ import annotations

from moorage.base.objects import Json, Query, dig, labels_of, merge
from moorage.base.units import moment
from moorage.blueprint import Health, LiveView
from moorage.blueprint.object_kinds import Readiness
from moorage.blueprint.object_rules import Is, Not, at
from moorage.blueprint.workloads import READY, is_ready
from moorage.components.github_runners.scale_set.observed import (
    LASTING_TRIES,
    LiveSet,
    has_job,
    is_going,
    phase_of,
    stamp,
)
from moorage.errors import AccessDenied

# It leaves the phase out: an idle set of chart 0.13 may never get a status, and Flux would wait.
READINESS = Readiness(Not(Is(at("metadata", "annotations", "runner-scale-set-id"), None)))

# A listener has no probe, so it is Ready until it exits. It tries to reach GitHub for 15 s.
STEADY_SECONDS = 20
# Time for a retry to succeed. It must be longer than a restarted listener takes to be steady.
GRACE_SECONDS = 40
_POD_MADE_SECONDS = 10  # by then the controller has made a new listener's or runner's pod
_SCALE_UP_SECONDS = 120  # until then, a runner that a job has asked for is merely starting
_CANNOT_START = (
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
)
_OUTDATED = (
    "GitHub no longer serves this runner version. Use a newer runner image; under the same tag, "
    "destroy the set and apply it again"
)
_STOPPING = (
    "its listener keeps stopping, as it does when GitHub refuses the credential, cannot be "
    "reached, or has given the set's one session to another listener"
)


def is_registered(live: LiveSet) -> bool:
    return READINESS.state(live.obj) == "ready"


def health(controller_namespace: str, obj: Json, cluster: LiveView) -> Health:
    live = LiveSet(controller_namespace, obj, cluster)
    phase = phase_of(obj)  # chart 0.13 has none
    if phase == "Outdated":
        # After a change of image, the phase stays Outdated until the controller notices.
        return Health("failed", _OUTDATED, grace_seconds=30)
    if not is_registered(live):
        # The tries grow rare, and a busy controller's latest lines may hold only one.
        tries = 1 if live.seconds_since(stamp(obj)) > GRACE_SECONDS else LASTING_TRIES
        return _held_up(live, "not registered at GitHub yet", obj, tries=tries)
    if live.awaited_group:
        return _held_up(live, f"not in the runner group {live.awaited_group} yet", obj)
    try:
        problem, remark = listener_problem(live), ""
    except AccessDenied:
        problem, remark = (
            None,
            f"registered; no right to see its listener in {controller_namespace}",
        )
    if not problem and not remark and phase not in ("", "Running"):
        problem = Health("waiting", f"its phase is {phase}")
    return problem or runner_problem(live) or (Health("ready", remark) if remark else READY)


def leaving(controller_namespace: str, obj: Json, cluster: LiveView) -> Health:
    live = LiveSet(controller_namespace, obj, cluster)
    if jobs := sum(has_job(runner) and not is_going(runner) for runner in live.runners):
        return Health("waiting", f"runners are still at work: {jobs}")
    if error := live.lasting_error(obj, *live.pools, *live.runners):
        return _failed(
            f"the controller cannot unregister it: {error}. If the credential is at fault, put a "
            "good one into the manifest and run this again"
        )
    return _held_up(live, "the controller has not removed its finalizer yet")


def _failed(reason: str, pods: Query | None = None) -> Health:
    return Health("failed", reason, pods, GRACE_SECONDS)


def _held_up(live: LiveSet, reason: str, *objects: Json, tries: int = LASTING_TRIES) -> Health:
    if error := live.lasting_error(*objects, tries=tries):
        return _failed(f"{reason}. The controller says: {error}")
    logs = (
        f"kubectl logs -n {live.controller_namespace} "
        "-l app.kubernetes.io/part-of=gha-rs-controller"
    )
    return Health("waiting", f"{reason}. For the cause of a delay: {logs}")


def _is_steady(live: LiveSet, pod: Json) -> bool:
    started = dig(pod, "status", "containerStatuses", 0, "state", "running", "startedAt")
    moments = (stamp(pod), moment(started) if started else None)
    return is_ready(pod) and min(map(live.seconds_since, moments)) >= STEADY_SECONDS


def listener_problem(live: LiveSet) -> Health | None:
    query = live.pods("runner-scale-set-listener", live.controller_namespace)
    # Read the listener first. The controller deletes the old pod before it replaces the listener,
    # so once the listener is current, a ready pod is a new one.
    if stale := live.stale_listeners:
        name = stale[0]["metadata"]["name"]
        return Health("waiting", f"the listener {name} still has the earlier settings", query)
    pods = live.cluster.find(query)
    if any(_is_steady(live, pod) for pod in pods):
        return None
    if error := live.why_idle_runners_stay:
        return _failed(f"its idle runners cannot be removed. The controller says: {error}")
    if live.is_held_by_runners:
        return Health("waiting", "under updateStrategy: eventual, its runners must end first")
    created = stamp(live.listeners[0]) if live.listeners else None
    age = live.seconds_since(created) if created else 0
    if not pods:
        absent = _held_up(live, "its listener is not running", *live.listeners)
        return _failed(absent.reason) if age > _POD_MADE_SECONDS else absent
    # The controller deletes a pod that has ended and makes another, so no restart is counted.
    pod = pods[0]
    pod_age = live.seconds_since(stamp(pod))
    if dig(pod, "status", "containerStatuses", 0, "state", "terminated"):
        words = live.cluster.log(pod, "listener").strip().rpartition("\n")[2]
        if words:  # a pod is rarely seen with its log, so do not wait for the next
            return Health("failed", f"{_STOPPING}. It says: {words}", None, GRACE_SECONDS / 2)
        return _failed(_STOPPING, query)
    if age - pod_age > _POD_MADE_SECONDS and pod_age < STEADY_SECONDS:
        return _failed(_STOPPING, query)
    if is_ready(pod):
        return Health("waiting", f"its listener must stay up for {STEADY_SECONDS} s", query)
    return Health("waiting", "its listener is not running", query)


def runner_problem(live: LiveSet) -> Health | None:
    runners, query = live.current_runners, live.pods("runner", live.ref.namespace)
    for runner in (one for one in runners if phase_of(one) == "Failed"):
        cause = dig(runner, "status", "message") or dig(runner, "status", "reason", default="")
        reason = f"the runner {runner['metadata']['name']} cannot start: {cause}"
        return Health("failed", reason, grace_seconds=GRACE_SECONDS / 4)
    pods = {pod["metadata"]["name"]: pod for pod in live.find(query)} if runners else {}
    if any(has_started(live, one, pods.get(one["metadata"]["name"])) for one in runners):
        return None
    if cause := _why_none_starts(live, list(pods.values())):
        return _failed(f"its runners cannot start: {cause}", query)
    is_overdue = any(live.seconds_since(stamp(one)) > _SCALE_UP_SECONDS for one in runners)
    if is_overdue or (live.pools and dig(live.obj, "spec", "minRunners")):
        reason = f"no runner has started and stayed up for {STEADY_SECONDS} s yet"
        return Health("waiting", reason, query)
    return None


def has_started(live: LiveSet, runner: Json, pod: Json | None) -> bool:
    if has_job(runner):
        return True
    if pod:  # one that ends at once, as with a wrong command, is Running for a moment too
        return _is_steady(live, pod)
    return phase_of(runner) == "Running" and not dig(runner, "status", "failures")


def _why_none_starts(live: LiveSet, pods: list[Json]) -> str:
    runners = live.current_runners
    # With no runner, only a job would show it. A pod beyond a quota is retried in silence.
    if not pods and (template := dig(live.obj, "spec", "template")):
        is_due = all(live.seconds_since(stamp(one)) > _POD_MADE_SECONDS for one in runners)
        if is_due and (objection := live.cluster.objection(_trial_pod(live, template))):
            return objection
    for pod in pods:
        for key in ("initContainerStatuses", "containerStatuses"):
            for container in dig(pod, "status", key, default=[]):
                waiting = dig(container, "state", "waiting", default={})
                if waiting.get("reason") in _CANNOT_START:
                    return str(waiting.get("message") or waiting["reason"])
    for runner in runners:
        if (count := len(dig(runner, "status", "failures", default=()))) > 1:
            return f"the pod of {runner['metadata']['name']} has failed {count} times"
    return live.lasting_error(*runners)


def _trial_pod(live: LiveSet, template: Json) -> Json:
    metadata = {
        "name": f"{live.ref.name}-runner",
        "namespace": live.ref.namespace,
        "labels": labels_of(live.obj),
    }
    return merge(template, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
