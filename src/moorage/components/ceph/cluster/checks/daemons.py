"""Rules that span the fields of `spec.cluster`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from moorage.base.notices import Notice, error, no_effect, warning
from moorage.base.objects import dig
from moorage.components.ceph.cluster.build.daemons import mon_class, wanted_mount_mode
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.components.ceph.cluster.spec.daemons import Storage
from moorage.components.shared import common

_STORAGE = "spec.cluster.storage"
_CEPHS_OWN_FOLDERS = ("/etc/ceph", "/rook", "/var/log/ceph")
_PARTITION_OR_LOGICAL_VOLUME = re.compile(
    r"(/dev/)?((sd|vd|xvd|hd)[a-z]+\d+|(nvme\d+n|mmcblk|loop|md)\d+p\d+)"
    r"|/dev/disk/(by-part(uuid|label)/.+|.+-part\d+|by-id/dm-uuid-LVM-.+)"
    r"|/dev/(?!disk/|mapper/|md/)[^/]+/[^/]+"
)


def check_daemons(manifest: ClusterManifest) -> Iterator[Notice]:
    daemons = manifest.spec.cluster
    yield from _contradictions(daemons.storage)
    yield from _encrypted_devices(daemons.storage)
    yield from _mount_modes(manifest.spec)
    yield from _mon_volume(manifest)
    for folder in filter(
        PurePosixPath(daemons.data_dir_host_path).is_relative_to, _CEPHS_OWN_FOLDERS
    ):
        message = f"Ceph's pods have a use of their own for {folder}"
        yield error("spec.cluster.dataDirHostPath", message, "Use a folder such as /var/lib/rook")
    if (
        daemons.network.host_network
        and daemons.mon.allow_multiple_per_node
        and daemons.mon.count > 1
    ):
        message = "makes Rook refuse to start the mons, which with hostNetwork need a node each"
        yield error("spec.cluster.mon.allowMultiplePerNode", message, "Remove it")
    if not dig(manifest.spec.helm_values, "cephClusterSpec", "storage"):
        yield from _idle_selection(daemons.storage)
        if daemons.storage.use_all_devices is None and daemons.storage.leaves_disks_open:
            yield warning(
                _STORAGE,
                "nothing says which disks to use, so Rook would format every blank one. `apply` "
                "and `export` refuse that",
                "Choose the disks, or consent with useAllDevices: true",
            )
    if (mons := daemons.mon.count) <= 2:
        yield warning("spec.cluster.mon.count", f"with {mons}, losing one mon stops Ceph", "Use 3")
    elif mons % 2 == 0:
        yield warning("spec.cluster.mon.count", f"{mons} survive no more failures than {mons - 1}")
    if daemons.mgr.count > 2:
        yield warning("spec.cluster.mgr.count", "Rook supports one or two managers")
    if not daemons.network.host_network:
        ranges = (f"spec.cluster.network.{side}Ranges" for side in ("public", "cluster"))
        yield from common.unused(manifest, "while hostNetwork is false", *ranges)
    everywhere = daemons.placement.all.node_selector
    for role in ("mon", "mgr", "osd"):
        for key, value in getattr(daemons.placement, role).node_selector.items():
            if everywhere.get(key, value) != value:
                yield error(
                    f'spec.cluster.placement.{role}.nodeSelector["{key}"]',
                    f"no node can have both this and the {everywhere[key]!r} of placement.all",
                )


def _mon_volume(manifest: ClusterManifest) -> Iterator[Notice]:
    volume, path = manifest.spec.cluster.mon.volume, "spec.cluster.mon.volume"
    if volume and not volume.enabled:
        fields = (f"{path}.storageClass", f"{path}.size")
        yield from common.unused(manifest, "while the volume is not enabled", *fields)
    elif volume and not mon_class(manifest.spec):
        message = "is required without a portable device set"
        yield error(f"{path}.storageClass", message, "Name a class, or set enabled: false")


def _encrypted_devices(storage: Storage) -> Iterator[Notice]:
    for index, node in enumerate(storage.nodes if storage.encrypted else ()):
        for device in filter(_PARTITION_OR_LOGICAL_VOLUME.fullmatch, node.devices):
            yield error(
                f"{_STORAGE}.nodes[{index}].devices",
                f"Rook would pass over {device}: it encrypts no partition or logical volume",
                "List whole disks, or turn `encrypted` off",
            )


def _mount_modes(spec: CephClusterSpec) -> Iterator[Notice]:
    """Mount options that undo the mode which `cluster.network` calls for."""
    if not (mode := wanted_mount_mode(spec)):
        return
    refused = ("ms_mode=legacy", "ms_mode=crc") if mode == "secure" else ("ms_mode=legacy",)
    for index, filesystem in enumerate(spec.filesystems):
        options = filesystem.storage_class.mount_options if filesystem.storage_class else []
        for option in (one for one in options if one in refused):
            path = f"spec.filesystems[{index}].storageClass.mountOptions"
            yield error(path, f"Ceph would refuse mounts with {option}", "Remove that option")
    keys = ("cephClusterSpec", "csi", "cephfs", "kernelMountOptions")
    given = dig(spec.helm_values, *keys)
    if given is not None and "ms_mode=" not in str(given):
        yield warning(
            f"spec.helmValues.{'.'.join(keys)}",
            "replaces the option without which kernels cannot mount this Ceph's filesystems",
            f"Add ms_mode={mode} to it",
        )


def _contradictions(storage: Storage) -> Iterator[Notice]:
    """Rook obeys one selector for a node, and says nothing about the rest."""
    if storage.nodes and storage.use_all_nodes:
        message = "makes Rook ignore `nodes`, and format disks on every node"
        yield error(f"{_STORAGE}.useAllNodes", message, "Remove it, or remove `nodes`")
    if storage.device_filter and storage.device_path_filter:
        message = "would be ignored beside deviceFilter"
        yield error(f"{_STORAGE}.devicePathFilter", message, "Keep one of them")
    for index, node in enumerate(storage.nodes):
        path = f"{_STORAGE}.nodes[{index}]"
        if sum(map(bool, (node.devices, node.device_filter, node.device_path_filter))) > 1:
            message = "has more than one of devices, deviceFilter and devicePathFilter"
            yield error(path, f"{message}, and Rook obeys only the first", "Keep one of them")
        elif node.device_path_filter and storage.device_filter:
            message = f"would lose to {_STORAGE}.deviceFilter, which every node inherits"
            yield error(f"{path}.devicePathFilter", message, "Move that filter to the other nodes")


def _idle_selection(storage: Storage) -> Iterator[Notice]:
    fix = "Give a deviceFilter, nodes with devices, deviceSets or useAllDevices: true"
    by_rule = storage.takes_all_nodes and (storage.has_filter or storage.takes_all_devices)
    if not (by_rule or storage.nodes or storage.device_sets):
        if not storage.takes_all_nodes:
            fix = "List nodes or deviceSets, or set useAllNodes: true"
        yield error(_STORAGE, "selects no disk, so Ceph could store nothing", fix)
        return
    if not storage.takes_all_devices:
        for node in storage.unfiltered_nodes:
            path = f"{_STORAGE}.nodes[{storage.nodes.index(node)}]"
            yield error(path, "selects no disk", "Give it devices or a filter")
    if storage.use_all_nodes and not by_rule and not storage.nodes:
        yield no_effect(f"{_STORAGE}.useAllNodes", "without a filter or useAllDevices")
    if storage.use_all_devices and not storage.leaves_disks_open:
        yield no_effect(f"{_STORAGE}.useAllDevices", "here: lists and filters come first")
    inherits = storage.takes_all_nodes or any(
        not (node.devices or node.device_filter or node.device_path_filter)
        for node in storage.nodes
    )
    if storage.has_filter and not inherits:
        key = "deviceFilter" if storage.device_filter else "devicePathFilter"
        yield no_effect(f"{_STORAGE}.{key}", "here: no node is left to inherit it")
