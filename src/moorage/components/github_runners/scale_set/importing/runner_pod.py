"""The fields of a scale set's pods.

A patch adds list items at the end, and order counts. So each field takes a list's first items, up
to one that it cannot express.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from pydantic import ValidationError

from moorage.base import credentials
from moorage.base.objects import Json, compact, dig, named
from moorage.base.units import split_image
from moorage.components.github_runners import arc
from moorage.components.github_runners.scale_set.build import job_pods, runner_pod
from moorage.components.github_runners.scale_set.build.values import MODES
from moorage.components.github_runners.scale_set.spec.pods import (
    Container,
    InitContainer,
    Volume,
    VolumeMount,
)
from moorage.components.shared import importing, variables
from moorage.components.shared.importing import Guess, Running
from moorage.manifest.model import Model


def _fits(model: type[Model]) -> Callable[[Json], bool]:
    def fits(item: Json) -> bool:
        try:
            model.model_validate(item)
        except ValidationError:
            return False
        return not credentials.holds_one(item)  # a later step makes references

    return fits


def _first(model: type[Model], items: Iterable[Json] | None) -> list[Json]:
    return list(takewhile(_fits(model), items or ()))


def guess(running: Running) -> Iterator[Guess]:
    pod = running.value("template.spec", {})
    own = named(pod.get("containers"), "runner") or {}
    first, volumes = pod.get("initContainers") or [], pod.get("volumes") or []
    env, mounts = own.get("env") or [], own.get("volumeMounts") or []
    made_by_us: list[str] = []
    if dig(first, 0, "command") == runner_pod.COPY_EXTERNALS and dig(first, 1, "name") == "dind":
        yield _daemon(first[1])
        first, made_by_us = first[2:], list(runner_pod.DIND_VOLUMES)
        volumes = [
            volume
            for volume in volumes
            if volume["name"] not in made_by_us or volume.get("emptyDir") != {}
        ]
        env = [
            one
            for one in env
            if (one["name"], one.get("value")) not in runner_pod.DOCKER_VARIABLES.items()
        ]
    else:
        yield from _mode(running)
    if has_job_template := bool(named(volumes, job_pods.VOLUME)):
        made_by_us = [job_pods.VOLUME]
        volumes = [volume for volume in volumes if volume["name"] != job_pods.VOLUME]
        env = [one for one in env if one["name"] != job_pods.VARIABLE]
    yield from _runner(own | {"env": env})
    yield from _volumes(
        running, volumes, [mount for mount in mounts if mount["name"] not in made_by_us]
    )
    extra = [one for one in pod.get("containers") or () if one is not own]
    yield Guess(
        {"initContainers": _first(InitContainer, (_container(one, InitContainer) for one in first))}
    )
    yield Guess(
        {"extraContainers": _first(Container, (_container(one, Container) for one in extra))}
    )
    yield Guess({"podSecurityContext": pod.get("securityContext") or {}})
    yield from importing.placement("placement", pod)
    yield importing.pull_secrets(pod.get("imagePullSecrets"))
    yield from running.copied({"pods.serviceAccount.name": "template.spec.serviceAccountName"})
    has_job_pods = str(running.value("containerMode.type")).startswith("kubernetes")
    if has_job_template or not has_job_pods:  # else `pods` would give job pods something new
        yield from _every_pod(running, own)
    yield from running.copied({"podAnnotations": "template.metadata.annotations"})


def _mode(running: Running) -> Iterator[Guess]:
    names = {value: name for name, value in MODES.items()}
    yield Guess({"containerMode.type": names.get(running.value("containerMode.type"), "DEFAULT")})
    if claim := running.value("containerMode.kubernetesModeWorkVolumeClaim"):
        yield Guess({"containerMode.workVolumeClaim": _claim(claim)})


def _claim(spec: Json) -> Json:
    return compact(
        {
            "size": dig(spec, "resources", "requests", "storage"),
            "storageClass": spec.get("storageClassName"),
            "accessModes": spec.get("accessModes"),
        }
    )


def _image(text: str) -> Json:
    repository, tag = split_image(text)
    return compact({"repository": repository, "tag": tag})


def _daemon(container: Json) -> Guess:
    """One that moorage wrote. Anyone else's is an init container like any other."""
    fields: Json = _image(container["image"]) | {"resources": container.get("resources")}
    for option in container["args"][3:]:
        key, _, value = option.partition("=")
        if key == "--mtu" and value.isdecimal():
            fields["mtu"] = int(value)
        elif key == "--registry-mirror":
            fields.setdefault("registryMirrors", []).append(value)
        elif not option.endswith(f".driver.mtu={fields.get('mtu')}"):
            fields.setdefault("extraArgs", []).append(option)
    return Guess({"containerMode": {"type": "DIND", "dind": compact(fields)}})


