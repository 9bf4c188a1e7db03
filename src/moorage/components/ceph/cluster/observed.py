"""Reads pools, disk selection and placement out of Rook's objects, live or rendered."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from moorage.base.objects import Json, Ref, dig, labels_of, matching
from moorage.blueprint import ClusterView, Scene
from moorage.components.ceph import crds
from moorage.components.ceph.cluster import reported
from moorage.components.ceph.fields import compiled

EVERY_NODE = "every node"


def clusters(scene: Scene) -> tuple[Json | None, Json | None]:
    """The CephCluster as it is, and as it would be."""
    return scene.before(crds.CLUSTER.query()), scene.after(crds.CLUSTER.query())


def cluster_change(scene: Scene) -> tuple[Json, Json] | None:
    """The CephCluster's spec before and after, if there are both."""
    before, after = clusters(scene)
    return (before["spec"], after["spec"]) if before and after else None


def mount_mode(network: Json | None) -> str:
    """The `ms_mode` with which a kernel must mount. Empty while Ceph speaks its older protocol."""
    connections = dig(network, "connections")
    if dig(connections, "encryption", "enabled"):
        return "secure"
    needs_msgr2 = dig(connections, "requireMsgr2") or dig(connections, "compression", "enabled")
    return "prefer-crc" if needs_msgr2 else ""


@dataclass(frozen=True)
class Pool:
    """One pool of a CephBlockPool, CephFilesystem or CephObjectStore."""

    owner: Ref
    part: str
    spec: Json

    def __str__(self) -> str:
        whole = f"{self.owner.kind} {self.owner.name}"
        return f"the {self.part} pool of {whole}" if self.part else whole

    @property
    def chunks(self) -> tuple[int, int] | None:
        """Data and coding chunks, if it is erasure-coded."""
        data = dig(self.spec, "erasureCoded", "dataChunks")
        return (data, dig(self.spec, "erasureCoded", "codingChunks", default=0)) if data else None

    @property
    def width(self) -> int:
        """How many failure domains it spans."""
        return sum(self.chunks) if self.chunks else dig(self.spec, "replicated", "size", default=0)

    @property
    def scheme(self) -> str:
        if self.chunks:
            return "{}+{} chunks".format(*self.chunks)
        return "1 copy" if self.width == 1 else f"{self.width} copies"

    @property
    def failure_domain(self) -> str:
        return self.spec.get("failureDomain") or "host"

    @property
    def spread(self) -> str:
        device_class = self.spec.get("deviceClass")
        return self.failure_domain + (f" on {device_class}" if device_class else "")


def pools(objects: Iterable[Json]) -> dict[tuple[Ref, str], Pool]:
    found = []
    kinds = (crds.BLOCK_POOL, crds.FILESYSTEM, crds.OBJECT_STORE)
    for obj in matching(objects, [crd.query() for crd in kinds]):
        spec = obj.get("spec") or {}
        parts = {"metadata": spec.get("metadataPool"), "data": spec.get("dataPool")}
        for index, pool in enumerate(spec.get("dataPools") or ()):
            parts[pool.get("name") or f"data{index}"] = pool
        if obj["kind"] == crds.BLOCK_POOL.kind:
            parts = {"": spec}
        found += [Pool(Ref.of(obj), part, pool) for part, pool in parts.items() if pool]
    return {(pool.owner, pool.part): pool for pool in found}


@dataclass(frozen=True)
class Disks:
    """Which of one node's blank disks Rook formats."""

    by: Literal["list", "name", "path", "all"]
    terms: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.by == "all":
            return "every blank disk"
        terms = ", ".join(self.terms)
        return terms if self.by == "list" else f"the disks whose {self.by} matches {terms}"

    def covers(self, other: Disks) -> bool:
        """False where that cannot be proven, as between two patterns."""
        if self.by == "all" or self == other:
            return True
        return other.by == "list" and all(map(self._takes, other.terms))

    def _takes(self, device: str) -> bool:
        name = device.removeprefix("/dev/")
        if self.by == "list":
            return name in (term.removeprefix("/dev/") for term in self.terms)
        is_comparable = self.by == "name" and "/" not in name and "[:" not in self.terms[0]
        try:
            return is_comparable and bool(compiled(self.terms[0]).search(name))
        except re.error:
            return False


