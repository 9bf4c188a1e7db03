"""What the runner controller makes of its objects."""

from moorage.components.github_runners import arc


def made(obj):
    """A listener's pod, as one appears beside the controller for each scale set."""
    if arc.CONTROLLERS.matches(obj):
        labels = {
            "app.kubernetes.io/component": "runner-scale-set-listener",
            "app.kubernetes.io/part-of": "gha-runner-scale-set",
        }
        container = {
            "name": "listener",
            "image": "listener",
            "ports": [{"name": "metrics", "containerPort": 8080}],
        }
        metadata = {
            "name": "some-set-listener",
            "namespace": obj["metadata"]["namespace"],
            "labels": labels,
        }
        yield {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": {"containers": [container]},
        }
