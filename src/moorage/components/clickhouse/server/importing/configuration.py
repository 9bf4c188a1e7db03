"""Guesses for settings, profiles, quotas and files, and for the fields that stand for some."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape
from itertools import takewhile
from typing import Any

from moorage.base import credentials
from moorage.base.notices import note
from moorage.base.objects import Json, compact, dig, labels_of, map_leaves, named
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.build import interserver, monitors, storage, tls
from moorage.components.clickhouse.server.checks.settings import is_credential
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.observed.hosts import main_container
from moorage.components.clickhouse.server.settings import system_logs
from moorage.components.clickhouse.server.settings.spelling import escaped
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.shared.importing import Guess, Running, variable_for
from moorage.manifest.tree import format_path

_ELEMENT = re.compile(r"<([\w.-]+)([^<>]*)(?<!/)>([^<]*[^<\s][^<]*)</\1>")


def at(*steps: str) -> str:
    """The place of something in the installation's configuration."""
    return f"{INSTALLATION.kind}:{format_path(('spec', 'configuration', *steps))}"


def plain(value: Any) -> Any:
    """As a manifest has it. None for markup, which only a patch passes on as it is."""
    if isinstance(value, dict):
        return None
    text = map_leaves(value, unescape)
    return text if escaped({"": text})[""] == value else None


def secret_ref(value: Any) -> Json | None:
    reference = dig(value, "valueFrom", "secretKeyRef")
    return {"secretRef": reference} if reference else None


def guesses(running: Running, servers: Observed) -> Iterator[Guess]:
    settings, files = servers.section("settings"), servers.section("files")
    yield Guess({"logging.level": settings.pop("logger/level", None)})
    yield _retention(servers, settings)
    yield from _tls(servers, settings, files)
    yield from _interserver(servers, files)
    yield from _monitors(running, settings)
    yield from _storage(settings)
    for key, value in settings.items():
        yield from _setting(running, key, value)
    if identity := servers.section("zookeeper").get("identity"):
        yield from _setting(running, "zookeeper/identity", identity, at("zookeeper", "identity"))
    for section in ("profiles", "quotas"):
        entries = servers.section(section)
        for key, value in entries.items():
            name, _, setting = key.partition("/")
            if plain(value) is not None and not is_credential(setting, value):
                yield Guess({format_path((section, name, setting)): plain(value)})
    yield from _operators_profile(running, servers)
    yield from _files(running, servers, files)


def users_files(servers: Observed) -> str:
    """The ConfigMap in which the operator has put its files for them."""
    return f"chi-{servers.ref.name}-common-usersd"


def _operators_profile(running: Running, servers: Observed) -> Iterator[Guess]:
    """What the operator sets is written out, so that the results stay under any operator."""
    made = [obj.get("data") or {} for obj in running.objects if obj["kind"] == "ConfigMap"]
    files = dict(made[0]) if made else servers.section("files")
    files.pop("chop-generated-profiles.xml", None)
    departures = default_profile.departures(files) if made else default_profile.CHARTS
    for name, stock in default_profile.STOCK.items():
        field, place = f"profiles.default.{name}", at("profiles", f"default/{name}")
        if f"default/{name}" in servers.section("profiles"):
            continue
        if any(name in str(text) for key, text in files.items() if key != default_profile.FILE):
            continue  # someone's own file decides, and nothing of ours may override it
        if name in departures:
            cause = "is what the operator has set, and can change what queries return"
            notice = note(f"spec.{field}", cause, f"Remove it for ClickHouse's own value, {stock}")
            yield Guess({field: departures[name]}, (place,), notice)
        else:
            yield Guess({}, (place,))


def _take(settings: Json, made: Json) -> bool:
    """Takes out the settings that a field would make, if all are there."""
    if is_there := all(settings.get(key) == value for key, value in escaped(made).items()):
        for key in made:
            del settings[key]
    return is_there


def _retention(servers: Observed, settings: Json) -> Guess:
    days = re.search(r"INTERVAL ([1-9]\d{0,2}) DAY DELETE$", str(settings.get("crash_log/ttl")))
    if days and re.fullmatch(r"[\w.-]+", servers.version):
        spec = {"version": servers.version, "logging": {"retentionDays": days[1]}}
        if _take(settings, system_logs.retention(ClickHouseSpec.model_validate(spec))):
            return Guess({"logging.retentionDays": int(days[1])})
    return Guess({"logging.retentionDays": 0})


def _tls(servers: Observed, settings: Json, files: Json) -> Iterator[Guess]:
    volume = named(dig(servers.pod_template, "spec", "volumes"), str(tls.MOUNT["name"]))
    if volume and tls.FILE in files and _take(settings, tls.SETTINGS):
        del files[tls.FILE]
        is_open = dig(servers.clusters, 0, "insecure") != "no"
        name = dig(volume, "secret", "secretName")
        yield Guess({"tls": {"secretName": name, "keepPlainPorts": is_open}})


def _interserver(servers: Observed, files: Json) -> Iterator[Guess]:
    if (step := interserver.step_of(servers)) != "none":
        del files[interserver.FILE]
    if step != "none" or len(servers.hosts) > 1:
        yield Guess({"cluster.interserverCredentials": step}, stays=True)


