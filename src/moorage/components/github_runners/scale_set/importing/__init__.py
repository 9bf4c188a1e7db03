"""Guesses a scale set's fields from the values of a running release."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from moorage.base.notices import Notice, error, note
from moorage.base.objects import Query, compact
from moorage.components.github_runners import arc
from moorage.components.github_runners.scale_set.build.credential import APP_KEYS, TOKEN_KEY
from moorage.components.github_runners.scale_set.importing import runner_pod
from moorage.components.shared.importing import Guess, Importer, Running


def _unpasted(value: Any) -> Any:
    """The chart pastes some values into its YAML, so quotes around them are not part of them."""
    is_quoted = isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == '"'
    return json.loads(value) if is_quoted else value


def _guess(running: Running) -> Iterator[Guess | Notice]:
    if not running.value("githubConfigUrl"):
        yield error("", "the values lack githubConfigUrl", "Add what you gave Helm with --set")
    yield Guess({"github.configUrl": running.value("githubConfigUrl")}, ("githubConfigUrl",))
    yield from _credential(running)
    yield from _connection(running)
    # With none given, the controller takes 0 and the release's name, as we do.
    most, least = running.value("maxRunners"), running.value("minRunners")
    yield Guess({"scaling": compact({"minRunners": least, "maxRunners": most})}, ("minRunners",))
    if name := running.value("runnerScaleSetName"):
        yield Guess({"runnerScaleSetName": name})
    else:
        yield Guess({}, ("runnerScaleSetName",))
    if group := running.value("runnerGroup"):
        yield Guess({"runnerGroup": _unpasted(group)}, ("runnerGroup",))
    copied = ("scaleSetLabels", "controllerServiceAccount", "labels", "annotations")
    yield from running.copied({key: key for key in copied})
    yield from runner_pod.guess(running)


def _credential(running: Running) -> Iterator[Guess]:
    at = "githubConfigSecret"
    given = running.value(at) or {}  # a Secret's name, or its keys
    if isinstance(given, str):
        yield Guess({"github.existingSecretName": _unpasted(given)}, (at,))
        return
    app_id, installation, key = APP_KEYS
    if given.get(app_id) and not given.get(TOKEN_KEY):
        found = running.credential("github.githubApp.privateKey", f"{at}.{key}", at)
        ids = {"appId": given[app_id], "installationId": given.get(installation)}
        yield replace(found, fields={"github.githubApp": ids, **found.fields})
        return
    found = running.credential("github.patToken.token", f"{at}.{TOKEN_KEY}", at)
    if found.notice and not given.get(TOKEN_KEY):
        cause = "stands for the credential, which is not among these values"
        found = replace(found, notice=note(found.notice.field, cause, found.notice.fix))
    yield found


def _connection(running: Running) -> Iterator[Guess]:
    if ref := running.value("githubServerTLS.certificateFrom.configMapKeyRef"):
        fields = {"configMapName": _unpasted(ref.get("name")), "key": ref.get("key")}
        yield Guess({"github.serverCa": fields})
    if proxy := running.value("proxy"):
        fields = {"noProxy": proxy.get("noProxy")}
        for scheme in ("http", "https"):
            if server := proxy.get(scheme):
                secret = _unpasted(server.get("credentialSecretRef"))
                fields[scheme] = compact({"url": server.get("url"), "credentialSecretName": secret})
        yield Guess({"github.proxy": compact(fields)})


def _caches(running: Running) -> list[Query]:
    """Only claims that moorage once made. Any other stays its owner's, and is merely mounted."""
    labels = {"moorage.dev/name": running.name}
    return [Query("v1", "PersistentVolumeClaim", running.namespace, labels=labels)]


IMPORTER = Importer(
    guess=_guess, chart="gha-runner-scale-set", repository=arc.REPOSITORY, related=_caches
)
