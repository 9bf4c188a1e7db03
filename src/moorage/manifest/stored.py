"""Manifests as they are stored. One of an earlier release keeps the meaning that it had then."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from moorage.base import credentials
from moorage.base.objects import Json, compact, dig, merge
from moorage.base.trees import Place, rewritten, without
from moorage.manifest.secret_value import REDACTED


def portable(
    manifest: Json,
    mask: str = credentials.HIDDEN,
    for_file: Callable[[str], Json] = lambda path: {"value": REDACTED},
) -> Json:
    """A redacted manifest without credentials, and without the context and paths of one machine."""

    def without_file(node: Any, place: Place) -> Any:
        is_file = isinstance(dig(node, "file"), str) and len(node) == 1
        return for_file(node["file"]) if is_file else node

    plain = rewritten(without(manifest, ("metadata", "context")), without_file)
    safe: Json = credentials.shown(plain, "", mask)
    return safe


def with_defaults_of_format_2(manifest: Json) -> Json:
    """Writes out each default that has changed since records were of format 2."""
    defaults = _BY_KIND.get(manifest.get("kind", ""))
    earlier = defaults(manifest.get("spec") or {}) if defaults else {}
    return merge(manifest, {"spec": earlier}) if earlier else manifest


def _temporal(spec: Json) -> Json:
    def without_tls(store: Json | None) -> Json | None:
        is_silent = store and dig(store, "tls", "enabled") is None and not dig(store, "tls", "ca")
        return {"tls": {"enabled": False}} if is_silent else None

    backend = dig(spec, "database", "backend") or "cassandra"
    is_embedded = backend == "cassandra" and not dig(spec, "database", "externalDatabase")
    has_search = backend == "cassandra" or spec.get("enableEmbeddedElasticsearch")
    no_login = {"login": False}
    database = {
        "backend": backend,
        "embedded": no_login if is_embedded else None,
        "externalDatabase": without_tls(dig(spec, "database", "externalDatabase")),
    }
    open_ports = "allowFrom" if spec.get("networkPolicy") is None else "metricsFrom"
    earlier = {
        "database": compact(database),
        "externalElasticsearch": without_tls(spec.get("externalElasticsearch")),
        "embeddedElasticsearch": no_login
        if has_search and not spec.get("externalElasticsearch")
        else None,
        "networkPolicy": {open_ports: "anyone"},
    }
    return compact(earlier)


def _ceph(spec: Json) -> Json:
    cluster = spec.get("cluster")
    is_silent = dig(cluster, "storage", "deviceSets") and not dig(cluster, "mon", "volume")
    return {"cluster": {"mon": {"volume": {"enabled": False}}}} if is_silent else {}


def _clickhouse(spec: Json) -> Json:
    """With the choices that needed no consent then, since nobody can add one to a record."""
    earlier: Json = {}
    external = dig(spec, "coordination", "externalConfig")
    if external and not external.get("root"):
        earlier["coordination"] = {"externalConfig": {"root": "/"}}
    if dig(spec, "cluster", "isEnabled"):
        earlier["cluster"] = {"interserverCredentials": "none"}
    if (policy := spec.get("networkPolicy")) is not None:
        earlier["networkPolicy"] = {"allowFrom": policy.get("allowFrom") or []}
    if dig(spec, "ingress", "enabled"):
        earlier["ingress"] = {"allowAnonymous": True}
    if spec.get("backup"):
        earlier["backup"] = {"allowDecrypted": True}
    if "users" in str((spec.get("files"), spec.get("patches"))):
        earlier["allowNoPassword"] = True
    if spec.get("defaultUser"):
        earlier["defaultUser"] = _clickhouse_login(spec["defaultUser"])
    if spec.get("users"):
        earlier["users"] = list(map(_clickhouse_login, spec["users"]))
    return earlier


def _clickhouse_login(login: Json) -> Json:
    grants = {"grants": None} if login.get("grants") == [] else {}  # it meant all rights
    consent = {"allowNoPassword": True} if login.get("passwordType") == "none" else {}
    return login | grants | consent


_BY_KIND = {
    "KubernetesTemporal": _temporal,
    "KubernetesClickHouse": _clickhouse,
    "KubernetesRookCephCluster": _ceph,
}
