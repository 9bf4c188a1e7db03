"""The CephCluster's spec: mons, managers, OSDs and where they run."""

from __future__ import annotations

from moorage.base.objects import Json, compact, merge
from moorage.components.ceph.cluster.observed import mount_mode
from moorage.components.ceph.cluster.spec import CephClusterSpec
from moorage.components.ceph.cluster.spec.daemons import DeviceSet, MonVolume, Network, StorageNode
from moorage.components.shared import common
from moorage.components.shared.patches import given_to_the_chart
from moorage.manifest.fields import Placement

# The chart's defaults. We merge them ourselves, so that a request never exceeds a default limit.
RESOURCES = {
    "mon": {"requests": {"cpu": "1000m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
    "mgr": {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}},
    "osd": {"requests": {"cpu": "1000m", "memory": "4Gi"}, "limits": {"memory": "4Gi"}},
}


def daemon_values(spec: CephClusterSpec) -> Json:
    daemons = spec.cluster
    return compact(
        {
            "dataDirHostPath": daemons.data_dir_host_path,
            "mon": _mon(spec),
            "mgr": compact(daemons.mgr.as_written()),
            "dashboard": _dashboard(spec),
            "cephConfig": spec.ceph_config,
            "annotations": compact({"all": spec.pods.annotations}),
            # The chart names a class for each of the three, and in Rook those win over `all`.
            "priorityClassNames": compact(
                dict.fromkeys(("all", *RESOURCES), spec.pods.priority_class_name)
            ),
            "network": _network(daemons.network),
            "csi": _csi(spec),
            "security": _security(daemons.daemon_key_generation),
            "storage": _storage(spec),
            "placement": _placements(spec),
            "resources": {
                role: getattr(daemons.resources, role).over_chart(defaults, defaults)
                for role, defaults in RESOURCES.items()
            },
        }
    )


def _dashboard(spec: CephClusterSpec) -> Json:
    if not spec.enable_dashboard:
        return {"enabled": False, "ssl": True}
    wanted = spec.dashboard
    return compact(
        {"enabled": True, "ssl": wanted.tls, "urlPrefix": wanted.url_prefix, "port": wanted.port}
    )


def rook_placement(placement: Placement) -> Json:
    """Rook takes node affinity, and no node selector."""
    labels = [
        {"key": key, "operator": "In", "values": [value]}
        for key, value in placement.node_selector.items()
    ]
    terms = {"nodeSelectorTerms": [{"matchExpressions": labels}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": terms} if labels else None
    tolerations = [item.as_written() for item in placement.tolerations]
    return compact({"nodeAffinity": affinity, "tolerations": tolerations})


def _role_placement(spec: CephClusterSpec, role: str) -> Json:
    """Rook adds a role's tolerations to those of `all`, but lets its affinity replace theirs."""
    own: Placement = getattr(spec.cluster.placement, role)
    if own.node_selector:
        selector = spec.cluster.placement.all.node_selector | own.node_selector
        own = own.model_copy(update={"node_selector": selector})
    return rook_placement(own)


def _placements(spec: CephClusterSpec) -> Json:
    roles = {role: _role_placement(spec, role) for role in ("all", "mon", "mgr", "osd")}
    # The Job that formats a node's disks must get onto that node too.
    return compact(roles | {"prepareosd": roles["osd"]})


def mon_class(spec: CephClusterSpec) -> str | None:
    """That of the mons' claims. None if the fields give them none."""
    volume, usual = spec.cluster.mon.volume, spec.cluster.storage.portable_class
    if volume:
        return (volume.storage_class or usual) if volume.enabled else None
    is_given = given_to_the_chart(spec, "cephClusterSpec", "mon", "volumeClaimTemplate")
    return None if is_given else usual


def _mon(spec: CephClusterSpec) -> Json:
    mon = spec.cluster.mon
    values: Json = {"count": mon.count, "allowMultiplePerNode": mon.allow_multiple_per_node}
    if name := mon_class(spec):
        claim = common.claim_spec((mon.volume or MonVolume()).size, name)
        values["volumeClaimTemplate"] = {"spec": claim}
    return values


def _network(network: Network) -> Json:
    values: Json = {
        "connections": {
            "encryption": {"enabled": network.enable_encryption},
            "compression": {"enabled": network.enable_compression},
            "requireMsgr2": network.require_msgr2,
        }
    }
    if network.host_network:
        ranges = compact({"public": network.public_ranges, "cluster": network.cluster_ranges})
        values |= compact({"provider": "host", "addressRanges": ranges})
    return values


def wanted_mount_mode(spec: CephClusterSpec) -> str:
    """The `mount_mode` that the manifest calls for."""
    network = _network(spec.cluster.network)
    for given in given_to_the_chart(spec, "cephClusterSpec", "network").values():
        network = merge(network, given) if isinstance(given, dict) else network
    return mount_mode(network)


def _csi(spec: CephClusterSpec) -> Json:
    """Rook tells the block driver the mode by itself, but not the filesystem's."""
    mode = wanted_mount_mode(spec)
    return {"cephfs": {"kernelMountOptions": f"ms_mode={mode}"}} if mode else {}


def _security(key_generation: int | None) -> Json:
    daemon = {"keyRotationPolicy": "KeyGeneration", "keyGeneration": key_generation}
    return {"cephx": {"daemon": daemon}} if key_generation else {}


def _storage(spec: CephClusterSpec) -> Json:
    storage = spec.cluster.storage
    return compact(
        {
            # Always write both, since the chart's defaults take every blank disk of every node.
            "useAllNodes": storage.takes_all_nodes,
            "useAllDevices": storage.takes_all_devices,
            "deviceFilter": storage.device_filter,
            "devicePathFilter": storage.device_path_filter,
            "nodes": [_node(node) for node in storage.nodes],
            "storageClassDeviceSets": [_device_set(spec, one) for one in storage.device_sets],
            "config": {"encryptedDevice": "true"} if storage.encrypted else None,
        }
    )


def _node(node: StorageNode) -> Json:
    return compact(node.as_written() | {"devices": common.name_list(node.devices)})


def _device_set(spec: CephClusterSpec, device_set: DeviceSet) -> Json:
    claim = common.claim_spec(device_set.size, device_set.storage_class) | {"volumeMode": "Block"}
    pools = (*spec.block_pools, *spec.filesystems, *spec.object_stores)
    needs_zones = any(pool.failure_domain == "zone" for pool in pools)
    # Rook reads placement.osd only for disks of nodes, and spreads nothing by itself.
    placement = _role_placement(spec, "osd")
    # A volume stays in the zone where its OSD was prepared.
    prepared = ["rook-ceph-osd", "rook-ceph-osd-prepare"]
    preparing = [
        _spread("topology.kubernetes.io/zone", prepared, strictly=needs_zones),
        _spread("kubernetes.io/hostname", prepared),
    ]
    running = [_spread("kubernetes.io/hostname", ["rook-ceph-osd"])]
    return {
        "name": device_set.name,
        "count": device_set.count,
        "portable": device_set.portable,
        "encrypted": spec.cluster.storage.encrypted,
        "placement": placement | {"topologySpreadConstraints": running},
        "preparePlacement": placement | {"topologySpreadConstraints": preparing},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }


def _spread(key: str, apps: list[str], *, strictly: bool = False) -> Json:
    return {
        "maxSkew": 1,
        "topologyKey": key,
        "whenUnsatisfiable": "DoNotSchedule" if strictly else "ScheduleAnyway",
        "labelSelector": {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]},
    }
