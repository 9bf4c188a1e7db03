"""Why a Ceph cluster cannot simply be removed."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import error
from moorage.base.objects import dig
from moorage.blueprint import Finding, Scene
from moorage.components.ceph import rook
from moorage.components.ceph.cluster.hazards import catalogue, contents
from moorage.components.shared.common import listing


def destruction(namespace: str, scene: Scene) -> Iterator[Finding]:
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
        ("volumes", [ref for ref, _ in contents.volumes(scene, namespace)]),
        ("snapshots", [ref for ref, _ in contents.snapshots(scene, namespace)]),
        ("buckets", contents.buckets(scene, namespace)),
    ):
        if refs:
            yield catalogue.STORAGE_IN_USE.hazard(
                f"the cluster still holds {what}, whose users would hang: {listing(refs)}",
                "Delete them first, after the workloads that use them",
            )
