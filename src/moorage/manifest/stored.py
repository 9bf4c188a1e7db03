"""A manifest that an earlier release stored keeps the meaning that it had then."""

from __future__ import annotations

from moorage.objects import Json, dig, merge


def with_defaults_of_format_2(manifest: Json) -> Json:
    """Writes out each default that has changed since records were of format 2."""
    kind, spec = manifest.get("kind"), manifest.get("spec") or {}
    earlier: Json = {}
    if kind == "KubernetesTemporal" and not dig(spec, "database", "backend"):
        earlier = {"database": {"backend": "cassandra"}}
    if kind == "KubernetesClickHouse":
        earlier = _clickhouse(spec)
    return merge(manifest, {"spec": earlier}) if earlier else manifest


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
    if spec.get("defaultUser"):
        earlier["defaultUser"] = _clickhouse_login(spec["defaultUser"])
    if spec.get("users"):
        earlier["users"] = list(map(_clickhouse_login, spec["users"]))
    return earlier


def _clickhouse_login(login: Json) -> Json:
    grants = {"grants": None} if login.get("grants") == [] else {}  # it meant all rights
    consent = {"allowNoPassword": True} if login.get("passwordType") == "none" else {}
    return login | grants | consent
