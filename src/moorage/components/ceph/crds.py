"""The custom resources of Rook and its neighbours, and the built-in kinds that rules read."""

from moorage.base.objects import Query
from moorage.blueprint import Crd

_ROOK = (
    "Install Rook: add a KubernetesRookCephOperator manifest to this run "
    "(`moorage init KubernetesRookCephOperator` writes one)"
)
_SNAPSHOTS = "Install the CSI snapshot CRDs and controller first, or leave snapshotClasses out"


def _rook(kind: str) -> Crd:
    return Crd("ceph.rook.io", "v1", kind, f"{kind.lower()}s", advice=_ROOK)


def _csi(kind: str) -> Crd:
    return Crd("csi.ceph.io", "v1", kind, f"{kind.lower()}s")


CLUSTER = _rook("CephCluster")
BLOCK_POOL = _rook("CephBlockPool")
FILESYSTEM = _rook("CephFilesystem")
SUBVOLUME_GROUP = _rook("CephFilesystemSubVolumeGroup")
OBJECT_STORE = _rook("CephObjectStore")
ROOK = (CLUSTER, BLOCK_POOL, FILESYSTEM, SUBVOLUME_GROUP, OBJECT_STORE)
RADOS_NAMESPACE = _rook("CephBlockPoolRadosNamespace")

DRIVER = _csi("Driver")
CSI_CONFIG = _csi("OperatorConfig")
CLIENT_PROFILE = _csi("ClientProfile")
CONNECTION = _csi("CephConnection")

BUCKET_CLAIM = Crd("objectbucket.io", "v1alpha1", "ObjectBucketClaim", "objectbucketclaims")
SNAPSHOT_CLASS = Crd(
    "snapshot.storage.k8s.io",
    "v1",
    "VolumeSnapshotClass",
    "volumesnapshotclasses",
    namespaced=False,
    advice=_SNAPSHOTS,
)

SNAPSHOT_CONTENTS = Query(SNAPSHOT_CLASS.api_version, "VolumeSnapshotContent")
STORAGE_CLASSES = Query("storage.k8s.io/v1", "StorageClass")
CSI_DRIVERS = Query("storage.k8s.io/v1", "CSIDriver")
VOLUMES = Query("v1", "PersistentVolume")
NODES = Query("v1", "Node")
