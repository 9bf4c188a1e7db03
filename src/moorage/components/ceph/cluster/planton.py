"""Planton's spellings and defaults."""

from __future__ import annotations

from moorage.base.notices import Notice
from moorage.components.ceph.cluster.spec.pools import NOT_FOR_BUCKETS
from moorage.components.ceph.rook import USUAL_NAMESPACE
from moorage.components.ceph.versions import PLANTON_VERSION
from moorage.manifest.planton import API_VERSIONS, drop_unset, unwrap
from moorage.manifest.tree import Block

PLANTON_CEPH_TAG = "v19.2.3"


def _items(block: Block, key: str) -> list[Block]:
    listed = block.get(key)
    return [item for item in listed if isinstance(item, Block)] if isinstance(listed, list) else []


def from_planton(document: Block) -> list[Notice]:
    spec = document.child("spec")
    storage = spec.child("cluster", "storage")
    unwrap(spec, "operatorNamespace")
    for selection in (storage, *_items(storage, "nodes")):
        drop_unset(selection, "deviceFilter")
    for pool in _items(spec, "blockPools"):  # one of Planton's presets has Rook's own spelling
        replicated = pool.child("replicated")
        if set(replicated) == {"size"} and "replicatedSize" not in pool:
            pool.put("replicatedSize", pool.pop("replicated")["size"], replicated.origin_of("size"))
    for store in _items(spec, "objectStores"):
        for key in NOT_FOR_BUCKETS:
            if store.child("storageClass").get(key) is False:
                del store["storageClass"][key]
    if storage.get("deviceSets") and not spec.child("cluster", "mon").get("volume"):
        spec.fill("cluster.mon.volume.enabled", False)
    spec.fill("helmChartVersion", PLANTON_VERSION)
    spec.fill("cephImage.tag", PLANTON_CEPH_TAG)
    spec.fill("operatorNamespace", USUAL_NAMESPACE)
    # Planton's newest apiVersion no longer has this default.
    if document.get("apiVersion") in API_VERSIONS[:-1]:
        spec.fill("createNamespace", True)
    return []
