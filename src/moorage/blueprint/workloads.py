"""Health rules for Kubernetes' own kinds, which component rules may build on."""

from __future__ import annotations

from collections.abc import Callable

from moorage.base.objects import Json, Query, condition, dig, merge
from moorage.blueprint.rules import ClusterView, Health
from moorage.errors import AccessDenied

READY = Health("ready")
# By then a container has been failing for over two minutes.
_JOB_RESTARTS = 4


def is_ready(pod: Json) -> bool:
    return condition(pod, "Ready").get("status") == "True" and not dig(
        pod, "metadata", "deletionTimestamp"
    )


def is_observed(obj: Json) -> bool:
    """Whether the status describes the current spec."""
    seen: int = dig(obj, "status", "observedGeneration", default=0)
    wanted: int = dig(obj, "metadata", "generation", default=1)
    return seen >= wanted


def _pods(workload: Json) -> Query:
    labels = dig(workload, "spec", "selector", "matchLabels", default={})
    return Query("v1", "Pod", workload["metadata"]["namespace"], labels=labels)


def _rollout(workload: Json, wanted: int, updated: str, ready: str) -> Health:
    status = workload.get("status") or {}
    if not is_observed(workload):
        return Health("waiting", "its controller has not seen the change yet", _pods(workload))
    if status.get(ready, 0) < wanted:
        return Health("waiting", f"{status.get(ready, 0)} of {wanted} pods ready", _pods(workload))
    if status.get(updated, 0) < wanted:
        reason = f"{status.get(updated, 0)} of {wanted} pods updated"
        return Health("waiting", reason, _pods(workload))
    return READY


def deployment(obj: Json, cluster: ClusterView) -> Health:
    progress = condition(obj, "Progressing")
    if is_observed(obj) and progress.get("reason") == "ProgressDeadlineExceeded":
        return Health("failed", progress.get("message", "the rollout is stuck"), _pods(obj))
    wanted = dig(obj, "spec", "replicas", default=1)
    health = _rollout(obj, wanted, "updatedReplicas", "availableReplicas")
    if health.state != "ready" and (failure := condition(obj, "ReplicaFailure")):
        return Health("waiting", failure.get("message", health.reason), _pods(obj))
    if health.state == "ready" and dig(obj, "status", "replicas", default=0) > wanted:
        return Health("waiting", "old pods are still running", _pods(obj))
    return health


def _updated_field(obj: Json, rolling: str, on_delete: str) -> str:
    # Under OnDelete nothing rolls by itself, so there is no update to wait for.
    return on_delete if dig(obj, "spec", "updateStrategy", "type") == "OnDelete" else rolling


def stateful_set(obj: Json, cluster: ClusterView) -> Health:
    updated = _updated_field(obj, "updatedReplicas", "readyReplicas")
    return _rollout(obj, dig(obj, "spec", "replicas", default=1), updated, "readyReplicas")


def built_in_claims(obj: Json) -> list[str]:
    return stateful_set_claims(obj) if obj["kind"] == "StatefulSet" else []


def stateful_set_claims(obj: Json) -> list[str]:
    first = dig(obj, "spec", "ordinals", "start", default=0)
    return [
        f"{dig(template, 'metadata', 'name')}-{obj['metadata']['name']}-{ordinal}"
        for template in dig(obj, "spec", "volumeClaimTemplates", default=[])
        for ordinal in range(first, first + dig(obj, "spec", "replicas", default=1))
    ]


_TEMPLATE_AT = {
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    "DaemonSet": ("spec", "template"),
    "Deployment": ("spec", "template"),
    "Job": ("spec", "template"),
    "Pod": (),
    "StatefulSet": ("spec", "template"),
}


def built_in_pods(obj: Json) -> list[Json]:
    """The pod template of one of Kubernetes' own kinds, with a StatefulSet's claims as volumes."""
    template = dig(obj, *_TEMPLATE_AT[obj["kind"]]) if obj["kind"] in _TEMPLATE_AT else None
    if not template:
        return []
    names = [
        one["metadata"]["name"] for one in dig(obj, "spec", "volumeClaimTemplates", default=[])
    ]
    return [with_claims(template, names)]


def with_claims(template: Json, names: list[str]) -> Json:
    """With a volume for each of these claim templates, as a StatefulSet adds them."""
    claims = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names]
    volumes = [*dig(template, "spec", "volumes", default=[]), *claims]
    return merge(template, {"spec": {"volumes": volumes}}) if claims else template


def containers_of(template: Json) -> list[Json]:
    lists = (dig(template, "spec", key, default=[]) for key in ("initContainers", "containers"))
    return [container for containers in lists for container in containers]


def needs_the_node(template: Json) -> bool:
    """The usual reasons for which a pod needs the Pod Security level `privileged`."""
    return (
        any(dig(template, "spec", key) for key in ("hostNetwork", "hostPID", "hostIPC"))
        or any(dig(one, "hostPath") for one in dig(template, "spec", "volumes", default=[]))
        or any(dig(one, "securityContext", "privileged") for one in containers_of(template))
    )


def daemon_set(obj: Json, cluster: ClusterView) -> Health:
    wanted = dig(obj, "status", "desiredNumberScheduled", default=0)
    updated = _updated_field(obj, "updatedNumberScheduled", "numberAvailable")
    return _rollout(obj, wanted, updated, "numberAvailable")


def _crash_loop(obj: Json, cluster: ClusterView) -> str:
    """A Job may retry for hours, and deletes its pod, with the log, when it gives up."""
    try:
        pods = cluster.find(_pods(obj))
    except AccessDenied:
        return ""
    for pod in pods:
        for key in ("initContainerStatuses", "containerStatuses"):
            for container in dig(pod, "status", key, default=[]):
                is_waiting = dig(container, "state", "waiting", "reason") == "CrashLoopBackOff"
                if is_waiting and container["restartCount"] >= _JOB_RESTARTS:
                    return f"its container {container['name']} keeps failing"
    return ""


def job(obj: Json, cluster: ClusterView) -> Health:
    if condition(obj, "Complete").get("status") == "True":
        return READY
    for kind in ("Failed", "FailureTarget"):
        if (failure := condition(obj, kind)).get("status") == "True":
            return Health("failed", failure.get("message") or "the Job failed", _pods(obj))
    if reason := _crash_loop(obj, cluster):
        return Health("failed", reason, _pods(obj))
    failures = dig(obj, "status", "failed", default=0)
    return Health("waiting", f"failed {failures} times" if failures else "running", _pods(obj))


def service(obj: Json, cluster: ClusterView) -> Health:
    balanced = dig(obj, "spec", "type") == "LoadBalancer"
    if balanced and not dig(obj, "status", "loadBalancer", "ingress"):
        return Health("waiting", "the load balancer has no address yet")
    return READY


def custom_resource_definition(obj: Json, cluster: ClusterView) -> Health:
    if condition(obj, "Established").get("status") == "True":
        return READY
    return Health("waiting", condition(obj, "NamesAccepted").get("message", "not established yet"))


BUILT_IN: dict[str, Callable[[Json, ClusterView], Health]] = {
    "CustomResourceDefinition": custom_resource_definition,
    "DaemonSet": daemon_set,
    "Deployment": deployment,
    "Job": job,
    "Service": service,
    "StatefulSet": stateful_set,
}
