"""Reads from a CephCluster how far the rotation of its daemons' cephx keys has come."""

from __future__ import annotations

from moorage.blueprint import ClusterView
from moorage.components.ceph import crds
from moorage.components.ceph.cluster import reported
from moorage.objects import Json, Ref, dig

FIELD = "spec.cluster.daemonKeyGeneration"
_CORE_DAEMONS = ("mon", "mgr", "osd")
_DAEMONS = (*_CORE_DAEMONS, "admin", "crashCollector", "cephExporter")
# Ceph's health checks that last for as long as a daemon has a key of the old type.
_OLD_KEY_ERRORS = {"AUTH_INSECURE_SERVICE_KEY_TYPE", "AUTH_INSECURE_SERVICE_TICKETS"}
CLEARED_BY_ROTATION = _OLD_KEY_ERRORS | {"AUTH_INSECURE_ROTATING_SERVICE_KEY_TYPE"}


def asked_generation(cluster: Json | None) -> int:
    """0 if it asks for no rotation."""
    daemon = dig(cluster, "spec", "security", "cephx", "daemon")
    generation = dig(daemon, "keyGeneration")
    is_on = dig(daemon, "keyRotationPolicy") == "KeyGeneration"
    return generation if is_on and isinstance(generation, int) else 0


def _generations(cluster: Json, daemons: tuple[str, ...]) -> list[int]:
    return [dig(cluster, "status", "cephx", one, "keyGeneration", default=0) for one in daemons]


def reached_generation(cluster: Json) -> int:
    """The highest. Rook's first keys are generation 1, though it may not say so."""
    return max(1, *_generations(cluster, _DAEMONS))


def is_rotating(cluster: Json, daemons: tuple[str, ...] = _CORE_DAEMONS) -> bool:
    return asked_generation(cluster) > min(_generations(cluster, daemons))


def is_rotating_filesystems(ceph: Json, cluster: ClusterView) -> bool:
    """Rook comes to the metadata servers after the OSDs, and reports on each filesystem."""
    filesystems = cluster.find(crds.FILESYSTEM.query(Ref.of(ceph).namespace))
    return any(asked_generation(ceph) > _generations(one, ("daemon",))[0] for one in filesystems)


def reports_old_keys(cluster: Json) -> bool:
    return bool(reported.errors(cluster) & _OLD_KEY_ERRORS)


def rotation_advice(generation: int) -> str:
    return f"Set {FIELD}: {generation} to have Rook make new keys. Volumes stay mounted meanwhile"
