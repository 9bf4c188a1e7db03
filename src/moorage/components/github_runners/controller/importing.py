"""Guesses the controller's fields from the values of a running release."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import compact
from moorage.components.github_runners import arc
from moorage.components.github_runners.controller.build import IMAGE
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, Importer, Running


def _guess(running: Running) -> Iterator[Guess]:
    yield from running.copied({"replicaCount": "replicaCount", "metrics": "metrics"})
    for key, value in compact(running.value("flags", {})).items():
        yield Guess({f"flags.{key.replace('QPS', 'Qps')}": value})
    yield importing.resources("container.resources", running.value("resources"))
    image = running.releases[0].given.get("image") or {}
    if registry := importing.registry_of(image.get("repository") or "", IMAGE.partition("/")[2]):
        yield Guess({"imageRegistry": registry})
        image = image | {"repository": None}
    yield from (Guess({f"container.image.{key}": value}) for key, value in compact(image).items())
    yield importing.pull_secrets(running.value("imagePullSecrets"))
    yield from importing.placement("placement", running.releases[0].values)
    yield from _pods(running)


def _pods(running: Running) -> Iterator[Guess]:
    shared = running.value("labels", {}).items() & running.value("podLabels", {}).items()
    yield Guess({"metadata.labels": dict(sorted(shared))})
    yield from running.copied(
        {
            "pods.labels": "podLabels",
            "pods.annotations": "podAnnotations",
            "pods.priorityClassName": "priorityClassName",
        }
    )
    account = running.value("serviceAccount", {})
    yield Guess({"pods.serviceAccount": compact(account)})
    pod = running.value("podSecurityContext", {})
    is_restricted = importing.is_restricted(pod, running.value("securityContext"))
    if is_restricted and pod.get("runAsUser") == arc.USER:
        yield Guess({"pods.security": "restricted"})


IMPORTER = Importer(
    guess=_guess, chart="gha-runner-scale-set-controller", repository=arc.REPOSITORY
)
