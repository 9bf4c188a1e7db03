"""Changes that format more disks, or that Rook does not carry out on existing OSDs."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, dig
from moorage.base.units import quantity
from moorage.blueprint import Finding, Hazard, Scene
from moorage.components.ceph.cluster import observed
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.ceph.cluster.observed import EVERY_NODE, Disks, Reach
from moorage.components.shared.volume_hazards import claim_changes, requested_size

_REWEIGH = "allowOsdCrushWeightUpdate"
_MAY_BE_IN_USE = "A raw disk that other software uses can look blank"
_CHECK_THEM = "Check that those disks hold nothing you need"


def _beyond(one: dict[str, Disks], other: dict[str, Disks]) -> dict[str, Disks]:
    """What `one` may select and `other` does not."""

    def is_covered(node: str, disks: Disks) -> bool:
        known = other.get(node) or other.get(EVERY_NODE)
        return known is not None and known.covers(disks)

    return {node: disks for node, disks in one.items() if not is_covered(node, disks)}


def _described(selection: dict[str, Disks]) -> str:
    return "; ".join(f"{disks} on {node}" for node, disks in selection.items())


def _all_disks_hazard(before: Json, after: Json) -> Hazard | None:
    added = _beyond(observed.selected_disks(after), observed.selected_disks(before))
    if not (whole := {node: disks for node, disks in added.items() if disks.by == "all"}):
        return None
    return catalogue.FORMAT_ALL_DISKS.hazard(
        f"nothing says which disks to use, so Rook would format {_described(whole)}. "
        f"{_MAY_BE_IN_USE}",
        "Under spec.cluster.storage, give a deviceFilter, nodes with devices, or deviceSets, "
        "or consent with useAllDevices: true",
    )


def unasked_formatting(scene: Scene) -> Iterator[Finding]:
    """Only for a manifest that does not say `useAllDevices: true`."""
    before, after = (dig(cluster, "spec", default={}) for cluster in observed.clusters(scene))
    if hazard := _all_disks_hazard(before, after):
        yield hazard


def unguarded_formatting(values: Json) -> Iterator[Notice]:
    """The same from the chart's values, where nothing can tell which disks Ceph has already."""
    if hazard := _all_disks_hazard({}, dig(values, "cephClusterSpec", default={})):
        yield error("spec.cluster.storage", hazard.loss, hazard.advice)


def selection(scene: Scene) -> Iterator[Finding]:
    if not (change := observed.cluster_change(scene)):
        return
    before, after = map(observed.selected_disks, change)
    old_reach, new_reach = (Reach.of(spec, dig(spec, "placement", "osd")) for spec in change)
    if added := _beyond(after, before):
        loss = f"Rook may format more disks: {_described(added)}. {_MAY_BE_IN_USE}"
        yield catalogue.WIDEN_DISKS.hazard(loss, _CHECK_THEM)
    elif EVERY_NODE in after and not old_reach.covers(new_reach):
        loss = f"OSDs would be let onto more nodes, where Rook formats {after[EVERY_NODE]}"
        yield catalogue.WIDEN_DISKS.hazard(f"{loss}. {_MAY_BE_IN_USE}", _CHECK_THEM)
    if not added and (dropped := _beyond(before, after)):
        yield warning(
            "spec.cluster.storage",
            f"a narrower selection removes no OSD: those made from {_described(dropped)} keep "
            "their data and keep running",
            "Take each one out with Rook's procedure for removing an OSD",
        )
    if (after or observed.device_sets(change[1])) and not new_reach.covers(old_reach):
        message = "OSDs whose disks are on nodes that no longer fit it cannot start again"
        yield warning("spec.cluster.placement", message)


def _metadata_devices(spec: Json) -> set[str]:
    storage = spec.get("storage") or {}
    nodes = [storage | {"name": EVERY_NODE}, *(storage.get("nodes") or ())]
    return {
        f"{device} on {node.get('name')}"
        for node in nodes
        for holder in (node, *(node.get("devices") or ()))
        if (device := dig(holder, "config", "metadataDevice"))
    }


def beyond_selection(scene: Scene) -> Iterator[Finding]:
    """Settings in `helmValues` by which Rook takes disks that are not selected, or not blank."""
    before, after = (dig(cluster, "spec", default={}) for cluster in observed.clusters(scene))
    if before and (added := _metadata_devices(after) - _metadata_devices(before)):
        loss = f"Rook would format {', '.join(sorted(added))} for the metadata of new OSDs"
        yield catalogue.WIDEN_DISKS.hazard(f"{loss}. {_MAY_BE_IN_USE}", _CHECK_THEM)
    switch = ("cleanupPolicy", "wipeDevicesFromOtherClusters")
    if dig(after, *switch) and not dig(before, *switch):
        loss = f"with {switch[1]}, Rook wipes selected disks that hold another Ceph cluster's data"
        yield catalogue.WIDEN_DISKS.hazard(loss, _CHECK_THEM)


def _encrypted(spec: Json) -> dict[str, bool]:
    found = {
        f"device set {name}": bool(one.get("encrypted"))
        for name, one in observed.device_sets(spec).items()
    }
    if observed.selected_disks(spec):
        found["the nodes' disks"] = dig(spec, "storage", "config", "encryptedDevice") == "true"
    return found


def encryption(scene: Scene) -> Iterator[Finding]:
    if not (change := observed.cluster_change(scene)):
        return
    before, after = map(_encrypted, change)
    for what in sorted(before.keys() & after.keys()):
        if before[what] != after[what]:
            state = "encrypted" if before[what] else "unencrypted"
            yield catalogue.CHANGE_ENCRYPTION.hazard(
                f"the OSDs on {what} are {state}, and stay so until each is wiped and made again",
                "Keep the setting, unless you are about to replace the OSDs one by one",
            )


def _claims(device_set: Json) -> dict[str, Json]:
    return {
        dig(template, "metadata", "name", default="data"): template.get("spec") or {}
        for template in device_set.get("volumeClaimTemplates") or ()
    }


def device_sets(scene: Scene) -> Iterator[Finding]:
    if not (change := observed.cluster_change(scene)):
        return
    before, after = map(observed.device_sets, change)
    for name, old in before.items():
        new = after.get(name, {})
        if new.get("count", 0) < old.get("count", 0):
            yield catalogue.SHRINK_DEVICE_SET.hazard(
                f"device set {name} would go from {old['count']} OSDs to {new.get('count', 0)}, "
                "but Rook moves no data off the others, and leaves them running",
                "Allow it only as the first step of Rook's procedure for removing an OSD",
            )
        old_claims, new_claims = _claims(old), _claims(new)
        for role in sorted(old_claims.keys() & new_claims.keys()):
            what = f"each {role} volume of device set {name}"
            yield from claim_changes(what, old_claims[role], new_claims[role], (), scene.cluster)
        old_size, new_size = (
            quantity(requested_size(claims.get("data", {}))) for claims in (old_claims, new_claims)
        )
        if new_size > old_size and not dig(change[1], "storage", _REWEIGH):
            yield warning(
                "spec.cluster.storage.deviceSets",
                f"the OSDs of {name} keep their weight as they grow, so Ceph gives them no larger "
                "share of the data",
                f"Set spec.helmValues.cephClusterSpec.storage.{_REWEIGH}: true, which moves data",
            )
