"""What still uses a Ceph cluster, and why it cannot simply be removed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.blueprint import Finding, Hazard, Scene
from moorage.components.ceph import crds, rook
from moorage.components.common import listing
from moorage.diagnostics import error
from moorage.objects import Json, Ref, dig


def _volumes(scene: Scene, namespace: str) -> Iterator[tuple[Ref, Json]]:
    """Each volume of the cluster with its attributes, under its claim's name if it has one."""
    for volume in rook.staying_volumes(scene):
        attributes = dig(volume, "spec", "csi", "volumeAttributes", default={})
        if attributes.get("clusterID") == namespace:
            claim, ref = dig(volume, "spec", "claimRef"), Ref.of(volume)
            if claim and dig(volume, "status", "phase") != "Released":
                ref = replace(ref, name=claim["name"], namespace=claim.get("namespace", ""))
            yield ref, attributes


def _buckets(scene: Scene, namespace: str, store: str = "") -> list[Ref]:
    classes = {
        Ref.of(obj).name
        for obj in scene.cluster.find(crds.STORAGE_CLASSES)
        if dig(obj, "parameters", "objectStoreNamespace") == namespace
        and store in ("", dig(obj, "parameters", "objectStoreName"))
    }
    claims = scene.staying(crds.BUCKET_CLAIM.query()) if classes else []
    return [Ref.of(obj) for obj in claims if dig(obj, "spec", "storageClassName") in classes]


def _snapshots(scene: Scene, namespace: str) -> list[Ref]:
    # Ceph CSI puts the cluster's ID into every handle, after its length in hex.
    mark = f"-{len(namespace):04x}-{namespace}-"
    return [
        Ref.of(obj)
        for obj in scene.cluster.find(crds.SNAPSHOT_CONTENTS)
        if rook.is_ceph_driver(dig(obj, "spec", "driver", default=""))
        and any(mark in str(handle) for handle in dig(obj, "spec", "source", default={}).values())
    ]


def users_of(scene: Scene, holder: Ref) -> list[Ref]:
    """The volumes or buckets in one pool, filesystem or store."""
    if holder.kind == crds.OBJECT_STORE.kind:
        return _buckets(scene, holder.namespace, holder.name)
    key = {crds.BLOCK_POOL.kind: "pool", crds.FILESYSTEM.kind: "fsName"}.get(holder.kind)
    volumes = _volumes(scene, holder.namespace) if key else ()
    return [ref for ref, attributes in volumes if attributes.get(key or "") == holder.name]


def destruction(namespace: str, scene: Scene) -> Iterator[Finding]:
    if not scene.destroying:
        return
    if not scene.delete_data:
        yield Hazard(
            "destroy-ceph",
            "a Ceph cluster cannot be removed with its data kept: the keys and maps that open "
            "its disks go with it",
            "Pass --delete-data to remove it and wipe its disks",
            overridable=False,
        )
    is_held = any(dig(obj, "metadata", "finalizers") for obj in scene.live)
    if is_held and not scene.sandbox and not scene.cluster.find(rook.OPERATORS):
        message = "no Rook operator runs, so the deletion would hang, and could not be cancelled"
        yield error("", message, "Apply the operator's manifest first")
    for what, users in (
        ("volumes", [ref for ref, _ in _volumes(scene, namespace)]),
        ("snapshots", _snapshots(scene, namespace)),
        ("buckets", _buckets(scene, namespace)),
    ):
        if users:
            yield Hazard(
                "storage-in-use",
                f"the cluster still holds {what}, whose users would hang: {listing(users)}",
                "Delete them first, after the workloads that use them",
                overridable=False,
            )
