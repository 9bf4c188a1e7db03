"""Guesses the operator's manifest from a release of its chart."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, note, warning
from moorage.base.objects import dig
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.operator.build import CHART, NOBODY, REPOSITORY
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, Importer, Running
from moorage.components.shared.secret_fields import REVISION_ANNOTATION

_WATCHED = 'configs.files["config.yaml"].watch.namespaces'


def _guess(running: Running) -> Iterator[Guess | Notice]:
    yield importing.resources("container.resources", running.value("operator.resources"))
    yield from importing.placement("placement", running.releases[0].values)
    yield importing.pull_secrets(running.value("imagePullSecrets"))
    yield from _watched(running)
    yield from _pods(running)
    yield from _login(running)
    if names := default_profile.departures(running.value("configs.usersdFiles", {})):
        yield note(
            "spec.helmValues.configs.usersdFiles",
            f"keeps the profile that runs, in which {' and '.join(names)} can change results",
            f"Remove {default_profile.FILE} from it for ClickHouse's own",
        )
    yield from running.copied({"metadata.annotations": "commonAnnotations"})
    yield Guess({"metadata.labels": running.value("commonLabels", {})}, ("commonLabels",))
    yield Guess({}, ("crdHook",))  # moorage applies the CRDs itself
    if (name := running.full_name()) != running.name:
        yield Guess({"helmValues.fullnameOverride": name}, ("fullnameOverride",))
    registries = {
        importing.registry_of(running.value(f"{key}.image.repository", ""), f"altinity/{image}")
        for key, image in (("operator", "clickhouse-operator"), ("metrics", "metrics-exporter"))
    }
    if len(registries) == 1:
        yield Guess({"imageRegistry": registries.pop()})
    if running.value("serviceMonitor.enabled"):
        yield Guess({"monitors.enabled": True})
        yield from running.copied({"monitors.labels": "serviceMonitor.additionalLabels"})
        interval = running.value("serviceMonitor.operatorMetrics.interval")
        if interval == running.value("serviceMonitor.clickhouseMetrics.interval"):
            yield Guess({"monitors.interval": interval})


def _watched(running: Running) -> Iterator[Guess]:
    """A bare name is a pattern that other names match too, so only ours are typed."""
    patterns = running.value(_WATCHED)
    if isinstance(patterns, list) and all(
        str(pattern)[:1] + str(pattern)[-1:] == "^$" for pattern in patterns
    ):
        yield Guess({"watchNamespaces": [pattern[1:-1] for pattern in patterns]})


def _pods(running: Running) -> Iterator[Guess]:
    yield from running.copied(
        {
            "pods.labels": "podLabels",
            "pods.priorityClassName": "operator.priorityClassName",
            "pods.serviceAccount.name": "serviceAccount.name",
        }
    )
    yield Guess({"pods.annotations": dig(running.releases[0].given, "podAnnotations", default={})})
    if running.value("serviceAccount.create"):
        if running.value("serviceAccount.name"):
            yield Guess({"pods.serviceAccount.create": True})
        yield from running.copied({"pods.serviceAccount.annotations": "serviceAccount.annotations"})
    pod = running.value("podSecurityContext", {})
    contexts = (running.value(f"{key}.containerSecurityContext") for key in ("operator", "metrics"))
    if importing.is_restricted(pod, *contexts) and pod.get("runAsUser") == NOBODY:
        yield Guess({"pods.security": "restricted"})


def _login(running: Running) -> Iterator[Guess | Notice]:
    """The chart's Secret becomes ours under the same name, and a password that is there is kept."""
    if not running.value("secret.create"):
        if not running.releases[0].is_ours:
            yield Guess({"helmValues.secret": {"create": False}}, ("secret",))
        return
    name = running.full_name()
    yield Guess(
        {"username": running.value("secret.username")},
        ("secret", f'podAnnotations["{REVISION_ANNOTATION}"]'),
        note("", f"the operator's password is not written here: it stays in the Secret {name}"),
    )
    if not dig(running.releases[0].given, "secret", "password"):
        fix = f"Once it is adopted, delete the Secret {name} and apply, to get a generated one"
        yield warning("", "the operator's password is the chart's, which is published", fix)


IMPORTER = Importer(guess=_guess, chart=CHART, repository=REPOSITORY, exact=True)
