"""The volumes, snapshots and buckets that live in a Ceph cluster, or in one of its pools."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import error
from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Finding, Scene
from moorage.components.ceph import crds, rook
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.shared.common import listing

# Ceph CSI's handle: its version, the length of the cluster ID, that ID, the pool's ID and a UUID.
_HANDLE = re.compile(r"[0-9a-f]{4}-[0-9a-f]{4}-(?P<cluster>.+)-(?P<pool>[0-9a-f]{16})-.{36}")


def _cluster_ids(scene: Scene, namespace: str) -> set[str]:
    """Rook gives each subvolume group and RADOS namespace an ID that a class may name too."""
    parts = (
        obj
        for crd in (crds.SUBVOLUME_GROUP, crds.RADOS_NAMESPACE)
        for obj in scene.cluster.find(crd.query(namespace))
    )
    return {namespace, *filter(None, (dig(obj, "status", "info", "clusterID") for obj in parts))}


def volumes(scene: Scene, namespace: str) -> Iterator[tuple[Ref, Json]]:
    """Each with its attributes, under its claim's name if it has one."""
    ids = _cluster_ids(scene, namespace)
    for volume in rook.staying_volumes(scene):
        attributes = dig(volume, "spec", "csi", "volumeAttributes", default={})
        if attributes.get("clusterID") in ids:
            claim, ref = dig(volume, "spec", "claimRef"), Ref.of(volume)
            if claim and dig(volume, "status", "phase") != "Released":
                ref = replace(ref, name=claim["name"], namespace=claim.get("namespace", ""))
            yield ref, attributes


def snapshots(scene: Scene, namespace: str) -> Iterator[tuple[Ref, int | None]]:
    """Each with its block pool's ID. A filesystem's handles hold an ID that Rook does not show."""
    ids = _cluster_ids(scene, namespace)
    for obj in scene.cluster.find(crds.SNAPSHOT_CONTENTS):
        driver, source = dig(obj, "spec", "driver", default=""), dig(obj, "spec", "source")
        # An imported snapshot has its own handle. Any other has the handle of its volume.
        handle = _HANDLE.fullmatch(
            dig(source, "snapshotHandle") or dig(source, "volumeHandle") or ""
        )
        if rook.is_ceph_driver(driver) and handle and handle["cluster"] in ids:
            is_block = driver.endswith("rbd.csi.ceph.com")
            yield Ref.of(obj), int(handle["pool"], 16) if is_block else None


def buckets(scene: Scene, namespace: str, store: str = "") -> list[Ref]:
    classes = {
        Ref.of(obj).name
        for obj in scene.cluster.find(crds.STORAGE_CLASSES)
        if dig(obj, "parameters", "objectStoreNamespace") == namespace
        and store in ("", dig(obj, "parameters", "objectStoreName"))
    }
    claims = scene.staying(crds.BUCKET_CLAIM.query()) if classes else []
    return [Ref.of(obj) for obj in claims if dig(obj, "spec", "storageClassName") in classes]


def of_pool(scene: Scene, holder: Json) -> list[Ref]:
    """What one block pool, filesystem or store holds."""
    ref = Ref.of(holder)
    if ref.kind == crds.OBJECT_STORE.kind:
        return buckets(scene, ref.namespace, ref.name)
    keys = {crds.BLOCK_POOL.kind: ("pool", "dataPool"), crds.FILESYSTEM.kind: ("fsName",)}
    found = [
        user
        for user, attributes in volumes(scene, ref.namespace)
        if ref.name in map(attributes.get, keys.get(ref.kind, ()))
    ]
    if pool_id := dig(holder, "status", "poolID"):
        found += [user for user, pool in snapshots(scene, ref.namespace) if pool == pool_id]
    return found


def destruction(namespace: str, scene: Scene) -> Iterator[Finding]:
    """Why the cluster cannot simply be removed."""
    if not scene.destroying:
        return
    if not scene.delete_data:
        yield catalogue.DESTROY_CEPH.hazard(
            "a Ceph cluster cannot be removed with its data kept: the keys and maps that open "
            "its disks go with it",
            "Pass --delete-data to remove it and wipe its disks",
        )
    is_held = any(dig(obj, "metadata", "finalizers") for obj in scene.live)
    if is_held and not scene.sandbox and not scene.cluster.find(rook.OPERATORS):
        message = "no Rook operator runs, so the deletion would hang, and could not be cancelled"
        yield error("", message, "Apply the operator's manifest first")
    for what, refs in (
        ("volumes", [ref for ref, _ in volumes(scene, namespace)]),
        ("snapshots", [ref for ref, _ in snapshots(scene, namespace)]),
        ("buckets", buckets(scene, namespace)),
    ):
        if refs:
            yield catalogue.STORAGE_IN_USE.hazard(
                f"the cluster still holds {what}, whose users would hang: {listing(refs)}",
                "Delete them first, after the workloads that use them",
            )
