"""A scale set is ready once GitHub knows it and its listener runs."""

from __future__ import annotations

from moorage.blueprint import ClusterView, Health
from moorage.blueprint.workloads import READY, is_ready
from moorage.components.github_runners.arc import set_labels
from moorage.errors import AccessDenied
from moorage.objects import Json, Query, annotations_of, dig


def health(controller_namespace: str, obj: Json, cluster: ClusterView) -> Health:
    labels = set_labels(obj["metadata"]["namespace"], obj["metadata"]["name"])
    listener = {"app.kubernetes.io/component": "runner-scale-set-listener"}
    pods = Query("v1", "Pod", controller_namespace, labels=labels | listener)
    phase = dig(obj, "status", "phase")  # chart 0.13 has none
    if phase == "Outdated":
        return Health(
            "failed", "GitHub no longer serves this runner version. Use a newer runner image"
        )
    if "runner-scale-set-id" not in annotations_of(obj):
        logs = (
            f"kubectl logs -n {controller_namespace} -l app.kubernetes.io/part-of=gha-rs-controller"
        )
        return Health("waiting", f"not registered at GitHub yet. For the cause of a delay: {logs}")
    try:
        if not any(map(is_ready, cluster.find(pods))):
            return Health("waiting", "its listener is not running", pods)
    except AccessDenied:
        return Health(
            "ready", f"registered; no right to see its listener in {controller_namespace}"
        )
    return READY if phase in (None, "Running") else Health("waiting", f"its phase is {phase}", pods)
