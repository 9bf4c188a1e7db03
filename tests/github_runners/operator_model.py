"""What the runner controller makes of its objects."""

from moorage.components.github_runners import arc
from moorage.objects import annotations_of, dig, labels_of

PROTECTION = "actions.github.com/cleanup-protection"
FINALIZER = "autoscalingrunnerset.actions.github.com/finalizer"


def _pod(name, namespace, labels, spec):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _listener(namespace, name, labels):
    own = {
        "app.kubernetes.io/component": "runner-scale-set-listener",
        "app.kubernetes.io/part-of": "gha-runner-scale-set",
    }
    container = {
        "name": "listener",
        "image": "listener",
        "ports": [{"name": "metrics", "containerPort": 8080}],
    }
    return _pod(f"{name}-listener", namespace, labels | own, {"containers": [container]})


def made(obj):
    """A listener's pod beside a controller, and a runner's pod for a scale set."""
    metadata = obj["metadata"]
    if arc.CONTROLLERS.matches(obj):
        yield _listener(metadata["namespace"], "some-set", {})
    elif obj["kind"] == "AutoscalingRunnerSet":
        yield _pod(
            f"{metadata['name']}-runner",
            metadata["namespace"],
            labels_of(obj),
            obj["spec"]["template"]["spec"],
        )


def runner_controller(cluster):
    """A role for `cluster.playing`: registers sets, and clears what their annotations name."""
    controllers = arc.controllers(cluster.list("Deployment"))
    for obj in cluster.list("AutoscalingRunnerSet") if controllers else ():
        name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
        listener = _listener(controllers[0].namespace, name, arc.set_labels(namespace, name))
        if dig(obj, "metadata", "deletionTimestamp"):
            _clean_up(cluster, obj, listener)
        elif "runner-scale-set-id" not in annotations_of(obj):
            cluster.put(listener)
            cluster.edit(
                obj,
                {
                    "metadata": {
                        "finalizers": [FINALIZER],
                        "annotations": {"runner-scale-set-id": "1"},
                    }
                },
            )


def _clean_up(cluster, obj, listener):
    namespace = obj["metadata"]["namespace"]
    assert cluster.get("Secret", obj["spec"]["githubConfigSecret"], namespace), "cannot unregister"
    named = {value for key, value in annotations_of(obj).items() if "/cleanup-" in key}
    for kind in ("ServiceAccount", "Role", "RoleBinding", "Secret"):
        for protected in cluster.list(kind, namespace):
            if protected["metadata"]["name"] in named:
                cluster.edit(protected, {"metadata": {"finalizers": None}})
    if live := cluster.get("Pod", listener["metadata"]["name"], listener["metadata"]["namespace"]):
        cluster.client.delete(live)
    cluster.edit(obj, {"metadata": {"finalizers": None}})
