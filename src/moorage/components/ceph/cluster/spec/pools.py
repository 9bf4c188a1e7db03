"""The models of block pools, filesystems, object stores and their classes."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from moorage.components.ceph.fields import Copies, MountOption, Setting
from moorage.manifest.fields import DnsLabel, Port, Resources, matches
from moorage.manifest.model import Model, all_defaults

FailureDomain = Literal[
    "osd", "host", "chassis", "rack", "row", "pdu", "pod", "room", "datacenter", "zone", "region"
]
DeviceClass = Annotated[str, matches(r"[A-Za-z][-\w]*", "a device class such as ssd", 63)]
ParameterName = Annotated[str, matches(r"[A-Za-z][-\w./]*", "a name such as imageFeatures")]
NOT_FOR_BUCKETS = ("isDefault", "allowVolumeExpansion")


class StorageClass(Model):
    enabled: bool = True
    """Make the class."""
    name: DnsLabel | None = None
    """The class's name, unique in the Kubernetes cluster. Required while it is enabled."""
    reclaim_policy: Literal["Delete", "Retain"] = "Delete"
    """Whether the data goes with its claim. A change replaces the class, and spares old claims."""
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    """When a claim is provisioned. A change replaces the class."""
    parameters: dict[ParameterName, Setting] = {}
    """For the provisioner, over moorage's own, as imageFeatures. A change replaces the class."""


class BucketClass(StorageClass):
    @model_validator(mode="before")
    @classmethod
    def _has_no_volume_settings(cls, given: Any) -> Any:
        for key in NOT_FOR_BUCKETS:
            if isinstance(given, dict) and key in given:
                raise ValueError(f"{key} is for volumes, and this class makes buckets. Remove it")
        return given


class VolumeClass(StorageClass):
    is_default: bool = False
    """Serve the claims that name no class."""
    allow_volume_expansion: bool = True
    """Let claims grow."""
    mount_options: list[MountOption] = []
    """Options with which new volumes are mounted."""


class BlockClass(VolumeClass):
    fs_type: Literal["ext4", "xfs"] = "ext4"
    """The filesystem of new volumes. A change replaces the class."""


class Pooled(Model):
    name: DnsLabel
    """Its name in Kubernetes and in Ceph. Another name is another, empty one."""
    failure_domain: FailureDomain = "host"
    """No two copies or chunks share one of these."""
    device_class: DeviceClass | None = None
    """Use only the OSDs of this class: hdd, ssd or nvme."""
    enable_crush_updates: bool = False
    """Let a changed failureDomain or deviceClass move the data of existing replicated pools."""


class BlockPool(Pooled):
    replicated_size: Copies = 3
    """How many copies are kept."""
    storage_class: BlockClass | None = None
    """A class of ReadWriteOnce volumes in this pool."""


class Filesystem(Pooled):
    metadata_pool_replicated_size: Copies = 3
    """How many copies of the metadata are kept."""
    data_pool_replicated_size: Copies = 3
    """How many copies of the data are kept."""
    active_mds_count: Annotated[int, Field(ge=1, le=10)] = 1
    """Active metadata servers."""
    active_standby: bool = True
    """Run as many standby servers, with warm caches. Before Rook 1.19, false leaves them cold."""
    mds_resources: Resources = all_defaults()
    """For each metadata server. Defaults: requests 1 CPU and 4Gi, limit 4Gi."""
    storage_class: VolumeClass | None = None
    """A class of ReadWriteMany volumes in this filesystem."""


class ObjectStore(Pooled):
    name: Annotated[DnsLabel, Field(max_length=38)]
    """Its name in Kubernetes and in Ceph. Another name is another, empty store."""
    metadata_pool_replicated_size: Copies = 3
    """How many copies of the bucket indexes are kept."""
    data_pool_erasure_data_chunks: Annotated[int, Field(ge=2, le=16)] = 2
    """How many chunks an object is split into. It can never change."""
    data_pool_erasure_coding_chunks: Annotated[int, Field(ge=1, le=8)] = 1
    """How many chunks may be lost. It can never change."""
    data_pool_replicated_size: Copies | None = None
    """Keep this many whole copies in place of erasure coding. Decide at creation."""
    preserve_pools_on_delete: bool = True
    """Keep the data in Ceph if the store is deleted."""
    gateway_port: Port = 80
    """The port of the S3 Service."""
    gateway_instances: Annotated[int, Field(ge=1, le=10)] = 1
    """How many gateways serve it."""
    gateway_resources: Resources = all_defaults()
    """For each gateway. Defaults: requests 1 CPU and 1Gi, limit 2Gi."""
    storage_class: BucketClass | None = None
    """A class for ObjectBucketClaims."""


class SnapshotClass(Model):
    name: DnsLabel
    """The VolumeSnapshotClass's name."""
    is_default: bool = False
    """Serve this driver's snapshots that name no class."""
    deletion_policy: Literal["Delete", "Retain"] = "Delete"
    """Whether the snapshot in Ceph goes with its VolumeSnapshot."""


class SnapshotClasses(Model):
    block: SnapshotClass | None = None
    """For the volumes of every block pool."""
    filesystem: SnapshotClass | None = None
    """For the volumes of every filesystem."""
