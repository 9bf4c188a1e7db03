"""The pods: their number, size, place, images, security and settings."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from moorage.base import credentials
from moorage.base.notices import note
from moorage.base.objects import Json, compact, dig
from moorage.base.units import version_numbers
from moorage.components.shared import importing, variables
from moorage.components.shared.importing import Guess, Running, common_to
from moorage.components.temporal.build import pod_values
from moorage.components.temporal.dynamic import advisories

_SERVERS = ("frontend", "history", "matching", "worker")
# What `authorization.uiLogin` and `tls.frontend` give the web UI.
_UI_OWN = ("TEMPORAL_AUTH_", "TEMPORAL_TLS_")


def guess(running: Running) -> Iterator[Guess]:
    for name in _SERVERS:
        for key, field in (("replicaCount", "replicas"), ("resources", "resources")):
            shared = running.value(f"server.{key}")
            value = running.value(f"server.{name}.{key}")
            yield Guess({f"services.{name}.{field}": shared if value in (None, {}) else value})
    yield Guess({"disableWebUi": not running.value("web.enabled")})
    yield from running.copied(
        {
            "services.webUi.replicas": "web.replicaCount",
            "services.webUi.resources": "web.resources",
            "services.adminTools.enabled": "admintools.enabled",
            "services.adminTools.resources": "schema.resources",
            "logLevel": "server.config.logLevel",
            "metadata.labels": "additionalLabels",
            "metadata.annotations": "additionalAnnotations",
        }
    )
    yield from _settings(running)
    yield from _providers(running)
    yield from _scheduling(running)
    yield from _pods(running)
    yield from _images(running)


def _settings(running: Running) -> Iterator[Guess]:
    for name, entries in running.value("server.dynamicConfig", {}).items():
        bare = dig(entries, 0, "value")
        yield Guess(
            {f'dynamicConfig.values["{name}"]': bare if entries == [{"value": bare}] else entries}
        )
    for field, part, own in (("env", "server", ()), ("services.webUi.env", "web", _UI_OWN)):
        listed = [
            one
            for one in running.value(f"{part}.additionalEnv", [])
            if isinstance(one, dict) and not str(one.get("name")).startswith(own)
        ]
        # From the first with a credential in clear, a patch adds them, so that their order stays.
        plain = takewhile(lambda one: not credentials.holds_one(one), listed)
        yield Guess({field: list(map(variables.as_field, plain))})
    if (monitor := running.value("server.metrics.serviceMonitor", {})).get("enabled"):
        fields = {"interval": monitor.get("interval"), "labels": monitor.get("additionalLabels")}
        yield Guess({"monitors": {"enabled": True, **fields}})


def _providers(running: Running) -> Iterator[Guess]:
    """The setting that closes CVE-2026-89139 is added, where any other would be patched away."""
    settings = running.value("server.dynamicConfig", {})
    if advisories.lists_providers(settings):
        return
    name = advisories.providers_key(settings)
    said = (
        f"gains {name}, which allows no compute provider and so closes CVE-2026-89139. "
        "The servers reread it as they run"
    )
    notice = note("spec.dynamicConfig", said, "If you use a provider, list it in its `values`")
    server = version_numbers(str(running.value("server.image.tag")))
    is_older = () < server < advisories.PROVIDERS_SINCE
    yield Guess({}, (f'server.dynamicConfig["{name}"]',), None if is_older else notice)


def _parts(running: Running, *more: str) -> list[Json]:
    """The values of each kind of pod that runs."""
    parts = [running.value(name, {}) for name in ("server", "web", "admintools", *more)]
    return [part for part in parts if part.get("enabled", True)]


def _scheduling(running: Running) -> Iterator[Guess]:
    # The schema Job goes where the admin pod would.
    parts = [*_parts(running), running.value("admintools")]
    shared = {key: common_to(parts, key) for key in ("nodeSelector", "tolerations")}
    yield from importing.placement("placement", shared)
    spread = running.value("server.history.topologySpreadConstraints[0]")
    mode = "required" if dig(spread, "whenUnsatisfiable") == "DoNotSchedule" else "preferred"
    chosen = {"mode": mode, "topologyKey": dig(spread, "topologyKey")}
    yield Guess({"spread": chosen if spread else {"mode": "none"}})
    budgets = (
        running.value(f"server.{name}.podDisruptionBudget.maxUnavailable") for name in _SERVERS
    )
    most = next(filter(None, budgets), None)
    is_typed = isinstance(most, int)
    yield Guess({"disruptionBudgets": {"maxUnavailable": most} if is_typed else {"enabled": False}})


def _pods(running: Running) -> Iterator[Guess]:
    parts = _parts(running, "schema")
    yield Guess({"pods.labels": common_to(parts, "podLabels")})
    yield Guess({"pods.annotations": common_to(parts, "podAnnotations")})
    servers = [running.value(f"server.{name}.containerSecurityContext") for name in _SERVERS]
    others = (
        importing.is_restricted(part.get("securityContext"), part.get("containerSecurityContext"))
        for part in parts[1:]
    )
    if importing.is_restricted(running.value("server.securityContext"), *servers) and all(others):
        yield Guess({"pods.security": "restricted"})
    account = running.value("serviceAccount", {})
    name, priority = pod_values.account_and_priority(str(account.get("name") or ""))
    fields: Json = {"name": "" if name == "default" else name}
    if account.get("create"):
        fields = {"name": name or running.full_name(), "create": True}
        fields["annotations"] = account.get("extraAnnotations")
    both = {
        "pods.serviceAccount": compact(fields),
        "pods.priorityClassName": priority,
    }
    yield Guess(both, ("serviceAccount",))


def _images(running: Running) -> Iterator[Guess]:
    yield importing.pull_secrets(running.value("imagePullSecrets"))
    registry = importing.registry_of(
        running.value("server.image.repository", ""), "temporalio/server"
    )
    yield Guess({"imageRegistry": registry})
    # The shims serve only older images, which a tag of the owner's might name.
    if not any(
        dig(running.releases[0].given, part, "image", "tag") for part in ("server", "admintools")
    ):
        yield Guess({}, ("shims",))
