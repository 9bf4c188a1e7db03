"""The changes that are refused, and their harmless neighbours that are not."""

import pytest

from moorage.base.objects import merge
from moorage.components.ceph.crds import CLUSTER as CLUSTER_CRD
from tests.ceph.findings import hazards, said
from tests.ceph.samples import (
    DEVICE_SET,
    OLD_CEPH,
    OLDEST,
    ceph,
    listed,
    rook,
    sets,
    storage,
)
from tests.support.manifests import blueprint, rendered


def with_status(document, status):
    """The live objects of a manifest, with what Rook reports on its CephCluster."""
    return [
        item | {"status": status} if item["kind"] == "CephCluster" else item
        for item in rendered(document)
    ]


def patch(release, values):
    return {"target": {"kind": "HelmRelease", "name": release}, "merge": values}


BASE = ceph()
POOL, FILESYSTEM, STORE = "blockPools[0]", "filesystems[0]", "objectStores[0]"
ALL_DISKS = storage(useAllDevices=True)
SINGLE = ceph({f"{POOL}.replicatedSize": 1})
SELECTED = ceph({"cluster.placement.osd.nodeSelector": {"disks": "yes"}})
TOLERANT = ceph({"cluster.placement.all.tolerations": [{"operator": "Exists"}]})
MON_VOLUME = ceph({"cluster.mon.volume": {"storageClass": "gp3"}})
WIPING = {"cephClusterSpec": {"cleanupPolicy": {"confirmation": "yes-really-destroy-data"}}}

