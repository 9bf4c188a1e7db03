"""Changes that endanger the mons, and with them the whole cluster."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import warning
from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Finding, Scene
from moorage.components.ceph import crds
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.ceph.cluster.observed import cluster_change, clusters, mount_mode
from moorage.components.shared.volume_hazards import claim_changes


def identity(scene: Scene) -> Iterator[Finding]:
    before, after = clusters(scene)
    if not before or not after:
        return
    old, new = Ref.of(before), Ref.of(after)
    if old != new:
        yield catalogue.RENAME_CLUSTER.hazard(
            f"the CephCluster {old.name} would be replaced by {new.name}, which starts empty",
            f"Set spec.helmValues.clusterName: {old.name}",
            subject=old,
        )
    old_path, new_path = (dig(obj, "spec", "dataDirHostPath") for obj in (before, after))
    if old_path != new_path:
        yield catalogue.CHANGE_DATA_DIR.hazard(
            f"the mon stores are in {old_path}, and mons that look in {new_path} would not know "
            "the cluster",
            f"Set spec.cluster.dataDirHostPath: {old_path}",
        )


def mons(scene: Scene) -> Iterator[Finding]:
    if not (change := cluster_change(scene)):
        return
    before, after = (dig(spec, "mon", "count", default=3) for spec in change)
    if after == 1 < before:
        loss = f"mons would go from {before} to 1, and losing that one's store loses the cluster"
        yield catalogue.SINGLE_MON.hazard(loss, "Keep at least 3")
    elif after < before:
        message = f"mons go from {before} to {after}, so fewer of them may fail"
        yield warning("spec.cluster.mon.count", message)
    old_claim, new_claim = (dig(spec, "mon", "volumeClaimTemplate", "spec") for spec in change)
    if old_claim and new_claim:
        yield from claim_changes("each mon's volume", old_claim, new_claim, (), scene.cluster)
    elif old_claim or new_claim:
        home = "a claim" if new_claim else "its node"
        message = f"Rook replaces each mon in turn, with one that keeps its store on {home}"
        yield warning("spec.cluster.mon.volume", message)


def _provider(spec: Json) -> str:
    legacy = "host" if dig(spec, "network", "hostNetwork") else "pod"
    return str(dig(spec, "network", "provider") or legacy)


def network(scene: Scene) -> Iterator[Finding]:
    if not (change := cluster_change(scene)):
        return
    before, after = map(_provider, change)
    if before != after:
        yield catalogue.CHANGE_NETWORK.hazard(
            f"moving from the {before} network to the {after} network replaces every mon, and "
            "mounted volumes can hang on the old addresses",
            "Do it while Ceph is healthy, and be ready to restart its clients",
        )
        return
    old, new = (dig(spec, "network", "addressRanges", default={}) for spec in change)
    for side in ("public", "cluster"):
        was, will_be = (set(ranges.get(side) or ()) for ranges in (old, new))
        if was != will_be and not (was and was < will_be):  # a further range moves no daemon
            yield catalogue.CHANGE_NETWORK.hazard(
                f"other {side} ranges can move daemons to addresses where their peers and "
                "clients do not reach them, and Rook does not support that change",
                "Keep the ranges, or allow it once both networks reach each other",
            )


def protocol(scene: Scene) -> Iterator[Finding]:
    if not (change := cluster_change(scene)):
        return
    before, after = (mount_mode(spec.get("network")) for spec in change)
    if after and not before:
        yield warning(
            "spec.cluster.network",
            "volumes that are mounted now use Ceph's older protocol, which this turns off",
            "Mount them again afterwards, by draining one node at a time. Nodes need Linux 5.11",
        )


def armed_cleanup(scene: Scene) -> Iterator[Finding]:
    if dig(scene.after(crds.CLUSTER.query()), "spec", "cleanupPolicy", "confirmation"):
        yield catalogue.ARM_CLEANUP.hazard(
            "with cleanupPolicy.confirmation set, Rook stops looking after the cluster, and "
            "wipes its disks once the CephCluster is deleted",
            "Remove it from helmValues: `destroy --delete-data` sets it when it is needed",
        )
