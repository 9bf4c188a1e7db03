"""A scale set, and the pods that it leads to, whichever field or patch they come from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from moorage.base.objects import Json, annotations_of, dig, labels_of, matching, merge
from moorage.blueprint.object_kinds import ObjectKind
from moorage.blueprint.workloads import containers_of
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.scale_set.build import listener
from moorage.components.github_runners.scale_set.object_kinds import health
from moorage.components.github_runners.scale_set.observed import VALUES_HASH


def _pods(controller: arc.Controller | None, runner_set: Json) -> Iterator[Json]:
    """One runner, and the listener if its controller is known. Both get the set's labels."""

    def labels(component: str) -> dict[str, str]:
        return labels_of(runner_set) | {"app.kubernetes.io/component": component}

    template = dig(runner_set, "spec", "template", default={})
    yield merge({"metadata": {"labels": labels("runner")}}, template)
    if controller and controller.image:
        yield listener.pod(runner_set, controller, labels("runner-scale-set-listener"))


def listener_images(objects: Sequence[Json]) -> Iterator[str]:
    """Those that a template names, which are known even if the controller is not."""
    for runner_set in matching(objects, [crds.RUNNER_SET.query()]):
        template = dig(runner_set, "spec", "listenerTemplate", default={})
        yield from (one["image"] for one in containers_of(template) if one.get("image"))


def _restarts(live: Json, new: Json) -> bool:
    """Any changed value replaces the listener. A changed template replaces idle runners too."""
    return annotations_of(live).get(VALUES_HASH) != annotations_of(new).get(VALUES_HASH)


def runner_set_kind(controller: arc.Controller | None, controller_namespace: str) -> ObjectKind:
    return ObjectKind(
        crds.RUNNER_SET,
        readiness=health.READINESS,
        health=partial(health.health, controller_namespace),
        pods=partial(_pods, controller),
        restarts=_restarts,
    )
