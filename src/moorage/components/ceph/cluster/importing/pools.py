"""Guesses the pools, filesystems, stores and classes, the chart's own samples among them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.base.notices import note
from moorage.base.objects import Json, compact, dig
from moorage.components.ceph.cluster.build.pools import CHARTS_PARAMETERS, FS_TYPE
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, Running
from moorage.manifest.tree import format_path

_PRESERVING = {"filesystems": "preserveFilesystemOnDelete", "objectStores": "preservePoolsOnDelete"}
_NAMESPACE = re.compile(r"\{\{-? *\$?\.Release\.Namespace *-?}}")


def guesses(running: Running) -> Iterator[Guess]:
    for field, key, typed in (
        ("blockPools", "cephBlockPools", _block_pool),
        ("filesystems", "cephFileSystems", _filesystem),
        ("objectStores", "cephObjectStores", _object_store),
    ):
        items = running.value(key, [])
        listed = [
            compact({"name": item.get("name"), **typed(dig(item, "spec", default={}))})
            | _class(field, dig(item, "storageClass", default={}), running.namespace)
            for item in items
        ]
        # A class may gain moorage's labels: they change nothing that it does.
        unlabelled = (
            format_path((key, str(item.get("name")), "storageClass", "labels"))
            for item in items
            if not dig(item, "storageClass", "labels")
        )
        erasing = [
            format_path((key, str(item.get("name")), "spec", _PRESERVING[field]))
            for item in items
            if field in _PRESERVING and not dig(item, "spec", _PRESERVING[field])
        ]
        said = f"deleting them would erase their data, so the manifest sets {', '.join(erasing)}"
        notice = note(f"spec.{field}", said) if erasing else None
        yield Guess({field: listed}, (*unlabelled, *erasing), notice)
    for field, key in (
        ("block", "cephBlockPoolsVolumeSnapshotClass"),
        ("filesystem", "cephFileSystemVolumeSnapshotClass"),
    ):
        if (found := running.value(key, {})).get("enabled"):
            fields = {name: found.get(name) for name in ("name", "isDefault", "deletionPolicy")}
            may_differ_at = () if found.get("labels") else (f"{key}.labels",)
            yield Guess({f"snapshotClasses.{field}": fields}, may_differ_at)


def _spread(pool: Json | None) -> Json:
    return {key: dig(pool, key) for key in ("failureDomain", "deviceClass", "enableCrushUpdates")}


def _copies(pool: Json | None) -> object:
    return dig(pool, "replicated", "size")


def _block_pool(spec: Json) -> Json:
    return _spread(spec) | {"replicatedSize": _copies(spec)}


def _filesystem(spec: Json) -> Json:
    data, servers = dig(spec, "dataPools", 0), spec.get("metadataServer")
    return {
        **_spread(data),
        "metadataPoolReplicatedSize": _copies(spec.get("metadataPool")),
        "dataPoolReplicatedSize": _copies(data),
        "activeMdsCount": dig(servers, "activeCount"),
        "activeStandby": bool(dig(servers, "activeStandby")),
        **importing.resources("mdsResources", dig(servers, "resources")).fields,
    }


def _object_store(spec: Json) -> Json:
    data, gateway = spec.get("dataPool"), spec.get("gateway")
    return {
        **_spread(data),
        "enableCrushUpdates": dig(spec, "metadataPool", "enableCrushUpdates"),
        "metadataPoolReplicatedSize": _copies(spec.get("metadataPool")),
        "dataPoolErasureDataChunks": dig(data, "erasureCoded", "dataChunks"),
        "dataPoolErasureCodingChunks": dig(data, "erasureCoded", "codingChunks"),
        "dataPoolReplicatedSize": _copies(data),
        "gatewayPort": dig(gateway, "port"),
        "gatewayInstances": dig(gateway, "instances"),
        **importing.resources("gatewayResources", dig(gateway, "resources")).fields,
    }


def _class(field: str, found: Json, namespace: str) -> Json:
    if not found.get("enabled"):
        return {}
    texts = (
        (key, _NAMESPACE.sub(namespace, value))
        for key, value in dig(found, "parameters", default={}).items()
        if isinstance(value, str) and key not in CHARTS_PARAMETERS
    )
    parameters = {key: value for key, value in texts if "{{" not in value}
    fields = {key: found.get(key) for key in ("name", "reclaimPolicy", "volumeBindingMode")}
    if field != "objectStores":
        fields |= {
            "isDefault": bool(found.get("isDefault")),
            # The chart reads a real false as its default, true.
            "allowVolumeExpansion": found.get("allowVolumeExpansion") != "false",
            "mountOptions": found.get("mountOptions"),
        }
    if field == "blockPools" and (fs_type := parameters.pop(FS_TYPE, None)) in ("ext4", "xfs"):
        fields["fsType"] = fs_type
    return {"storageClass": compact(fields | {"parameters": parameters})}