CHANGES = {
    "a new cluster": (None, BASE, []),
    "no change": (BASE, BASE, []),
    "every disk by default": (None, storage(), ["format-all-disks"]),
    "every disk of a listed node": (None, storage(nodes=[{"name": "a"}]), ["format-all-disks"]),
    "every disk by Rook's magic filter": (None, storage(deviceFilter="all"), ["format-all-disks"]),
    "every disk with consent": (None, ALL_DISKS, []),
    "every disk, as before": (storage(), storage(), []),
    "from a filter to every disk": (BASE, ALL_DISKS, ["widen-disks"]),
    "another filter": (BASE, storage(deviceFilter="^sd"), ["widen-disks"]),
    "from every disk to a filter": (ALL_DISKS, BASE, []),
    "one more disk": (listed(a=["sdb"]), listed(a=["sdb", "sdc"]), ["widen-disks"]),
    "one more node": (listed(a=["sdb"]), listed(a=["sdb"], b=["sdb"]), ["widen-disks"]),
    "the same disk by its path": (listed(a=["sdb"]), listed(a=["/dev/sdb"]), []),
    "a list within the filter": (BASE, listed(a=["sdb", "sdc"]), []),
    "a list beyond the filter": (BASE, listed(a=["sda"]), ["widen-disks"]),
    "dropping a node selector": (SELECTED, BASE, ["widen-disks"]),
    "adding a node selector": (BASE, SELECTED, []),
    "tolerating more": (BASE, TOLERANT, ["widen-disks"]),
    "disks by helmValues": (
        BASE,
        ceph(helmValues={"cephClusterSpec": {"storage": {"deviceFilter": "."}}}),
        ["widen-disks"],
    ),
    "a metadata device": (
        BASE,
        ceph({"helmValues.cephClusterSpec.storage.config.metadataDevice": "nvme0n1"}),
        ["widen-disks"],
    ),
    "other clusters' disks": (
        None,
        ceph({"helmValues.cephClusterSpec.cleanupPolicy.wipeDevicesFromOtherClusters": True}),
        ["widen-disks"],
    ),
    "encrypting disks": (BASE, ceph({"cluster.storage.encrypted": True}), ["change-encryption"]),
    "encrypting claims": (
        sets(),
        storage(deviceSets=[DEVICE_SET], encrypted=True),
        ["change-encryption"],
    ),
    "more and larger claims": (sets(), sets(count=4, size="1Ti"), []),
    "fewer claims": (sets(), sets(count=2), ["shrink-device-set"]),
    "a renamed set": (sets(), sets(name="other"), ["shrink-device-set"]),
    "smaller claims of another class": (
        sets(),
        sets(size="1Gi", storageClass="io2"),
        ["change-storage-class", "shrink-volume"],
    ),
    "a smaller mon volume": (
        MON_VOLUME,
        ceph({"cluster.mon.volume": {"storageClass": "gp3", "size": "1Gi"}}),
        ["shrink-volume"],
    ),
    "removing a pool": (BASE, ceph(blockPools=[]), ["remove-pool"]),
    "renaming a filesystem": (BASE, ceph({f"{FILESYSTEM}.name": "other"}), ["remove-pool"]),
    "removing a store": (BASE, ceph(objectStores=[]), ["remove-pool"]),
    "a new pool of one copy": (None, SINGLE, ["single-copy"]),
    "down to one copy": (BASE, ceph({f"{STORE}.metadataPoolReplicatedSize": 1}), ["single-copy"]),
    "one copy, as before": (SINGLE, SINGLE, []),
    "other chunks": (
        BASE,
        ceph({f"{STORE}.dataPoolErasureDataChunks": 7}),
        ["change-erasure-coding!"],
    ),
    "from chunks to copies": (
        BASE,
        ceph({f"{STORE}.dataPoolReplicatedSize": 5}),
        ["change-erasure-coding!"],
    ),
    "a domain that Rook would ignore": (
        BASE,
        ceph({f"{POOL}.failureDomain": "rack"}),
        ["move-data!"],
    ),
    "a device class that Rook would ignore": (
        BASE,
        ceph({f"{POOL}.deviceClass": "nvme"}),
        ["move-data!"],
    ),
    "a domain with crush updates": (
        BASE,
        ceph({f"{POOL}.failureDomain": "rack", f"{POOL}.enableCrushUpdates": True}),
        ["move-data"],
    ),
    "an erasure-coded pool's domain": (
        BASE,
        ceph({f"{STORE}.failureDomain": "rack", f"{STORE}.enableCrushUpdates": True}),
        ["move-data", "move-data!"],
    ),
    "unprotecting a store": (
        BASE,
        ceph({f"{STORE}.preservePoolsOnDelete": False}),
        ["unprotect-pools"],
    ),
    "one mon": (BASE, ceph({"cluster.mon.count": 1}), ["single-mon"]),
    "another data folder": (
        BASE,
        ceph({"cluster.dataDirHostPath": "/srv/rook"}),
        ["change-data-dir!"],
    ),
    "another CephCluster": (BASE, ceph(helmValues={"clusterName": "other"}), ["rename-cluster!"]),
    "host networking": (BASE, ceph({"cluster.network.hostNetwork": True}), ["change-network"]),
    "arming the wipe": (BASE, ceph(helmValues=WIPING), ["arm-cleanup!"]),
    "another operator": (BASE, ceph(operatorNamespace="ops"), ["change-operator"]),
    "another driver prefix": (
        BASE,
        ceph(helmValues={"csiDriverNamePrefix": "x"}),
        ["change-operator"],
    ),
    "a newer Ceph": (BASE, ceph({"cephImage.tag": "v19.2.77"}), []),
    "an older Ceph": (BASE, ceph({"cephImage.tag": "v19.2.3"}), ["downgrade-ceph"]),
    "Ceph moved by a default": (BASE, ceph(cephImage={}), ["omitted-version!"]),
    "the next chart": (ceph(helmChartVersion="v1.19.10"), BASE, []),
    "a skipped chart": (
        ceph(helmChartVersion=OLDEST),
        ceph({"cephImage.tag": OLD_CEPH}),
        ["skip-rook-version"],
    ),
    "an older chart": (BASE, ceph(helmChartVersion="v1.19.10"), ["downgrade-rook"]),
    "a skipped operator": (rook(operatorVersion=OLDEST), rook(), ["skip-rook-version"]),
    "an older operator": (rook(), rook(operatorVersion=OLDEST), ["downgrade-rook"]),
    "1.20 before the drivers' handover": (
        rook(helmValues={"image": {"tag": "v1.19.4"}}),
        rook(),
        ["skip-rook-version"],
    ),
    "giving up the CRDs": (rook(crdsEnabled=True), rook(), ["abandon-crds"]),
}