def _monitors(running: Running, settings: Json) -> Iterator[Guess]:
    for monitor in (obj for obj in running.objects if obj["kind"] == "PodMonitor"):
        if _take(settings, monitors.SETTINGS):
            interval = dig(monitor, "spec", "podMetricsEndpoints", 0, "interval")
            labels = dict(labels_of(monitor).items() - labels_of(running.objects[0]).items())
            yield Guess({"monitors": {"enabled": True, "interval": interval, "labels": labels}})


def _storage(settings: Json) -> Iterator[Guess]:
    """The settings stay, as guesses of their own, unless the field makes exactly these."""

    def names(section: str) -> list[str]:
        return sorted({key.split("/")[2] for key in settings if key.startswith(f"{section}/")})

    rest, disks, policies = dict(settings), [], []
    for name in names(storage.DISKS):
        prefix = f"{storage.DISKS}/{name}/"
        keys = {field: secret_ref(rest.get(prefix + key)) for key, field in storage.KEYS.items()}
        fields = {key: plain(rest.get(prefix + key, "")) for key in ("endpoint", "region")}
        disk = compact({"name": name, **fields, **keys})
        if (made := storage.settings_for({"s3Disks": [disk]})) and _take(rest, made):
            disks.append(disk)
            for key in storage.KEYS if "accessKeyId" in disk else ():
                del rest[prefix + key]
    for name in names(storage.POLICIES):
        prefix = f"{storage.POLICIES}/{name}/"
        tiers = [rest.get(f"{prefix}volumes/tier{tier}/disk") for tier in range(1, 10)]
        factor = rest.get(f"{prefix}move_factor")
        policy = compact({"name": name, "disks": list(filter(None, tiers)), "moveFactor": factor})
        is_known = set(map(str, policy.get("disks", ()))) <= {
            "default",
            *(one["name"] for one in disks),
        }
        if (
            is_known
            and (made := storage.settings_for({"policies": [policy]}))
            and _take(rest, made)
        ):
            policies.append(policy)
    for key in settings.keys() - rest.keys():
        del settings[key]
    yield Guess({"storage": {"s3Disks": disks, "policies": policies}})


def _setting(running: Running, key: str, value: Any, *moved_from: str) -> Iterator[Guess]:
    field = format_path(("secretSettings", key))
    if reference := secret_ref(value):
        yield Guess({field: reference})
    elif isinstance(value, str) and is_credential(key, value):
        yield running.credential(field, *moved_from, at("settings", key))
    elif plain(value) is not None and not is_credential(key, value):
        yield Guess({format_path(("settings", key)): plain(value)})


def _files(running: Running, servers: Observed, files: Json) -> Iterator[Guess]:
    """A credential in XML gives way to a variable, if every server is of our pod template."""
    template = servers.hosts[0].pod_template
    container = main_container(template, INSTALLATION)
    has_variables = container and all(one == template for one in servers.replica_templates)
    env = [one for one in container.get("env") or () if one["name"] != interserver.VARIABLE]
    for variable in takewhile(secret_ref, env):  # ours come first, and the order must stay
        if set(variable["valueFrom"]["secretKeyRef"]) == {"name", "key"}:
            yield Guess({format_path(("secretVariables", variable["name"])): secret_ref(variable)})
    for name, text in files.items():
        if not isinstance(text, str):
            continue
        safe, variables = _without_credentials(running, name, text)
        if credentials.shown(safe, "") != safe or (variables and not has_variables):
            continue
        fields: Json = {format_path(("files", name)): safe}
        if not variables:
            yield Guess(fields, (at("files", name),))
            continue
        fields |= {f"secretVariables.{one}": {"env": one} for one in variables}
        steps = ("spec", "templates", "podTemplates", dig(template, "name"), "spec", "containers")
        places = (format_path((*steps, container["name"], "env", one)) for one in variables)
        message = "holds credentials in clear, and now reads them from variables"
        wanted = ", ".join(f"{one} to its {element}" for one, element in variables.items())
        yield Guess(
            fields,
            (at("files", name), *(f"{INSTALLATION.kind}:{place}" for place in places)),
            note(format_path(("spec", "files", name)), message, f"Before you apply, set {wanted}"),
        )


def _without_credentials(running: Running, name: str, text: str) -> tuple[str, dict[str, str]]:
    """Also returns each new variable, with where its value stood."""
    variables: dict[str, str] = {}
    has_keys = "<storage_configuration" in text or "<encryption_codecs" in text

    def refer(match: re.Match[str]) -> str:
        tag, attributes, value = match.groups()
        is_key = tag in ("identity", "key_hex") or (tag == "key" and has_keys)
        is_masked = credentials.shown(match[0], "") != match[0]
        is_comment = text.rfind("<!--", 0, match.start()) > text.rfind("-->", 0, match.start())
        if not (is_key or is_masked or is_credential(tag, value)) or "from_" in attributes:
            return match[0]
        if is_comment:
            return f"<{tag}/>"
        stem = variable_for(running.name, f"{name.removesuffix('.xml')} {tag}")
        count = sum(one.startswith(stem) for one in variables)
        variable = f"{stem}_{count + 1}" if count else stem
        line = text.count("\n", 0, match.start()) + 1
        variables[variable] = f"<{tag}> in line {line}"
        return f'<{tag}{attributes} from_env="{variable}"/>'

    return _ELEMENT.sub(refer, text), variables
