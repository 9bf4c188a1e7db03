"""Changes that delete a pool, weaken it, or would reach its object and not Ceph."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import warning
from moorage.base.objects import Ref, dig, matching
from moorage.blueprint import Finding, Scene
from moorage.components.ceph import crds
from moorage.components.ceph.cluster.hazards import catalogue, contents
from moorage.components.ceph.cluster.observed import Pool, pools
from moorage.components.shared.common import listing

_GUARDS = ("preservePoolsOnDelete", "preserveFilesystemOnDelete")


def removed(scene: Scene) -> Iterator[Finding]:
    if scene.destroying:
        return
    staying = set(map(Ref.of, scene.desired))
    kinds = [crd.query() for crd in crds.ROOK if crd != crds.CLUSTER]
    for holder in matching(scene.live, kinds):
        if (ref := Ref.of(holder)) in staying:
            continue
        loss = f"{ref.kind} {ref.name} would be deleted, and its data lost"
        advice = "If you renamed it, change the name back: Ceph cannot rename it"
        # Rook never finishes deleting a pool in use, and a deletion cannot be cancelled.
        if held := contents.of_pool(scene, holder):
            loss, advice = (
                f"{loss}. It still holds {listing(held)}",
                f"{advice}. Otherwise delete those first",
            )
        else:
            advice += ". Otherwise allow it, once you have copied what you need"
        yield catalogue.REMOVE_POOL.hazard(loss, advice, condition_met=not held, subject=ref)


def layouts(scene: Scene) -> Iterator[Finding]:
    before, after = pools(scene.live), pools(scene.desired)
    owners = {owner for owner, _ in after}
    for left in (pool for key, pool in before.items() if key not in after and key[0] in owners):
        yield catalogue.REMOVE_POOL.hazard(
            f"{left} would leave its owner's spec, and nothing moves its data to another pool",
            "If you renamed it, change the name back: Rook would make a new, empty one",
        )
    for key, pool in after.items():
        old = before.get(key)
        if pool.width == 1 and not (old and old.width == 1):
            loss = f"{pool} would keep one copy, so one failed disk loses all of it"
            yield catalogue.SINGLE_COPY.hazard(loss, "Keep 3 copies, or at least 2")
        if old and old.width:  # Planton could leave a pool of size 0, which Ceph never made
            yield from _layout_change(old, pool)


def _layout_change(old: Pool, new: Pool) -> Iterator[Finding]:
    fixed = "Keep it as it is, or add another under a new name and copy the data"
    if old.chunks != new.chunks:
        loss = f"{new} would go from {old.scheme} to {new.scheme}, but Ceph cannot re-encode a pool"
        yield catalogue.CHANGE_ERASURE_CODING.hazard(loss, fixed)
    elif 1 < new.width < old.width:
        yield warning("", f"{new} goes from {old.scheme} to {new.scheme}, so fewer disks may fail")
    if old.spread == new.spread:
        return
    change = f"{new} would be spread by {new.spread} in place of {old.spread}"
    if new.chunks:
        loss = f"{change}, but that is fixed for an erasure-coded pool"
        yield catalogue.MOVE_DATA.hazard(loss, fixed, condition_met=False)
    elif not new.spec.get("enableCrushUpdates"):
        loss = f"{change}, which Rook would accept and not carry out"
        advice = "Set enableCrushUpdates: true on it, to have the data moved"
        yield catalogue.MOVE_DATA.hazard(loss, advice, condition_met=False)
    else:
        loss = f"{change}. Ceph would move most of its data, and be slow meanwhile"
        yield catalogue.MOVE_DATA.hazard(loss, "Do it while Ceph is healthy and has room")


def protection(scene: Scene) -> Iterator[Finding]:
    desired = {Ref.of(obj): obj for obj in scene.desired}
    for old in matching(scene.live, [crds.OBJECT_STORE.query(), crds.FILESYSTEM.query()]):
        ref = Ref.of(old)
        if ref not in desired:
            continue
        for guard in _GUARDS:
            if dig(old, "spec", guard) and not dig(desired[ref], "spec", guard):
                yield catalogue.UNPROTECT_POOLS.hazard(
                    f"without {guard}, deleting {ref.kind} {ref.name} erases its data at once",
                    "Keep it true, unless you mean to erase the data next",
                )
