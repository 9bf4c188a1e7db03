"""The pods that the final values lead to, whichever field or patch they come from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, annotations_of, dig, labels_of, matching, merge, named
from moorage.blueprint import HelmRelease
from moorage.blueprint.workloads import containers_of, needs_the_node
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.scale_set.build import listener
from moorage.components.github_runners.scale_set.layout import ScaleSet
from moorage.components.github_runners.scale_set.observed import VALUES_HASH
from moorage.components.shared import common

_PRIVILEGED = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}


def namespaces(manifest: ScaleSet, values: Json) -> tuple[Json, ...]:
    """Labelled if the runners need it, since a cluster's default level may be stricter."""
    is_dind = dig(values, "containerMode", "type") == "dind"
    label = _PRIVILEGED if is_dind or needs_the_node(values.get("template") or {}) else {}
    return tuple(merge(namespace, label) for namespace in common.namespaces(manifest))


def errors(release: HelmRelease) -> Iterator[Notice]:
    """The server takes such a set, and refuses its pods only once a job asks for a runner."""
    containers = dig(release.merged_values, "template", "spec", "containers")
    if containers is None or dig(named(containers, "runner"), "image"):
        return
    if dig(release.overrides, "template", "spec", "containers") is None:
        yield error("spec.patches", "leave no container `runner` with an image")
        return
    yield error(
        "spec.helmValues.template.spec.containers",
        "replaces all containers, and has no `runner` with an image",
        "Use spec.runner, spec.extraContainers, spec.initContainers and spec.volumes. Or move "
        "`template` to a patch, which merges containers by name:\n"
        "  patches: [{target: {kind: HelmRelease}, merge: {template: ...}}]",
    )


def pods(controller: arc.Controller | None, runner_set: Json) -> Iterator[Json]:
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


def restarts(live: Json, new: Json) -> bool:
    """Any changed value replaces the listener. A changed template replaces idle runners too."""
    return annotations_of(live).get(VALUES_HASH) != annotations_of(new).get(VALUES_HASH)
