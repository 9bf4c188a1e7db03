"""Whether each daemon gets the memory that it needs."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, dig
from moorage.base.units import quantity
from moorage.components.ceph.cluster.build.daemons import RESOURCES
from moorage.components.ceph.cluster.build.pools import MDS_RESOURCES
from moorage.components.ceph.cluster.spec import CephClusterSpec

# Ceph aims at 80% of an OSD's limit, and aborts if that is under 896Mi.
_OSD_FLOOR = "1120Mi"
_RECOMMENDED = {"mon": "1Gi", "mgr": "512Mi", "osd": "2Gi", "mds": "4Gi"}  # by Rook
_OVERRIDES = "spec.helmValues.cephClusterSpec"


def check_memory(spec: CephClusterSpec) -> Iterator[Notice]:
    for role, path, resources in _resources(spec):
        limit, request = (_memory(resources, side) for side in ("limits", "requests"))
        least = _RECOMMENDED[role]
        if role == "osd" and limit and limit < quantity(_OSD_FLOOR):
            yield error(
                f"{path}.limits.memory",
                f"an OSD crashes at start with less than {_OSD_FLOOR}",
                f"Give it at least {least}",
            )
            continue
        for side, amount in (("limits", limit), ("requests", request)):
            if amount and amount < quantity(least):
                message = f"is less than the {least} that Rook recommends for each {role}"
                yield warning(f"{path}.{side}.memory", message, f"Give it at least {least}")
                break


def _memory(resources: object, side: str) -> Fraction | None:
    try:
        return quantity(dig(resources, side, "memory"))
    except ValueError:
        return None  # absent, or left for the API server to refuse


def _resources(spec: CephClusterSpec) -> Iterator[tuple[str, str, Json]]:
    """Each with its daemon's role and its path."""
    overrides = dig(spec.helm_values, "cephClusterSpec", "resources")
    for role, defaults in RESOURCES.items():
        ours = getattr(spec.cluster.resources, role).over(defaults)
        kept = {side: ours[side] for side in ours if not dig(overrides, role, side, "memory")}
        yield role, f"spec.cluster.resources.{role}", kept
    for index, filesystem in enumerate(spec.filesystems):
        resources = filesystem.mds_resources.over(MDS_RESOURCES)
        yield "mds", f"spec.filesystems[{index}].mdsResources", resources
    for key, resources in overrides.items() if isinstance(overrides, dict) else ():
        if (role := "osd" if str(key).startswith("osd-") else key) in RESOURCES:  # by device class
            yield role, f"{_OVERRIDES}.resources.{key}", resources
    for key in ("nodes", "storageClassDeviceSets"):
        items = dig(spec.helm_values, "cephClusterSpec", "storage", key)
        for index, item in enumerate(items if isinstance(items, list) else ()):
            yield "osd", f"{_OVERRIDES}.storage.{key}[{index}].resources", dig(item, "resources")
