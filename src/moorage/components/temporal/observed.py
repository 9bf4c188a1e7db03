"""Reads an installation from the chart's objects, whoever installed them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from moorage.base.objects import Json, Ref, dig, labels_of
from moorage.base.units import image_tag, version_numbers
from moorage.components.temporal.layout import COMPONENT, INSTANCE

CONFIG_KEY = "config_template.yaml"
_REDIRECTING = ("host", "hostaddr", "port", "dbname", "database", "service")
_TextLoader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True)
class ConfiguredStore:
    kind: str
    name: str
    host: str
    """The first host. Every spelling of one Service gives `service.namespace`."""
    port: str
    has_tls: bool = False
    replication_factor: int = 0
    redirections: tuple[tuple[str, str], ...] = ()
    """The attributes of its connection that lead to another schema, database or server."""

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def place(self) -> tuple[str, str, str]:
        return self.kind, self.address, self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.address}/{self.name}"


@dataclass(frozen=True)
class ServerConfig:
    namespace: str
    release: str
    shards: str
    default: ConfiguredStore
    visibility: ConfiguredStore | None
    archived: tuple[str, ...] = ()
    """Of `history` and `visibility`."""


def config_maps(objects: Iterable[Json]) -> list[Json]:
    return [obj for obj in objects if obj["kind"] == "ConfigMap" and dig(obj, "data", CONFIG_KEY)]


def read_config(config_map: Json) -> ServerConfig | None:
    """None if it cannot be understood."""
    release = labels_of(config_map).get(INSTANCE, "")
    return _read(config_map["data"][CONFIG_KEY], Ref.of(config_map).namespace, release)


@lru_cache(maxsize=4096)  # most rules read the same few configs
def _read(template: str, namespace: str, release: str) -> ServerConfig | None:
    text = re.sub(r"\{\{.*?\}\}", "masked", template)
    try:
        config = yaml.load(text, _TextLoader)
    except yaml.YAMLError:
        return None
    persistence = dig(config, "persistence")
    default, visibility = (
        _store(dig(persistence, "datastores", dig(persistence, key)), namespace)
        for key in ("defaultStore", "visibilityStore")
    )
    if default is None:
        return None
    shards = dig(persistence, "numHistoryShards")
    kinds = ("history", "visibility")
    archived = tuple(kind for kind in kinds if dig(config, "archival", kind, "state") == "enabled")
    return ServerConfig(namespace, release, str(shards), default, visibility, archived)


def config_of(objects: Iterable[Json]) -> ServerConfig | None:
    return next((read_config(obj) for obj in config_maps(objects)), None)


def _store(datastore: Any, namespace: str) -> ConfiguredStore | None:
    if block := dig(datastore, "sql"):
        plugin = str(dig(block, "pluginName"))
        kind = "postgresql" if plugin.startswith("postgres") else plugin.rstrip("0123456789")
        name, address = dig(block, "databaseName"), dig(block, "connectAddr")
    elif block := dig(datastore, "cassandra"):
        kind, name = "cassandra", dig(block, "keyspace")
        address = f"{str(dig(block, 'hosts')).partition(',')[0]}:{dig(block, 'port') or 9042}"
    elif block := dig(datastore, "elasticsearch"):
        kind, name = "elasticsearch", dig(block, "indices", "visibility")
        address = dig(block, "url", "host") or dig(block, "urls", 0, "host")
    else:
        return None
    host, _, port = str(address).partition(",")[0].partition(":")
    has_tls = dig(block, "tls", "enabled") == "true" or dig(block, "url", "scheme") == "https"
    copies = str(dig(block, "replicationFactor"))
    return ConfiguredStore(
        kind,
        str(name),
        _host(host, namespace),
        port,
        has_tls,
        int(copies) if copies.isdecimal() else 0,
        _redirections(dig(block, "connectAttributes")),
    )


def _redirections(attributes: Any) -> tuple[tuple[str, str], ...]:
    if not isinstance(attributes, dict):
        return ()
    found = {key: str(attributes[key]) for key in _REDIRECTING if key in attributes}
    in_options = re.findall(r"search[-_]path=(\S+)", str(attributes.get("options")))
    schema = str(attributes.get("search_path") or dig(in_options, -1, default="public"))
    return tuple((found if schema == "public" else found | {"schema": schema}).items())


def _host(host: str, namespace: str) -> str:
    short = re.sub(r"\.svc(\.cluster\.local)?$", "", host.lower().rstrip("."))
    # A loopback address is a proxy beside the pods, so like a bare name it holds only here.
    return short if "." in short and not short.startswith("127.") else f"{short}.{namespace}"


def history_deployment(objects: Iterable[Json]) -> Json | None:
    deployments = (obj for obj in objects if obj["kind"] == "Deployment")
    return next((obj for obj in deployments if labels_of(obj).get(COMPONENT) == "history"), None)


def tag_of(pod_spec: Json) -> str:
    """Of the chart's own container, which a mesh may have put behind its proxy."""
    containers = pod_spec["containers"]
    own = next(
        (container for container in containers if container["name"].startswith("temporal-")),
        containers[0],
    )
    return image_tag(own["image"])


def minor_of(pod_spec: Json) -> tuple[int, ...]:
    """Empty if the tag does not say."""
    numbers = version_numbers(tag_of(pod_spec))[:2]
    return numbers if len(numbers) == 2 else ()


def pod_spec_of(workload: Json) -> Json:
    spec: Json = workload["spec"]["template"]["spec"]
    return spec
