"""Block pools, filesystems and object stores as chart values.

An item of ours replaces the chart's sample item whole, so all that a class needs is written here.
"""

from __future__ import annotations

import json

from moorage.base.objects import Json, compact
from moorage.components.ceph import versions
from moorage.components.ceph.cluster.build.daemons import rook_placement
from moorage.components.ceph.cluster.spec import ClusterManifest
from moorage.components.ceph.cluster.spec.pools import (
    BlockPool,
    Filesystem,
    ObjectStore,
    Pooled,
    SnapshotClass,
    StorageClass,
    VolumeClass,
)
from moorage.components.ceph.pod_settings import pod_labels
from moorage.components.shared import common
from moorage.components.shared.version_line import minor

MDS_RESOURCES = {"requests": {"cpu": "1000m", "memory": "4Gi"}, "limits": {"memory": "4Gi"}}
GATEWAY_RESOURCES = {"requests": {"cpu": "1000m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}}
FS_TYPE = "csi.storage.k8s.io/fstype"
CHARTS_PARAMETERS = ("clusterID", "pool", "fsName", "objectStoreName", "objectStoreNamespace")


def pool_values(manifest: ClusterManifest) -> Json:
    spec = manifest.spec
    snapshots = {
        "cephBlockPoolsVolumeSnapshotClass": spec.snapshot_classes.block,
        "cephFileSystemVolumeSnapshotClass": spec.snapshot_classes.filesystem,
    }
    # Empty lists too: without them the chart makes its samples, and a default class.
    return {
        "cephBlockPools": [_block_pool(manifest, pool) for pool in spec.block_pools],
        "cephFileSystems": [_filesystem(manifest, filesystem) for filesystem in spec.filesystems],
        "cephObjectStores": [_object_store(manifest, store) for store in spec.object_stores],
    } | {key: _snapshot_class(manifest, one) for key, one in snapshots.items() if one}


def object_metadata(manifest: ClusterManifest) -> Json:
    labels = common.chart_labels(manifest)
    return compact({"labels": labels, "annotations": manifest.metadata.annotations})


def _spread(item: Pooled) -> Json:
    return compact({"failureDomain": item.failure_domain, "deviceClass": item.device_class})


def _replicated(item: Pooled, size: int) -> Json:
    pool = _spread(item) | {"replicated": {"size": size, "requireSafeReplicaSize": size > 1}}
    return pool | {"enableCrushUpdates": True} if item.enable_crush_updates else pool


def _server(manifest: ClusterManifest, resources: Json) -> Json:
    # Rook applies neither placement.all nor labels.all to metadata servers and gateways.
    pods = manifest.spec.pods
    return compact(
        {
            "labels": pod_labels(manifest, pods),
            "annotations": pods.annotations,
            "resources": resources,
            "priorityClassName": pods.priority_class_name or "system-cluster-critical",
            "placement": rook_placement(manifest.spec.cluster.placement.all),
        }
    )


def _block_pool(manifest: ClusterManifest, pool: BlockPool) -> Json:
    parameters = {"imageFormat": "2", "imageFeatures": "layering"} | _secrets(manifest, "rbd")
    if pool.storage_class:
        parameters[FS_TYPE] = pool.storage_class.fs_type
    storage_class = _class(manifest, pool.storage_class, parameters)
    version = manifest.spec.helm_chart_version
    if "labels" in storage_class and minor(version) >= (1, 18):
        # The tested charts need text here, and crash on a map. An untested one may need either.
        labels = storage_class.pop("labels")
        if version in versions.CHART_VERSIONS:
            storage_class["labels"] = json.dumps(labels)
    spec = _replicated(pool, pool.replicated_size)
    return {"name": pool.name, "spec": spec, "storageClass": storage_class}


def _filesystem(manifest: ClusterManifest, filesystem: Filesystem) -> Json:
    data_pool = _replicated(filesystem, filesystem.data_pool_replicated_size)
    servers = {
        "activeCount": filesystem.active_mds_count,
        "activeStandby": filesystem.active_standby,
        **_server(manifest, filesystem.mds_resources.over(MDS_RESOURCES)),
    }
    parameters = _secrets(manifest, "cephfs") | {FS_TYPE: "ext4"}  # as the chart's own class has
    return {
        "name": filesystem.name,
        "spec": {
            "metadataPool": _replicated(filesystem, filesystem.metadata_pool_replicated_size),
            "dataPools": [{"name": "data0", **data_pool}],
            "metadataServer": servers,
            "preserveFilesystemOnDelete": True,
        },
        "storageClass": _class(manifest, filesystem.storage_class, parameters),
    }


def _object_store(manifest: ClusterManifest, store: ObjectStore) -> Json:
    if store.data_pool_replicated_size:
        data_pool = _replicated(store, store.data_pool_replicated_size)
    else:
        chunks = {
            "dataChunks": store.data_pool_erasure_data_chunks,
            "codingChunks": store.data_pool_erasure_coding_chunks,
        }
        data_pool = _spread(store) | {"erasureCoded": chunks}
    gateway = {
        "port": store.gateway_port,
        "instances": store.gateway_instances,
        **_server(manifest, store.gateway_resources.over(GATEWAY_RESOURCES)),
    }
    return {
        "name": store.name,
        "spec": {
            "metadataPool": _replicated(store, store.metadata_pool_replicated_size),
            "dataPool": data_pool | {"parameters": {"bulk": "true"}},
            "preservePoolsOnDelete": store.preserve_pools_on_delete,
            "gateway": gateway,
        },
        "storageClass": _class(manifest, store.storage_class, {"region": "us-east-1"}),
    }


def _secrets(manifest: ClusterManifest, driver_type: str) -> dict[str, str]:
    """Rook makes these in the cluster's namespace, wherever the operator runs."""
    roles = {"provisioner": "provisioner", "controller-expand": "provisioner", "node-stage": "node"}
    if minor(manifest.spec.helm_chart_version) >= versions.CSI_OPERATOR_SINCE:
        roles["controller-publish"] = "provisioner"
    parameters = {}
    for call, role in roles.items():
        parameters[f"csi.storage.k8s.io/{call}-secret-name"] = f"rook-csi-{driver_type}-{role}"
        parameters[f"csi.storage.k8s.io/{call}-secret-namespace"] = manifest.namespace
    return parameters


def _class(manifest: ClusterManifest, wanted: StorageClass | None, parameters: Json) -> Json:
    if not wanted or not wanted.enabled:
        return {"enabled": False}  # the templates crash without the block
    values: Json = {
        "enabled": True,
        "name": wanted.name,
        "reclaimPolicy": wanted.reclaim_policy,
        "volumeBindingMode": wanted.volume_binding_mode,
        "parameters": parameters | wanted.parameters,
    }
    if isinstance(wanted, VolumeClass):
        values |= {
            "isDefault": wanted.is_default,
            # As text: the templates replace a real false with their default, true.
            "allowVolumeExpansion": str(wanted.allow_volume_expansion).lower(),
            "mountOptions": wanted.mount_options,
        }
    return compact(values) | object_metadata(manifest)


def _snapshot_class(manifest: ClusterManifest, wanted: SnapshotClass) -> Json:
    return {"enabled": True} | wanted.as_written() | object_metadata(manifest)
