"""Which data a Ceph cluster and its pools hold, and the settings that say where it is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from moorage.base.objects import Json, Query, Ref, dig, matching
from moorage.blueprint import Scene
from moorage.blueprint.data import Copy, Default, Store
from moorage.components.ceph import crds
from moorage.components.ceph.cluster.build.daemons import mon_class
from moorage.components.ceph.cluster.observed import cluster_change, device_sets
from moorage.components.ceph.cluster.operations import recovery
from moorage.components.ceph.cluster.spec import CephClusterSpec

_OVERRIDES = Query("v1", "ConfigMap", name="rook-config-override")
_DATA_OPTION = re.compile(r"^\s*(mon|osd)[ _-]data\s*=\s*(\S+)", re.MULTILINE)
# Of a key store's settings, those that say where the keys are, and not how to sign in.
_KEY_STORE = ("KMS_PROVIDER", "VAULT_BACKEND_PATH", "VAULT_NAMESPACE", "VAULT_SECRET_ENGINE")
_FROM_BUNDLE = (
    "If its disks and a mon's store are intact, bring it back from the recovery bundle, as "
    "docs/backups.md describes, and apply with --adopt. To start an empty Ceph, allow this"
)
_ERASED = (
    "Rook erases it with its object, and moorage has no backup for `restore` to load. Allow this "
    "to go on with what Ceph has under that name, and then load your own copy"
)


def stores(objects: Sequence[Json]) -> Iterator[Store]:
    for cluster in matching(objects, [crds.CLUSTER.query()]):
        yield _cluster(cluster, matching(objects, [_OVERRIDES]))
    for obj in matching(objects, [crd.query() for crd in crds.ROOK if crd != crds.CLUSTER]):
        yield _pool(obj)


def _fsid(cluster: Json) -> list[str]:
    """It outlasts any mon, and the CephCluster itself. Rook shows none while Ceph is down."""
    fsid = dig(cluster, "status", "ceph", "fsid")
    return [fsid] if fsid else []


def _cluster(cluster: Json, overrides: Sequence[Json]) -> Store:
    """`dataDirHostPath` and the names of device sets have hazards of their own."""
    spec = cluster.get("spec") or {}
    is_external = dig(spec, "external", "enable")
    key_store = dig(spec, "security", "kms", "connectionDetails", default={})
    place = {
        "home": "outside Kubernetes" if is_external else "Rook's own daemons",
        "store of disk keys": " ".join(filter(None, map(key_store.get, _KEY_STORE))),
    }
    for one in overrides:
        options = _DATA_OPTION.findall(dig(one, "data", "config", default=""))
        place |= {f"{daemon}_data": folder for daemon, folder in options}
    holder = None if is_external else Ref.of(cluster)
    own = Copy(name="", place=place, holder=holder, identities=_fsid)
    sets = (
        Copy(name=name, place={f"claims of device set {name}": _claim_names(one)})
        for name, one in device_sets(spec).items()
    )
    return Store(name="the Ceph cluster", copies=(own, *sets), recover=_FROM_BUNDLE)


def _claim_names(device_set: Json) -> str:
    """Rook finds an OSD's claims by these, and makes blank ones for a name that is new."""
    templates = device_set.get("volumeClaimTemplates") or ()
    return ", ".join(sorted(dig(template, "metadata", "name") or "data" for template in templates))


def _pool(obj: Json) -> Store:
    """For filesystems, subvolume groups and object stores too."""
    ref, spec = Ref.of(obj), obj.get("spec") or {}
    own = Copy(
        name="",
        place=_pool_place(ref, spec),
        holder=ref if _goes_with_its_object(ref, spec) else None,
        identities=lambda live: [recovery.first_uid(live)],
    )
    placements = (
        Copy(name=str(one.get("name")), place=_pools_named(one, f" for {one.get('name')}"))
        for one in dig(spec, "sharedPools", "poolPlacements", default=[])
    )
    return Store(name=f"{ref.kind} {ref.name}", copies=(own, *placements), recover=_ERASED)


def _goes_with_its_object(ref: Ref, spec: Json) -> bool:
    """Otherwise Ceph keeps the data, and an object that is made again finds it."""
    if ref.kind == crds.SUBVOLUME_GROUP.kind:  # Rook deletes only an empty one
        return False
    is_kept = spec.get("preservePoolsOnDelete") or spec.get("preserveFilesystemOnDelete")
    own_pools = spec.get("dataPools") or spec.get("dataPool")
    return ref.kind == crds.BLOCK_POOL.kind or bool(own_pools and not is_kept)


def _pool_place(ref: Ref, spec: Json) -> Mapping[str, str]:
    shared = spec.get("sharedPools") or {}
    placements = shared.get("poolPlacements") or ()
    return {
        "name in Ceph": spec.get("name") or ref.name,
        "filesystem": spec.get("filesystemName", ""),
        "pool names": "those given" if spec.get("preservePoolNames") else "",
        "own metadata pool": dig(spec, "metadataPool", "name", default=""),
        "zone": dig(spec, "zone", "name", default=""),
        "gateways": "external ones" if dig(spec, "gateway", "externalRgwEndpoints") else "",
        **_pools_named(
            next(
                (placement for placement in placements if placement.get("default")), shared or spec
            )
        ),
    }


def _pools_named(block: Json, suffix: str = "") -> dict[str, str]:
    return {
        f"{part} pool{suffix}": block.get(f"{part}PoolName", "") for part in ("metadata", "data")
    }


def defaults(spec: CephClusterSpec) -> Iterator[Default]:
    if spec.cluster.mon.volume is None and (name := mon_class(spec)):
        yield Default(
            field="spec.cluster.mon.volume.enabled",
            value="true",
            running=_mons_on_nodes,
            effect="the mons keep their stores on the nodes, and Rook would replace each in turn "
            f"with one on a claim of the class {name}, at a new address",
        )


def _mons_on_nodes(scene: Scene) -> str | None:
    claims = [bool(dig(spec, "mon", "volumeClaimTemplate")) for spec in cluster_change(scene) or ()]
    return "false" if claims == [False, True] else None
