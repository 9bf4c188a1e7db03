"""The hazards of KubernetesRookCephCluster."""

from dataclasses import replace

from moorage.blueprint import HazardType, general_hazards

FORMAT_ALL_DISKS = HazardType(
    "format-all-disks",
    raised_by="Nothing says which disks to use",
    effect="Rook formats every blank disk",
)
WIDEN_DISKS = HazardType(
    "widen-disks",
    raised_by="More disks or nodes, or another filter; `helmValues` that add a "
    "`metadataDevice` or wipe other clusters' disks",
    effect="Rook formats more disks",
)
TOO_FEW_NODES = HazardType(
    "too-few-nodes",
    raised_by="New copies, chunks, mons or managers that do not fit the nodes",
    effect="The pool is never whole, or the daemons do not start",
)
SINGLE_COPY = HazardType(
    "single-copy",
    raised_by="A pool with one copy",
    effect="One failed disk loses all of it",
)
SINGLE_MON = HazardType(
    "single-mon",
    raised_by="Going down to one mon",
    effect="Losing its store loses the cluster",
)
REMOVE_POOL = HazardType(
    "remove-pool",
    raised_by="Removing or renaming a pool, filesystem or store",
    effect="Its data is lost",
    condition="only without volumes, bucket claims or a block pool's snapshots",
)
UNPROTECT_POOLS = HazardType(
    "unprotect-pools",
    raised_by="Turning `preservePoolsOnDelete` off",
    effect="Deleting the object then erases its data at once",
)
CHANGE_ERASURE_CODING = HazardType(
    "change-erasure-coding",
    raised_by="Other chunk counts, or copies in place of chunks",
    effect="Ceph cannot re-encode a pool",
    overridable=False,
)
MOVE_DATA = HazardType(
    "move-data",
    raised_by="Another `failureDomain` or `deviceClass`; `helmValues` or a patch that name other "
    "pools, claims, data folders or another key store",
    effect="Ceph moves most of the pool's data, ignores the change, or starts without the data",
    condition="for a pool's spread, only if it is replicated and has `enableCrushUpdates`",
)
SHRINK_DEVICE_SET = HazardType(
    "shrink-device-set",
    raised_by="Fewer OSDs in a device set, or another name for it",
    effect="Rook moves no data off them, and leaves them running",
)
CHANGE_ENCRYPTION = HazardType(
    "change-encryption",
    raised_by="Changing `encrypted` under existing OSDs",
    effect="They stay as they are until each is made again",
)
CHANGE_NETWORK = HazardType(
    "change-network",
    raised_by="Changing `hostNetwork` or its address ranges",
    effect="Daemons move to other addresses, and mounted volumes can hang",
)
CHANGE_DATA_DIR = HazardType(
    "change-data-dir",
    raised_by="Another `dataDirHostPath`",
    effect="The mons do not find their stores",
    overridable=False,
)
RENAME_CLUSTER = HazardType(
    "rename-cluster",
    raised_by="Another name for the CephCluster",
    effect="An empty cluster replaces it",
    overridable=False,
)
SHARED_NAMESPACE = HazardType(
    "shared-namespace",
    raised_by="A second Ceph cluster in one namespace, as after renaming the manifest",
    effect="Rook looks after neither",
    overridable=False,
)
SHARED_DATA_DIR = HazardType(
    "shared-data-dir",
    raised_by="The `dataDirHostPath` of another Ceph cluster, as after moving the manifest",
    effect="One overwrites the other's mon stores",
)
SECOND_DEFAULT_CLASS = HazardType(
    "second-default-class",
    raised_by="A default class, while another is the default already",
    effect="Claims that name no class go to the newer one",
)
CHANGE_OPERATOR = HazardType(
    "change-operator",
    raised_by="Another `operatorNamespace`",
    effect="Existing volumes mount only while the old operator's drivers run",
)
DOWNGRADE_CEPH = HazardType(
    "downgrade-ceph",
    raised_by="A lower Ceph version",
    effect="The daemons may not read the newer data",
)
UNROTATED_KEYS = HazardType(
    "unrotated-keys",
    raised_by="Reaching Ceph 19.2.6 or 20.2.4 without raising `daemonKeyGeneration`",
    effect="Ceph stays in `HEALTH_ERR` and open to CVE-2025-30156, and the upgrade can stall",
)
OMITTED_VERSION = replace(
    general_hazards.OMITTED_VERSION,
    raised_by="No Rook or Ceph version in the manifest, while the default is not what runs",
)
ARM_CLEANUP = HazardType(
    "arm-cleanup",
    raised_by="`helmValues` that set `cleanupPolicy.confirmation`",
    effect="Rook stops looking after the cluster, and wipes its disks on deletion",
    overridable=False,
)
DESTROY_CEPH = HazardType(
    "destroy-ceph",
    raised_by="`destroy` without `--delete-data`",
    effect="The keys and maps that open the disks are lost all the same",
    overridable=False,
)
STORAGE_IN_USE = HazardType(
    "storage-in-use",
    raised_by="`destroy` while volumes, snapshots or buckets use the cluster",
    effect="Their users hang",
    overridable=False,
)