def _disks(node: Json, storage: Json) -> Disks | None:
    """A node inherits each selector that it lacks, and then the first one wins."""
    if devices := node.get("devices") or storage.get("devices"):
        return Disks(
            "list", tuple(str(device.get("fullpath") or device.get("name")) for device in devices)
        )
    if pattern := node.get("deviceFilter") or storage.get("deviceFilter"):
        return Disks("all") if pattern == "all" else Disks("name", (str(pattern),))
    if pattern := node.get("devicePathFilter") or storage.get("devicePathFilter"):
        return Disks("path", (str(pattern),))
    return Disks("all") if node.get("useAllDevices", storage.get("useAllDevices")) else None


def selected_disks(spec: Json) -> dict[str, Disks]:
    """By node name, or under EVERY_NODE."""
    storage = spec.get("storage") or {}
    nodes = [{"name": EVERY_NODE}] if storage.get("useAllNodes") else storage.get("nodes") or ()
    return {str(node.get("name")): disks for node in nodes if (disks := _disks(node, storage))}


def device_sets(spec: Json) -> dict[str, Json]:
    listed = dig(spec, "storage", "storageClassDeviceSets", default=[])
    return {one.get("name"): one for one in listed}


@dataclass(frozen=True)
class Reach:
    """The nodes that a placement admits."""

    terms: list[list[Json]]
    """Alternatives, each a list of label requirements."""
    tolerations: list[Json]

    @classmethod
    def of(cls, spec: Json, own: Json | None) -> Reach:
        """For a role's own placement, on top of placement.all."""
        shared = dig(spec, "placement", "all")
        required = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        terms = dig(own, *required, "nodeSelectorTerms") or dig(
            shared, *required, "nodeSelectorTerms", default=[{}]
        )
        tolerations = [one for part in (shared, own) for one in dig(part, "tolerations") or ()]
        return cls([term.get("matchExpressions") or [] for term in terms], tolerations)

    def covers(self, other: Reach) -> bool:
        is_stricter = all(
            any(all(requirement in theirs for requirement in ours) for ours in self.terms)
            for theirs in other.terms
        )
        return is_stricter and all(
            toleration in self.tolerations for toleration in other.tolerations
        )

    def admits(self, node: Json) -> bool:
        labels = labels_of(node)
        fits = any(all(_holds(one, labels) for one in term) for term in self.terms)
        return fits and all(
            any(_tolerates(toleration, taint) for toleration in self.tolerations)
            for taint in _barriers(node)
        )


def _holds(requirement: Json, labels: dict[str, str]) -> bool:
    value, values = labels.get(requirement.get("key", "")), requirement.get("values") or ()
    verdicts = {
        "In": value in values,
        "NotIn": value not in values,
        "DoesNotExist": value is None,
    }
    return verdicts.get(requirement.get("operator", ""), value is not None)


def _barriers(node: Json) -> Iterator[Json]:
    """Taints, but for Kubernetes' own on a node that is down or cordoned for now."""
    for taint in dig(node, "spec", "taints", default=[]):
        is_temporary = taint["key"].startswith("node.kubernetes.io/")
        if taint["effect"] != "PreferNoSchedule" and not is_temporary:
            yield taint


def _tolerates(toleration: Json, taint: Json) -> bool:
    same_value = (toleration.get("value") or "") == (taint.get("value") or "")
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or same_value)
    )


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
    return [
        dig(cluster, "status", "cephx", daemon, "keyGeneration", default=0) for daemon in daemons
    ]


def reached_generation(cluster: Json) -> int:
    """The highest. Rook's first keys are generation 1, though it may not say so."""
    return max(1, *_generations(cluster, _DAEMONS))


def is_rotating(cluster: Json, daemons: tuple[str, ...] = _CORE_DAEMONS) -> bool:
    return asked_generation(cluster) > min(_generations(cluster, daemons))


def is_rotating_filesystems(ceph: Json, cluster: ClusterView) -> bool:
    """Rook comes to the metadata servers after the OSDs, and reports on each filesystem."""
    filesystems = cluster.find(crds.FILESYSTEM.query(Ref.of(ceph).namespace))
    return any(
        asked_generation(ceph) > _generations(filesystem, ("daemon",))[0]
        for filesystem in filesystems
    )


def reports_old_keys(cluster: Json) -> bool:
    return bool(reported.errors(cluster) & _OLD_KEY_ERRORS)


def rotation_advice(generation: int) -> str:
    return f"Set {FIELD}: {generation} to have Rook make new keys. Volumes stay mounted meanwhile"
