"""A manifest that an earlier release stored keeps the meaning that it had then."""

from __future__ import annotations

from moorage.objects import Json, dig, merge


def with_defaults_of_format_2(manifest: Json) -> Json:
    """Writes out each default that has changed since records were of format 2."""
    kind, spec = manifest.get("kind"), manifest.get("spec") or {}
    earlier: Json = {}
    if kind == "KubernetesTemporal" and not dig(spec, "database", "backend"):
        earlier = {"database": {"backend": "cassandra"}}
    external = dig(spec, "coordination", "externalConfig")
    if kind == "KubernetesClickHouse" and external and not external.get("root"):
        earlier = {"coordination": {"externalConfig": {"root": "/"}}}
    cluster = spec.get("cluster") if kind == "KubernetesRookCephCluster" else None
    if dig(cluster, "storage", "deviceSets") and not dig(cluster, "mon", "volume"):
        earlier = {"cluster": {"mon": {"volume": {"enabled": False}}}}
    return merge(manifest, {"spec": earlier}) if earlier else manifest
