"""The listener's pod, which the controller makes in its own namespace."""

from __future__ import annotations

from moorage.base.objects import Json, compact, dig
from moorage.base.trees import patched
from moorage.components.github_runners import arc
from moorage.components.github_runners.scale_set.layout import ScaleSet
from moorage.components.shared import pods


def template(manifest: ScaleSet, controller: arc.Controller | None) -> Json:
    """Restricted if the controller is, so that a set with DIND can have one too."""
    own = manifest.spec.pods
    security = "restricted" if controller and controller.is_restricted else own.security
    wanted = own.model_copy(update={"security": security, "service_account": pods.ServiceAccount()})
    if not pods.applied_to({}, manifest, wanted, arc.USER):
        return {}
    # Any template resets the controller's own 60 s, in which the listener closes its session.
    spec = {"containers": [{"name": "listener"}], "terminationGracePeriodSeconds": 60}
    return pods.applied_to({"spec": spec}, manifest, wanted, arc.USER)


def pod(runner_set: Json, controller: arc.Controller, labels: dict[str, str]) -> Json:
    """As far as admission minds. Its account and its Secret are the controller's to make."""
    own = {
        "metadata": {"namespace": controller.namespace, "labels": labels},
        "spec": {"containers": [{"name": "listener", "image": controller.image}]},
    }
    given = dig(runner_set, "spec", "listenerTemplate", default={})
    result: Json = patched(own, {key: compact(part or {}) for key, part in given.items()})
    return result
