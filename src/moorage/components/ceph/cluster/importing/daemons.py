"""Guesses `spec.cluster` and `spec.pods`."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import note
from moorage.base.objects import Json, compact, dig
from moorage.components.ceph.cluster.build.daemons import RESOURCES
from moorage.components.ceph.cluster.observed import mount_mode
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, Running

_SAME = (
    "dataDirHostPath",
    "mon.count",
    "mon.allowMultiplePerNode",
    "mgr.count",
    "mgr.allowMultiplePerNode",
    "storage.deviceFilter",
    "storage.devicePathFilter",
)
_RENAMED = {
    "network.enableEncryption": "network.connections.encryption.enabled",
    "network.enableCompression": "network.connections.compression.enabled",
    "network.requireMsgr2": "network.connections.requireMsgr2",
    "network.publicRanges": "network.addressRanges.public",
    "network.clusterRanges": "network.addressRanges.cluster",
}


def guesses(running: Running) -> Iterator[Guess]:
    spec = running.value("cephClusterSpec")
    paths = {path: path for path in _SAME} | _RENAMED
    yield from running.copied(
        {f"cluster.{name}": f"cephClusterSpec.{path}" for name, path in paths.items()}
    )
    yield Guess({"cluster.network.hostNetwork": dig(spec, "network", "provider") == "host"})
    yield from _missing_mount_mode(spec)
    if claim := dig(spec, "mon", "volumeClaimTemplate"):
        yield Guess({"cluster.mon.volume": _volume(claim)})
    elif dig(spec, "storage", "storageClassDeviceSets"):
        yield Guess({"cluster.mon.volume.enabled": False})
    if modules := dig(running.releases[0].given, "cephClusterSpec", "mgr", "modules"):
        listed = [
            {"name": module.get("name"), "enabled": bool(module.get("enabled"))}
            for module in modules
        ]
        yield Guess({"cluster.mgr.modules": listed})
    keys = dig(spec, "security", "cephx", "daemon", default={})
    if keys.get("keyRotationPolicy") == "KeyGeneration":
        yield Guess({"cluster.daemonKeyGeneration": keys.get("keyGeneration")})
    for role in RESOURCES:
        yield importing.resources(f"cluster.resources.{role}", dig(spec, "resources", role))
    yield from _storage(dig(spec, "storage", default={}))
    yield from _placements(running, dig(spec, "placement", default={}))
    yield from _pods(running, spec)


def _missing_mount_mode(spec: Json) -> Iterator[Guess]:
    if mount_mode(spec.get("network")) and not dig(spec, "csi", "cephfs", "kernelMountOptions"):
        said = "would give filesystem mounts an ms_mode, which a patch takes away as it is not set"
        fix = "To end the warning about that, remove `cephfs` from the patch, and keep the field"
        yield Guess({}, notice=note("spec.cluster.network", said, fix))


def _volume(claim: Json | None) -> Json:
    size = dig(claim, "spec", "resources", "requests", "storage")
    return {"size": size, "storageClass": dig(claim, "spec", "storageClassName")}


def _storage(storage: Json) -> Iterator[Guess]:
    nodes = [
        compact({key: node.get(key) for key in ("name", "deviceFilter", "devicePathFilter")})
        | {"devices": [one.get("name") for one in node.get("devices") or ()]}
        for node in storage.get("nodes") or ()
    ]
    sets = storage.get("storageClassDeviceSets") or ()
    listed = [
        {"name": one.get("name"), "count": one.get("count"), "portable": bool(one.get("portable"))}
        | _volume(dig(one, "volumeClaimTemplates", 0))
        for one in sets
    ]
    on_disks = dig(storage, "config", "encryptedDevice") == "true"
    yield Guess({"cluster.storage.encrypted": on_disks})
    yield Guess({"cluster.storage.nodes": nodes})
    yield Guess({"cluster.storage.deviceSets": listed})
    yield Guess({"cluster.storage.useAllNodes": bool(storage.get("useAllNodes"))})
    takes_all = bool(storage.get("useAllDevices"))
    yield Guess({"cluster.storage.useAllDevices": takes_all}, stays=takes_all)


def _servers(running: Running) -> list[Json]:
    """The blocks of the metadata servers and gateways, which Rook sets apart from `all`."""
    return [
        dig(item, "spec", block, default={})
        for key, block in (("cephFileSystems", "metadataServer"), ("cephObjectStores", "gateway"))
        for item in running.value(key, [])
    ]


def _placements(running: Running, placements: Json) -> Iterator[Guess]:
    """A field that would also move other pods is not guessed."""
    also = {
        "all": [server.get("placement") for server in _servers(running)],
        "osd": [placements.get("prepareosd")],
    }
    for role in ("all", *RESOURCES):
        own = placements.get(role)
        if own and all(other == own for other in also.get(role, ())):
            pod = {"nodeSelector": _selector(own), "tolerations": own.get("tolerations")}
            yield from importing.placement(f"cluster.placement.{role}", pod)


def _selector(placement: Json) -> Json:
    """The node selector that says the same as its affinity, if there is one."""
    required = dig(placement, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = dig(required, "nodeSelectorTerms", default=[])
    rules = dig(terms, 0, "matchExpressions", default=[])
    is_plain = all(
        rule.get("operator") == "In" and len(rule.get("values", ())) == 1 for rule in rules
    )
    return (
        {rule["key"]: rule["values"][0] for rule in rules} if is_plain and len(terms) == 1 else {}
    )


def _pods(running: Running, spec: Json) -> Iterator[Guess]:
    classes = dig(spec, "priorityClassNames", default={})
    for key, value, others in (
        ("labels", dig(spec, "labels", "all"), []),
        ("annotations", dig(spec, "annotations", "all"), []),
        ("priorityClassName", classes.get("all"), [classes.get(role) for role in RESOURCES]),
    ):
        others += [server.get(key) for server in _servers(running)]
        if value and all(other == value for other in others):
            yield Guess({f"pods.{key}": value})
