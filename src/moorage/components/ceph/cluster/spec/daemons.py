"""The model of `spec.cluster`: Ceph's own daemons, their disks and their network."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from moorage.components.ceph.fields import Device, DiskPattern, HostPath
from moorage.manifest.fields import (
    Cidr,
    DnsLabel,
    LabelValue,
    ObjectName,
    Placement,
    Resources,
    Size,
    matches,
    unique,
)
from moorage.manifest.model import Model, all_defaults


class MonVolume(Model):
    enabled: bool = True
    """false keeps the stores on the nodes, under dataDirHostPath."""
    storage_class: ObjectName | None = None
    """A class that Ceph does not provide. Defaults to that of the first portable device set."""
    size: Size = "10Gi"
    """The size of each mon's claim."""


class Mon(Model):
    count: Annotated[int, Field(ge=1, le=9)] = 3
    """How many mons hold the cluster map. More than half must be up, so choose an odd number."""
    allow_multiple_per_node: bool = False
    """Let mons share a node. For tests only."""
    volume: MonVolume | None = None
    """Keep each mon's store on a volume claim, so that it outlives its node.

    This is the default with a portable device set. Rook replaces running mons to change it.
    """


class MgrModule(Model):
    name: Annotated[str, matches(r"[a-z][a-z0-9_]*", "a module's name such as pg_autoscaler", 63)]
    """The module's name in Ceph."""
    enabled: bool = True
    """false turns it off. One that is taken off the list stays as it is."""


class Mgr(Model):
    count: Annotated[int, Field(ge=1, le=5)] = 2
    """How many managers run. One is active."""
    allow_multiple_per_node: bool = False
    """Let managers share a node."""
    modules: Annotated[list[MgrModule], unique()] = []
    """Manager modules to turn on or off, in place of the chart's list."""


class StorageNode(Model):
    name: Annotated[LabelValue, Field(min_length=1)]
    """The node's kubernetes.io/hostname label."""
    devices: Annotated[list[Device], unique(str)] = []
    """The disks to format, as sdb or /dev/disk/by-id/NAME."""
    device_filter: DiskPattern | None = None
    """Format this node's blank disks whose names match."""
    device_path_filter: DiskPattern | None = None
    """Format this node's blank disks that have a matching path."""


class DeviceSet(Model):
    name: Annotated[DnsLabel, Field(max_length=40)]
    """Names the set and its claims."""
    count: Annotated[int, Field(ge=1, le=9999)] = 3
    """How many OSDs, each on a claim of its own. It can grow, but not shrink."""
    size: Size
    """The size of each claim. It can grow, but not shrink."""
    storage_class: ObjectName
    """A class of block volumes, best one with volumeBindingMode WaitForFirstConsumer."""
    portable: bool = True
    """Whether a volume can follow its OSD to another node. Turn it off for local volumes."""


class Storage(Model):
    use_all_nodes: bool | None = None
    """Look for disks on every node. Defaults to true, unless only nodes or deviceSets select."""
    use_all_devices: bool | None = None
    """Format every blank disk that no list or filter rules out. Writing true is consent to that."""
    device_filter: DiskPattern | None = None
    """Format the blank disks whose names match, as ^sd[b-z]$."""
    device_path_filter: DiskPattern | None = None
    """Format the blank disks that have a matching path, as ^/dev/disk/by-id/nvme-."""
    nodes: Annotated[list[StorageNode], unique()] = []
    """Use only these nodes' disks."""
    device_sets: Annotated[list[DeviceSet], unique()] = []
    """OSDs on volume claims, for clouds, where nodes get replaced."""
    encrypted: bool = False
    """Encrypt the OSDs at rest. Needs whole disks or claims, and is fixed when an OSD is made."""

    @property
    def has_filter(self) -> bool:
        return bool(self.device_filter or self.device_path_filter)

    @property
    def portable_class(self) -> str | None:
        """A local volume is lost with its node, and a class of them may have none to spare."""
        return next((one.storage_class for one in self.device_sets if one.portable), None)

    @property
    def takes_all_nodes(self) -> bool:
        if self.use_all_nodes is not None:
            return self.use_all_nodes
        asks_for_disks = self.has_filter or bool(self.use_all_devices)
        return not self.nodes and (asks_for_disks or not self.device_sets)

    @property
    def unfiltered_nodes(self) -> list[StorageNode]:
        """The listed nodes for which nothing says which disks."""
        return [
            node
            for node in self.nodes
            if not (
                node.devices or node.device_filter or node.device_path_filter or self.has_filter
            )
        ]

    @property
    def leaves_disks_open(self) -> bool:
        """Whether useAllDevices decides for some node."""
        return (self.takes_all_nodes and not self.has_filter) or bool(self.unfiltered_nodes)

    @property
    def takes_all_devices(self) -> bool:
        return self.leaves_disks_open if self.use_all_devices is None else self.use_all_devices


class DaemonResources(Model):
    mon: Resources = all_defaults()
    """Defaults: requests 1 CPU and 1Gi, limit 2Gi."""
    mgr: Resources = all_defaults()
    """Defaults: requests 500m and 512Mi, limit 1Gi."""
    osd: Resources = all_defaults()
    """For each OSD. Defaults: requests 1 CPU and 4Gi, limit 4Gi. The least is 1120Mi."""


class DaemonPlacement(Model):
    all: Placement = all_defaults()
    """For every daemon, with metadata servers, gateways and the toolbox."""
    mon: Placement = all_defaults()
    """For the mons, on top of `all`."""
    mgr: Placement = all_defaults()
    """For the managers, on top of `all`."""
    osd: Placement = all_defaults()
    """For the OSDs, on top of `all`. Disks are formatted only on these nodes."""


class Network(Model):
    enable_encryption: bool = False
    """Encrypt Ceph's traffic. Nodes that mount volumes need Linux 5.11."""
    enable_compression: bool = False
    """Compress Ceph's traffic. Nodes that mount volumes need Linux 5.11."""
    require_msgr2: bool = False
    """Refuse Ceph's older protocol. Nodes that mount volumes need Linux 5.11."""
    host_network: bool = False
    """Run the daemons on the nodes' network. Decide at creation."""
    public_ranges: list[Cidr] = []
    """With hostNetwork: the addresses on which clients reach the daemons."""
    cluster_ranges: list[Cidr] = []
    """With hostNetwork: the addresses on which OSDs replicate."""


class Daemons(Model):
    data_dir_host_path: HostPath = "/var/lib/rook"
    """Where nodes keep the mon stores and logs. It can never change. One for each cluster."""
    mon: Mon = all_defaults()
    """The monitors."""
    mgr: Mgr = all_defaults()
    """The managers."""
    storage: Storage = all_defaults()
    """Which disks or claims become OSDs."""
    resources: DaemonResources = all_defaults()
    """CPU and memory by daemon. A default gives way to a value that you set."""
    placement: DaemonPlacement = all_defaults()
    """Which nodes the daemons run on."""
    network: Network = all_defaults()
    """How the daemons and their clients connect."""
    daemon_key_generation: Annotated[int, Field(ge=1, le=4294967295)] | None = None
    """Raise it to have the daemons restart with new cephx keys. The first keys are generation 1."""

    def claim_classes(self) -> Iterator[tuple[str, str]]:
        """The classes that Ceph's own volumes come from, each with its path."""
        if self.mon.volume and self.mon.volume.enabled and self.mon.volume.storage_class:
            yield "spec.cluster.mon.volume.storageClass", self.mon.volume.storage_class
        for index, one in enumerate(self.storage.device_sets):
            yield f"spec.cluster.storage.deviceSets[{index}].storageClass", one.storage_class
