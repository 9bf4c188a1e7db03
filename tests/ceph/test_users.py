"""Hazards that depend on who uses the storage, and on the other installations."""

import pytest

from moorage.base.objects import Ref, merge
from tests.ceph.findings import hazards, said
from tests.ceph.samples import NEWEST, OLDEST, ceph, obj, rook, volume
from tests.support.manifests import rendered
from tests.support.paths import find

BASE = ceph()
POOL = "blockPools[0]"
BUCKET = obj(
    "objectbucket.io/v1alpha1",
    "ObjectBucketClaim",
    "logs",
    "shop",
    spec={"storageClassName": "bucket"},
)


UUID = "b0285c97-a0ce-11eb-8c66-0242ac110002"
GROUP = obj(
    "ceph.rook.io/v1",
    "CephFilesystemSubVolumeGroup",
    "theirs",
    "rook-ceph",
    status={"info": {"clusterID": "80fc4f4bacc064be641633e6ed25ba7e"}},
)


def snapshot(cluster="rook-ceph", pool=2, driver="rbd", source="volumeHandle"):
    """With a handle as Ceph CSI's ComposeCSIID writes it."""
    handle = f"0001-{len(cluster):04x}-{cluster}-{pool:016x}-{UUID}"
    spec = {"driver": f"rook-ceph.{driver}.csi.ceph.com", "source": {source: handle}}
    return obj("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "snap", spec=spec)


@pytest.mark.parametrize(
    ("key", "user"),
    [
        ("blockPools", volume(pool="volumes")),
        ("blockPools", volume(pool="other", dataPool="volumes")),
        ("filesystems", volume("cephfs", fsName="shared")),
        ("objectStores", BUCKET),
    ],
)
def test_a_pool_in_use_cannot_be_removed_at_all(key, user):
    assert "remove-pool!" in hazards(BASE, ceph({key: []}), cluster=[user])
    assert hazards(BASE, ceph({key: []}), cluster=[volume(pool="other")]) == ["remove-pool"]


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        (snapshot(pool=26), "remove-pool!"),
        (snapshot(pool=2), "remove-pool"),
        (snapshot(pool=26, driver="cephfs"), "remove-pool"),
    ],
)
def test_a_snapshot_that_outlived_its_volume_holds_its_pool(user, expected):
    live = [
        one | {"status": {"poolID": 26}} if one["kind"] == "CephBlockPool" else one
        for one in rendered(BASE)
    ]
    assert hazards(BASE, ceph(blockPools=[]), live=live, cluster=[user]) == [expected]


def test_a_destroy_that_no_operator_would_finish_does_not_start():
    live = [merge(one, {"metadata": {"finalizers": ["rook"]}}) for one in rendered(BASE)]
    scene = {"live": live, "delete_data": True, "sandbox": False}
    assert "error: no Rook operator runs" in said(BASE, None, **scene)
    assert said(BASE, None, cluster=rendered(rook()), **scene) == ""


def test_ceph_is_destroyed_only_with_its_data():
    assert hazards(BASE, None) == ["destroy-ceph!"]
    assert hazards(BASE, None, delete_data=True) == []


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        (volume(), ["storage-in-use!"]),
        (volume(cluster="another"), []),
        (BUCKET, ["storage-in-use!"]),
        (volume("cephfs", GROUP["status"]["info"]["clusterID"]), ["storage-in-use!"]),
        (snapshot(), ["storage-in-use!"]),
        (snapshot(source="snapshotHandle"), ["storage-in-use!"]),
        (snapshot(GROUP["status"]["info"]["clusterID"], driver="cephfs"), ["storage-in-use!"]),
        (snapshot("rook-ceph-b"), []),
    ],
)
def test_only_its_own_users_hold_up_a_destroy(user, expected):
    assert hazards(BASE, None, delete_data=True, cluster=[user, GROUP]) == expected


@pytest.mark.parametrize(("policy", "expected"), [("Delete", []), ("Retain", ["storage-in-use!"])])
def test_a_volume_goes_with_a_claim_of_the_same_run_unless_retained(policy, expected):
    leaving = frozenset({Ref("v1", "PersistentVolumeClaim", "orders", "shop")})
    cluster = [volume(policy=policy)]
    assert hazards(BASE, None, delete_data=True, cluster=cluster, leaving=leaving) == expected


def other_ceph(namespace, folder="/var/lib/rook", tag="v19.2.3"):
    spec = {"dataDirHostPath": folder, "cephVersion": {"image": f"ceph:{tag}"}}
    return obj("ceph.rook.io/v1", "CephCluster", "other", namespace, spec=spec)


def test_a_new_cluster_shares_neither_namespace_nor_folder():
    assert hazards(None, BASE, cluster=[other_ceph("rook-ceph")]) == ["shared-namespace!"]
    assert hazards(None, BASE, cluster=[other_ceph("old")]) == ["shared-data-dir"]
    assert hazards(None, BASE, cluster=[other_ceph("old", "/srv/rook")]) == []


def test_there_is_one_default_class():
    default = ceph({f"{POOL}.storageClass.isDefault": True})
    theirs = merge(find(rendered(default), "StorageClass/block"), {"metadata": {"name": "gp3"}})
    assert hazards(BASE, default) == []
    assert hazards(BASE, default, cluster=[theirs]) == ["second-default-class"]
    assert hazards(default, default, cluster=[theirs]) == []


def test_the_operator_outlives_its_clusters():
    dependant = other_ceph("storage")
    assert hazards(rook(), None, cluster=[dependant]) == ["abandon-clusters"]
    assert hazards(rook(), None, cluster=[dependant], leaving=frozenset({Ref.of(dependant)})) == []


def test_the_operator_does_not_move():
    assert hazards(None, rook(namespace="elsewhere"), cluster=rendered(rook())) == [
        "second-operator"
    ]


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
@pytest.mark.parametrize(
    "change", [{"csi.enableRbdDriver": False}, {"csi.disableCsiDriver": True}], ids=str
)
def test_a_driver_outlives_its_volumes(version, change):
    before, after = rook(operatorVersion=version), rook(change, operatorVersion=version)
    assert hazards(before, after, cluster=[volume()]) == ["remove-driver"]
    assert hazards(before, after, cluster=[volume("nfs")]) == []


def test_the_drivers_survive_their_move_to_a_chart_of_their_own():
    before = rook({"csi.provisionerReplicas": 7}, operatorVersion="v1.19.10")
    assert hazards(before, rook(), cluster=[volume()]) == []


def test_ceph_is_upgraded_before_a_rook_that_drops_it():
    before, after = (
        rook({"csi.provisionerReplicas": 7}, operatorVersion=one)
        for one in ("v1.18.11", "v1.19.10")
    )
    assert hazards(before, after, cluster=[other_ceph("a", tag="v18.2.7")]) == ["ceph-too-old"]
    assert hazards(before, after, cluster=[other_ceph("a")]) == []
