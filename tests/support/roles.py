"""Stand-ins for what the sandbox lacks. Each only writes status; pass them to `cluster.playing`."""

from moorage.base.objects import dig
from moorage.blueprint.workloads import is_ready

_STARTED = "2026-01-01T00:00:00Z"


def _containers(pod, **status):
    return [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "restartCount": 0,
            **status,
        }
        for container in pod["spec"]["containers"]
    ]


def start_pod(cluster, pod):
    """A Job's pod succeeds. Any other becomes ready."""
    if dig(pod, "metadata", "ownerReferences", 0, "kind") == "Job":
        return cluster.set_status(pod, {"phase": "Succeeded"})
    conditions = [{"type": "Ready", "status": "True", "lastTransitionTime": _STARTED}]
    running = _containers(pod, ready=True, state={"running": {"startedAt": _STARTED}})
    return cluster.set_status(
        pod, {"phase": "Running", "conditions": conditions, "containerStatuses": running}
    )


def fail_pod(cluster, pod, message):
    ended = {"terminated": {"exitCode": 1, "reason": "Error", "message": message}}
    return cluster.set_status(
        pod, {"phase": "Failed", "containerStatuses": _containers(pod, ready=False, state=ended)}
    )


def block_pod(cluster, pod, reason, message):
    waiting = {"waiting": {"reason": reason, "message": message}}
    return cluster.set_status(
        pod, {"containerStatuses": _containers(pod, ready=False, state=waiting)}
    )


def unstarted_pods(cluster):
    return [
        pod
        for pod in cluster.list("Pod")
        if dig(pod, "status", "phase") == "Pending" and not is_ready(pod)
    ]


def kubelet(cluster):
    for pod in unstarted_pods(cluster):
        start_pod(cluster, pod)


def cloud(cluster):
    """Gives load balancers an address."""
    for service in cluster.list("Service"):
        if service["spec"]["type"] == "LoadBalancer" and not dig(
            service, "status", "loadBalancer", "ingress"
        ):
            cluster.set_status(
                service, {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
            )
