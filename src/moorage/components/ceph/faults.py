"""Releases of Ceph and Rook to avoid, alone or as a pair."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.components.shared.version_line import KnownFault, Version, dotted

CEPH = (KnownFault((20, 2, 0), (20, 2, 1), "it can corrupt data under read affinity"),)

_MANAGER_MODULE = "it leaves on a manager module whose crashes can stall a key rotation"
ROOK = (
    KnownFault((1, 19, 9), (1, 19, 10), _MANAGER_MODULE),
    KnownFault((1, 20, 5), (1, 20, 6), _MANAGER_MODULE),
)

# The fix for CVE-2025-30156 is a new type of cephx key, AES256K. These releases are without it.
_CEPH_WITHOUT_NEW_KEYS = (
    KnownFault((0,), (19, 2, 6), "is open to CVE-2025-30156"),
    KnownFault((20,), (20, 2, 4), "is open to CVE-2025-30156"),
)
_ROOK_WITHOUT_NEW_KEYS = (
    KnownFault((0,), (1, 19, 9), "cannot manage the AES256K keys"),
    KnownFault((1, 20), (1, 20, 5), "cannot manage the AES256K keys"),
)


def _first(table: tuple[KnownFault, ...], version: Version) -> KnownFault | None:
    return next((fault for fault in table if version and fault.affects(version)), None)


def has_new_keys(ceph: Version) -> bool:
    """False for an unknown version, as is `has_old_keys`."""
    return bool(ceph) and not has_old_keys(ceph)


def has_old_keys(ceph: Version) -> bool:
    return _first(_CEPH_WITHOUT_NEW_KEYS, ceph) is not None


def old_keys_warning(path: str, ceph: Version) -> Iterator[Notice]:
    if fault := _first(_CEPH_WITHOUT_NEW_KEYS, ceph):
        yield warning(
            path,
            f"Ceph v{dotted(ceph)} {fault.effect}",
            f"Once on Rook v1.19.10, v1.20.6 or later, use v{dotted(fault.fixed)}. A running "
            "cluster needs new keys in the same apply: raise spec.cluster.daemonKeyGeneration",
        )


def bad_pair(
    path: str, rook: Version, ceph: Version, *, allowed: bool, otherwise: str = ""
) -> Iterator[Notice]:
    """`allowed` is the cluster's allowUnsupported: one that runs the pair needs a way up."""
    fault = _first(_ROOK_WITHOUT_NEW_KEYS, rook)
    if fault and has_new_keys(ceph):
        yield (warning if allowed else error)(
            path,
            f"Rook {dotted(rook)} {fault.effect} that Ceph {dotted(ceph)} brings, so daemons and "
            "volumes may fail to authenticate",
            f"Use Rook {dotted(fault.fixed)} or later, for the operator and the cluster{otherwise}",
        )