@pytest.mark.parametrize("name", CHANGES)
def test_change(name):
    before, after, expected = CHANGES[name]
    assert hazards(before, after) == expected


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (ALL_DISKS, BASE, "a narrower selection removes no OSD"),
        (BASE, SELECTED, "no longer fit it cannot start again"),
        (ceph({f"{POOL}.replicatedSize": 5}), BASE, "goes from 5 copies to 3 copies"),
        (ceph({"cluster.mon.count": 5}), BASE, "mons go from 5 to 3"),
        (BASE, MON_VOLUME, "Rook replaces each mon in turn"),
        (None, BASE, "CephBlockPool volumes keeps 3 copies: 33% of its raw space is usable"),
        (None, BASE, "CephObjectStore s3 keeps 2+1 chunks: 67% of its raw space is usable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_told(before, after, words):
    assert words in said(before, after)


def test_a_store_that_planton_left_without_chunks_can_be_given_some():
    unmade = {"spec": {"dataPool": {"erasureCoded": {"dataChunks": 0, "codingChunks": 0}}}}
    live = [
        merge(one, unmade) if one["kind"] == "CephObjectStore" else one for one in rendered(BASE)
    ]
    assert hazards(BASE, BASE, live=live) == []


def test_a_filesystems_data_pool_cannot_be_renamed():
    renamed = {"spec": {"dataPools": [{"name": "earlier", "replicated": {"size": 3}}]}}
    live = [
        merge(one, renamed) if one["kind"] == "CephFilesystem" else one for one in rendered(BASE)
    ]
    assert hazards(BASE, BASE, live=live) == ["remove-pool"]


def test_the_objects_of_someone_elses_csi_operator_are_left_alone():
    assert blueprint(rook()).byproducts
    theirs = {"csi": {"installCsiOperator": False}}
    assert not blueprint(rook(helmValues=theirs)).byproducts
    assert not blueprint(rook(patches=[patch("rook", theirs)])).byproducts


def test_crds_that_a_patch_leaves_out_are_needed():
    without = blueprint(
        rook(crdsEnabled=True, patches=[patch("rook", {"crds": {"enabled": False}})])
    )
    assert CLUSTER_CRD in without.needs
    assert CLUSTER_CRD not in without.provides


def test_a_ceph_version_that_a_patch_gives_is_not_omitted():
    newer = ceph(
        {"cephImage.tag": None}, patches=[patch("ceph", {"cephImage": {"tag": "v19.2.7"}})]
    )
    assert hazards(BASE, newer) == []


def test_an_operators_namespace_that_a_patch_gives_is_the_one_judged():
    moved = ceph(patches=[patch("ceph", {"operatorNamespace": "elsewhere"})])
    assert hazards(moved, moved) == []
    assert hazards(BASE, moved) == ["change-operator"]


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({"operatorVersion": OLDEST}, {"CSIDriver", "Lease"}),
        ({"csi.disableCsiDriver": True}, {"Lease"}),
    ],
)
def test_only_its_own_drivers_are_removed_after_the_operator(changes, kinds):
    steps = blueprint(rook(changes)).late_teardown
    assert {query.kind for step in steps for query in step.remove} == kinds
    assert all(query.name for step in steps for query in step.remove)


def test_going_back_from_an_image_that_never_ran_is_no_downgrade():
    mistyped = ceph({"cephImage.tag": "v19.2.77"})
    for running, expected in (("19.2.6-0", []), ("19.2.77-0", ["downgrade-ceph"])):
        live = with_status(mistyped, {"version": {"version": running}})
        assert hazards(mistyped, BASE, live=live) == expected
