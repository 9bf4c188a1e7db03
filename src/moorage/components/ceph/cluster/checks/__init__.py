"""Rules that span several fields, or several manifests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.base.notices import Notice, error, no_effect, warning
from moorage.base.objects import dig
from moorage.components.ceph.cluster.checks.daemons import check_daemons
from moorage.components.ceph.cluster.checks.memory import check_memory
from moorage.components.ceph.cluster.checks.settings import check_settings
from moorage.components.ceph.cluster.checks.versions import against_rook, check_versions
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.components.ceph.cluster.spec.pools import VolumeClass
from moorage.components.ceph.operator.spec import OperatorManifest, RookOperatorSpec
from moorage.components.ceph.pod_settings import check_pods
from moorage.components.shared import common
from moorage.components.shared.version_line import minor
from moorage.manifest import shapes
from moorage.manifest.envelope import Manifest

# The chart's lists, with the field that fills each. Helm replaces a list, and never merges it.
_REPLACED = {
    "cephBlockPools": "spec.blockPools",
    "cephFileSystems": "spec.filesystems",
    "cephObjectStores": "spec.objectStores",
    "cephClusterSpec.storage.nodes": "spec.cluster.storage.nodes",
    "cephClusterSpec.storage.storageClassDeviceSets": "spec.cluster.storage.deviceSets",
    "cephClusterSpec.storage.devices": "",
}


def check(manifest: ClusterManifest) -> Iterator[Notice]:
    spec = manifest.spec
    yield from check_versions(spec)
    yield from check_pods(manifest, spec.pods)
    yield from check_daemons(manifest)
    yield from check_memory(spec)
    yield from check_settings(manifest)
    yield from _pools(manifest)
    yield from _pool_companions(spec)
    yield from _overrides(manifest)
    yield from _classes(manifest)
    if not spec.enable_monitoring:
        yield from common.unused(manifest, "while enableMonitoring is false", "spec.monitoring")


def _overrides(manifest: ClusterManifest) -> Iterator[Notice]:
    overrides = manifest.spec.helm_values
    yield from common.check_chart_overrides(manifest, overrides)
    for path in ("cephClusterSpec", "cephClusterSpec.storage"):
        if not isinstance(dig(overrides, *path.split("."), default={}), dict):
            yield error(f"spec.helmValues.{path}", "must be a mapping")
    lists = {path: dig(overrides, *path.split(".")) for path in _REPLACED}
    nodes = lists["cephClusterSpec.storage.nodes"]
    for index, node in enumerate(nodes if isinstance(nodes, list) else ()):
        lists[f"cephClusterSpec.storage.nodes[{index}].devices"] = dig(node, "devices")
    for path, items in lists.items():
        if items is None:
            continue
        if not isinstance(items, list) or not all(
            dig(item, "name") or dig(item, "fullpath") for item in items
        ):
            yield error(f"spec.helmValues.{path}", "must be a list of mappings, each with a name")
        elif field := _REPLACED.get(path):
            yield from common.unused(manifest, f"because helmValues.{path} replaces it", field)


def _pools(manifest: ClusterManifest) -> Iterator[Notice]:
    spec = manifest.spec
    taken = {f"{one.name}-{part}" for one in spec.filesystems for part in ("metadata", "data0")}
    for index, pool in enumerate(spec.block_pools):
        if pool.name in taken:
            message = "is also the name of a filesystem's pool, and Ceph would mix their data"
            yield error(f"spec.blockPools[{index}].name", message, "Choose another")
    for index, store in enumerate(spec.object_stores):
        for key in ("dataPoolErasureDataChunks", "dataPoolErasureCodingChunks"):
            path = f"spec.objectStores[{index}].{key}"
            if store.data_pool_replicated_size and manifest.gives(path):
                message = "cannot go with dataPoolReplicatedSize: a pool has chunks or copies"
                yield error(path, message, "Remove one of them")
    for key, snapshots, pools in (
        ("block", spec.snapshot_classes.block, spec.block_pools),
        ("filesystem", spec.snapshot_classes.filesystem, spec.filesystems),
    ):
        if snapshots and not pools:
            yield no_effect(f"spec.snapshotClasses.{key}", f"without {key} storage to snapshot")
    block, filesystem = spec.snapshot_classes.block, spec.snapshot_classes.filesystem
    if block and filesystem and block.name == filesystem.name:
        yield error("spec.snapshotClasses.filesystem.name", "is also the block class's name")


def _pool_companions(spec: CephClusterSpec) -> Iterator[Notice]:
    for index, filesystem in enumerate(spec.filesystems):
        if not filesystem.active_standby and minor(spec.helm_chart_version) >= (1, 19):
            yield warning(
                f"spec.filesystems[{index}].activeStandby",
                "from Rook 1.19, false removes the standby metadata servers, so the filesystem "
                "stops whenever an active one does",
                "Leave it true",
            )
    pools = dict(spec.pools())
    if classed := [pool.name for pool in pools.values() if pool.device_class]:
        for path in (path for path, pool in pools.items() if not pool.device_class):
            yield warning(
                path,
                f"has no deviceClass while {classed[0]} has one, which confounds Ceph's "
                "autoscaler and balancer",
                "Give every pool a deviceClass",
            )


def _classes(manifest: ClusterManifest) -> Iterator[Notice]:
    paths: dict[str, str] = {}
    default = ""
    for path, wanted in manifest.spec.storage_classes():
        if not wanted.enabled:
            keys = (key for key in shapes.fields_of(type(wanted)) if key != "enabled")
            yield from common.unused(
                manifest, "while the class is not enabled", *(f"{path}.{key}" for key in keys)
            )
        elif not wanted.name:
            yield error(f"{path}.name", "is required", "Name the class, or set enabled: false")
        elif paths.setdefault(wanted.name, path) != path:
            yield error(f"{path}.name", f"is also the name of {paths[wanted.name]}")
        elif isinstance(wanted, VolumeClass) and wanted.is_default:
            if default:
                yield error(f"{path}.isDefault", f"{default} is the default already", "Keep one")
            default = wanted.name
    for path, name in manifest.spec.cluster.claim_classes():
        if name in paths:
            message = "is a class of this Ceph cluster, which cannot be stored on itself"
            yield error(path, message, "Use a class of your cloud, or of local volumes")


def cross_check(manifest: ClusterManifest, others: Sequence[Manifest[Any]]) -> Iterator[Notice]:
    for other in others:
        if isinstance(other.spec, RookOperatorSpec):
            yield from _against_operator(manifest.spec, other)
        elif isinstance(other.spec, CephClusterSpec) and other.namespace == manifest.namespace:
            message = f"also holds {other.name}, and Rook runs one Ceph cluster in a namespace"
            yield error("spec.namespace", message, "Give each a namespace of its own")


def _against_operator(spec: CephClusterSpec, operator: OperatorManifest) -> Iterator[Notice]:
    if spec.operator_namespace not in (None, operator.namespace):
        yield error(
            "spec.operatorNamespace",
            f"is {spec.operator_namespace}, but the operator {operator.name} runs in "
            f"{operator.namespace}, so no driver would serve the classes",
            f"Set it to {operator.namespace}",
        )
    version = operator.spec.operator_version
    if minor(spec.helm_chart_version) != minor(version):
        yield error(
            "spec.helmChartVersion",
            f"{spec.helm_chart_version} is of another minor version than the operator's {version}",
            "Give both the same version",
        )
    elif version != spec.helm_chart_version:
        yield from against_rook(spec, version)
    csi = operator.spec.csi
    for path, wanted in spec.storage_classes():
        driver = "rbd" if path.startswith("spec.blockPools") else "cephfs"
        # With disableCsiDriver the driver is someone else's, which only the cluster can tell.
        is_off = not csi.disable_csi_driver and not csi.enabled[driver]
        if isinstance(wanted, VolumeClass) and wanted.enabled and is_off:
            yield error(
                path,
                f"could provision nothing: the operator {operator.name} has no {driver} driver",
                f"Set its csi.enable{driver.capitalize()}Driver: true",
            )
