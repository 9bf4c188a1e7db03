"""Published flaws of the server that a setting closes, or that only a setting opens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, dig
from moorage.components.shared.patches import given_to_the_chart
from moorage.components.temporal import layout
from moorage.components.temporal.dynamic import dynamic_config
from moorage.components.temporal.layout import Temporal

# While it is unset, a namespace's user can have the worker service run any command
# (CVE-2026-89139 and CVE-2026-120091). No provider is called `none`.
PROVIDERS, PROVIDERS_SINCE = "workercontroller.compute_providers.enabled", (1, 31)
_CALLBACKS = ("component.callbacks.allowedaddresses", "chasm.callback.allowedaddresses")


def _applies_to_all(entries: Any) -> bool:
    listed = entries if isinstance(entries, list) else ()
    return any(
        isinstance(dig(one, "value"), list) and not dig(one, "constraints") for one in listed
    )


def providers_key(settings: Json) -> str:
    """The server ignores case."""
    return next((key for key in settings if str(key).lower() == PROVIDERS), PROVIDERS)


def lists_providers(settings: Any) -> bool:
    """Whether they say which providers every namespace has."""
    return isinstance(settings, dict) and _applies_to_all(settings.get(providers_key(settings)))


def closed(manifest: Temporal, settings: Json) -> Json:
    """The settings, with no compute provider wherever the user has allowed none."""
    if layout.server_version(manifest) < PROVIDERS_SINCE or lists_providers(settings):
        return settings
    name = providers_key(settings)
    constrained = [one for one in settings.get(name, ()) if dig(one, "constraints")]
    return settings | {name: [*constrained, {"value": ["none"]}]}


def _removed_providers(manifest: Temporal) -> Iterator[Notice]:
    spec, path = manifest.spec, ("server", "dynamicConfig")
    ours = closed(manifest, dynamic_config.settings(spec.dynamic_config))
    final = layout.final_value(manifest, ours, *path)
    is_there = isinstance(final, dict) and providers_key(final) in final
    if layout.server_version(manifest) >= PROVIDERS_SINCE and not is_there:
        yield error(
            next(reversed(given_to_the_chart(spec, *path) or given_to_the_chart(spec, "server"))),
            f"removes {PROVIDERS}, without which all providers are allowed (CVE-2026-89139)",
            "Leave that out. To allow a provider, list it under that name in dynamicConfig.values",
        )


def check(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    by_hand = layout.users_value(manifest, "server", "dynamicConfig") or {}
    for name, entries in by_hand.items() if isinstance(by_hand, dict) else ():
        if str(name).lower() == PROVIDERS and not _applies_to_all(entries):
            cause = "lacks a list for every namespace, without which all providers are allowed"
            path = f'spec.helmValues.server.dynamicConfig["{name}"]'
            yield error(path, cause, "Move it to dynamicConfig.values")
    yield from _removed_providers(manifest)
    names = (*spec.dynamic_config.values, *(by_hand if isinstance(by_hand, dict) else ()))
    has_callbacks = any(str(name).lower() in _CALLBACKS for name in names)
    if has_callbacks and spec.authorization.jwt and layout.has_internal_http(manifest):
        yield warning(
            "spec.dynamicConfig.values",
            "allows callback addresses. Before servers 1.30.7 and 1.31.3, that lets a namespace's "
            "writer act as administrator (CVE-2026-87858)",
            "Nexus calls within one Temporal need none from server 1.31 on",
        )