def _env(container: Json) -> list[Json]:
    return _first(variables.Variable, map(variables.as_field, container.get("env") or ()))


def _runner(own: Json) -> Iterator[Guess]:
    image = _image(str(own.get("image", ""))) | {"pullPolicy": own.get("imagePullPolicy")}
    yield Guess({"runner.image": compact(image)})
    yield importing.resources("runner.resources", own.get("resources"))
    yield Guess({"runner.env": _env(own)})
    yield Guess({"runner.securityContext": own.get("securityContext") or {}})
    yield Guess({"runner.envFrom": own.get("envFrom") or []})


def _container(given: Json, model: type[Container]) -> Json:
    """With the keys that the field can express. A patch merges the others in by name."""
    given = given | {
        "env": _env(given),
        "volumeMounts": _first(VolumeMount, given.get("volumeMounts")),
    }
    least = {key: given.get(key) for key in ("name", "image")}
    return least | {k: v for k, v in given.items() if _fits(model)(least | {k: v})}


def _volumes(running: Running, volumes: list[Json], mounts: list[Json]) -> Iterator[Guess]:
    claims = {obj["metadata"]["name"]: obj["spec"] for obj in running.objects}
    caches = []
    for volume in volumes:
        name, claim = volume["name"], dig(volume, "persistentVolumeClaim", "claimName")
        mount = named(mounts, name)
        if not (mount and claim in claims and claim == f"{running.name}-{name}"):
            break
        place = {"mountPath": mount["mountPath"], "readOnly": mount.get("readOnly", False)}
        caches.append({"name": name, **_claim(claims[claim]), **place})
        mounts = [one for one in mounts if one is not mount or "subPath" in mount]
    bound = tuple(f"PersistentVolumeClaim:spec.{key}" for key in ("volumeName", "volumeMode"))
    yield Guess({"persistentVolumes": caches}, bound)
    typed = _first(Volume, volumes[len(caches) :])
    yield Guess({"volumes": typed})
    names = [one["name"] for one in (*caches, *typed)]
    known = takewhile(lambda one: one["name"] in names, mounts)
    yield Guess({"runner.volumeMounts": _first(VolumeMount, known)})


def _every_pod(running: Running, own: Json) -> Iterator[Guess]:
    """What the runners and the listener have in common."""
    runners, listener = running.value("template", {}), running.value("listenerTemplate", {})
    for key in ("labels", "annotations"):
        one, other = (dig(pod, "metadata", key, default={}) for pod in (runners, listener))
        yield Guess({f"pods.{key}": {k: v for k, v in one.items() if other.get(k) == v}})
    priority = dig(runners, "spec", "priorityClassName")
    if priority and priority == dig(listener, "spec", "priorityClassName"):
        yield Guess({"pods.priorityClassName": priority})
    helper = named(dig(listener, "spec", "containers"), "listener") or {}
    if all(
        importing.is_restricted(
            context := dig(pod, "spec", "securityContext"), main.get("securityContext")
        )
        and dig(context, "runAsUser") == user
        for pod, main, user in ((runners, own, job_pods.RUNNER_USER), (listener, helper, arc.USER))
    ):
        yield Guess({"pods.security": "restricted"})
