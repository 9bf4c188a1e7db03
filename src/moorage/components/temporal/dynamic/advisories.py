"""Published flaws of the server that a setting closes, or that only a setting opens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, dig
from moorage.components.temporal import layout
from moorage.components.temporal.layout import Temporal

# While it is unset, a namespace's user can have the worker service run any command
# (CVE-2026-89139 and CVE-2026-120091). No provider is called `none`.
PROVIDERS, _PROVIDERS_SINCE = "workercontroller.compute_providers.enabled", (1, 31)
_CALLBACKS = ("component.callbacks.allowedaddresses", "chasm.callback.allowedaddresses")


def _applies_to_all(entries: Any) -> bool:
    listed = entries if isinstance(entries, list) else ()
    return any(
        isinstance(dig(one, "value"), list) and not dig(one, "constraints") for one in listed
    )


def closed(manifest: Temporal, settings: Json) -> Json:
    """The settings, with no compute provider wherever the user has allowed none."""
    name = next((key for key in settings if key.lower() == PROVIDERS), PROVIDERS)
    if layout.server_version(manifest) < _PROVIDERS_SINCE or _applies_to_all(settings.get(name)):
        return settings
    constrained = [one for one in settings.get(name, ()) if dig(one, "constraints")]
    return settings | {name: [*constrained, {"value": ["none"]}]}


def check(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    by_hand = layout.users_value(manifest, "server", "dynamicConfig") or {}
    for name, entries in by_hand.items() if isinstance(by_hand, dict) else ():
        if str(name).lower() == PROVIDERS and not _applies_to_all(entries):
            cause = "lacks a list for every namespace, without which all providers are allowed"
            path = f'spec.helmValues.server.dynamicConfig["{name}"]'
            yield error(path, cause, "Move it to dynamicConfig.values")
    names = (*spec.dynamic_config.values, *(by_hand if isinstance(by_hand, dict) else ()))
    has_callbacks = any(str(name).lower() in _CALLBACKS for name in names)
    if has_callbacks and spec.authorization.jwt and layout.has_internal_http(manifest):
        yield warning(
            "spec.dynamicConfig.values",
            "allows callback addresses. Before servers 1.30.7 and 1.31.3, that lets a namespace's "
            "writer act as administrator (CVE-2026-87858)",
            "Nexus calls within one Temporal need none from server 1.31 on",
        )
