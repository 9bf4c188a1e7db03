"""Guesses from the pod templates. What servers and Keepers do not share is left to patches."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, dig
from moorage.blueprint.workloads import containers_of
from moorage.components.clickhouse.server.build.pods import USER
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.observed.hosts import main_container
from moorage.components.clickhouse.server.spec import KEEPER_IMAGE, KEEPERS, SERVER_IMAGE
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, common_to

_POD_FIELDS = {
    "placement.nodeSelector": "nodeSelector",
    "placement.tolerations": "tolerations",
    "pods.priorityClassName": "priorityClassName",
    "pods.serviceAccount.name": "serviceAccountName",
}


def guesses(servers: Observed, keeper: Observed | None) -> Iterator[Guess]:
    owners = [servers, keeper] if keeper else [servers]
    templates = [owner.hosts[0].pod_template or {} for owner in owners]
    for kind in ("labels", "annotations"):
        yield Guess(
            {f"metadata.{kind}": common_to([owner.obj for owner in owners], "metadata", kind)}
        )
        yield Guess({f"pods.{kind}": common_to(templates, "metadata", kind)})
    for field, key in _POD_FIELDS.items():
        yield Guess({field: common_to(templates, "spec", key)})
    yield importing.pull_secrets(common_to(templates, "spec", "imagePullSecrets"))
    if all(map(_is_restricted, templates)):
        yield Guess({"pods.security": "restricted"})
    yield _spread(templates[0])
    containers = [main_container(pod, one.crd) for pod, one in zip(templates, owners, strict=True)]
    for block, pod, container in zip(("container", KEEPERS), templates, containers, strict=False):
        yield Guess({f"{block}.podTemplate": pod.get("name")})
        if container:
            yield importing.resources(f"{block}.resources", container.get("resources"))
    yield Guess({"container.name": containers[0].get("name")})
    yield from _images([container.get("image", "") for container in containers])


def _is_restricted(template: Json) -> bool:
    context = dig(template, "spec", "securityContext")
    own = (container.get("securityContext") for container in containers_of(template))
    has_our_ids = all(dig(context, key) == USER for key in ("runAsUser", "runAsGroup", "fsGroup"))
    return has_our_ids and importing.is_restricted(context, *own)


def _spread(template: Json) -> Guess:
    apart = dig(template, "spec", "affinity", "podAntiAffinity")
    for mode, inside in (("required", ()), ("preferred", ("podAffinityTerm",))):
        term = dig(apart, f"{mode}DuringSchedulingIgnoredDuringExecution", 0, *inside)
        if "{shard}" in dig(term, "labelSelector", "matchLabels", default={}).values():
            return Guess({"spread": {"mode": mode, "topologyKey": term.get("topologyKey")}})
    return Guess({"spread.mode": "none"})


def _images(images: list[str]) -> Iterator[Guess]:
    """The servers', then perhaps the Keepers'."""
    parts = []
    for image in images:
        name, at, pin = image.partition("@")
        repository, _, tag = name.rpartition(":") if ":" in name.split("/")[-1] else (name, "", "")
        parts.append((repository, tag and tag + at + pin))
    usual = zip(parts, (SERVER_IMAGE, KEEPER_IMAGE), strict=False)
    registries = {importing.registry_of(part[0], name) for part, name in usual}
    registry = registries.pop() if len(registries) == 1 else None
    yield Guess({"imageRegistry": registry})
    for prefix, (repository, tag) in zip(("", f"{KEEPERS}."), parts, strict=False):
        if tag:
            yield Guess({f"{prefix}version": tag})
            yield Guess({f"{prefix}imageRepository": None if registry else repository})
