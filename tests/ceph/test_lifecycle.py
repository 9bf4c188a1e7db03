"""The operator and a cluster on a real API server with the real CRDs, from apply to destroy."""

import re
import shlex

import pytest

from moorage.base.objects import dig, merge
from moorage.components.ceph.cluster.object_kinds import health
from moorage.components.ceph.cluster.operations import recovery
from moorage.errors import MoorageError
from moorage.run.recovery import _for_another_cluster
from tests.ceph.operator_model import failing_rook, rook_operator
from tests.ceph.samples import DEVICE_SET, OUTAGE, ceph, checks, rook, volume
from tests.support.cluster import request_log
from tests.support.manifests import rendered, with_spec
from tests.support.paths import find
from tests.support.roles import fail_pod, kubelet, start_pod, unstarted_pods
from tests.support.upstream import require_charts

OPERATOR = rook(crdsEnabled=True, createNamespace=True)
CEPH = ceph(namespace="storage", createNamespace=True, enableToolbox=True)


class Site:
    """One installation for all tests, because installing takes long. It knows what they left."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.applied = None
        """The Ceph manifest that is installed. None if that is not certain."""

    def run(self, *arguments, leaves=None):
        self.applied = None
        with self.cluster.playing(kubelet, rook_operator):
            self.cluster.run(*arguments, "--yes", "--timeout", "300").expect(0)
        self.applied = leaves

    def apply(self, document, *arguments):
        self.run("apply", document, *arguments, leaves=document)


@pytest.fixture(scope="module")
def site(cluster):
    require_charts("rook-ceph-v1.20.6", "rook-ceph-cluster-v1.20.6", "ceph-csi-drivers-1.0.4")
    return Site(cluster)


@pytest.fixture
def running(site):
    """CEPH, or a variation of it that another test applied."""
    if site.applied is None:
        site.apply(CEPH, OPERATOR)
    return site


@pytest.fixture
def installed(running):
    """Exactly CEPH."""
    if running.applied != CEPH:
        running.apply(CEPH)
    return running


def test_one_apply_installs_both_and_a_second_writes_nothing(cluster, installed):
    assert cluster.releases().keys() == {
        "rook-ceph/rook",
        "rook-ceph/ceph-csi-drivers",
        "storage/ceph",
    }
    with cluster.unwritten():
        again = cluster.run("apply", CEPH, OPERATOR, "--yes").expect(0)
    assert "33% of its raw space is usable" in again.text
    assert "https://localhost:8443" in again.out


def test_classes_in_another_namespace_name_real_drivers_and_secrets(cluster, installed):
    for name in ("block", "file"):
        found = cluster.get("StorageClass", name)
        parameters = found["parameters"]
        assert cluster.get("Driver", found["provisioner"], "rook-ceph")
        assert cluster.get("ClientProfile", parameters["clusterID"], "rook-ceph")
        for call in ("provisioner", "controller-expand", "controller-publish", "node-stage"):
            key = f"csi.storage.k8s.io/{call}-secret"
            assert cluster.get("Secret", parameters[f"{key}-name"], parameters[f"{key}-namespace"])
    assert cluster.get("ServiceAccount", "rook-ceph-osd", "storage")


@pytest.mark.parametrize(
    ("hazard", "changes"),
    [
        ("remove-pool", {"blockPools": []}),
        ("remove-pool", {"filesystems[0].name": "renamed"}),
        ("widen-disks", {"cluster.storage": {"useAllDevices": True}}),
        ("change-data-dir", {"cluster.dataDirHostPath": "/srv/rook"}),
    ],
)
def test_a_change_that_loses_data_is_refused_unwritten(cluster, installed, hazard, changes):
    with cluster.unwritten():
        assert hazard in cluster.run("apply", with_spec(CEPH, changes), "--yes").expect(3).text


def test_a_renamed_manifest_does_not_share_the_namespace(cluster, installed):
    renamed = with_spec(CEPH, {"blockPools": [], "filesystems": [], "objectStores": []})
    renamed["metadata"]["name"] = "other"
    assert "shared-namespace" in cluster.run("apply", renamed, "--yes").expect(3).text


def test_nothing_is_destroyed_from_under_its_users(cluster, installed, request):
    cluster.put(volume(cluster="storage", pool="volumes"))
    request.addfinalizer(lambda: cluster.delete("PersistentVolume", "pvc-1"))
    with cluster.unwritten():
        assert "abandon-clusters" in cluster.run("destroy", OPERATOR, "--yes").expect(3).text
        assert "destroy-ceph" in cluster.run("destroy", CEPH, "--yes").expect(3).text
        refusal = cluster.run("destroy", CEPH, "--yes", "--delete-data").expect(3).text
    assert "storage-in-use" in refusal
    assert "shop/orders" in refusal


def test_the_real_schemas_accept_what_goes_beyond_the_basics(cluster, installed):
    placement = {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "c", "operator": "Exists"}]}
    daemons = {
        "mon": {"volume": {"storageClass": "gp3"}},
        "storage": {"deviceSets": [DEVICE_SET], "devicePathFilter": "x", "encrypted": True},
        "placement": {"all": placement, "osd": placement},
        "network": {"hostNetwork": True, "publicRanges": ["10.0.0.0/8"]},
    }
    document = ceph(
        {"objectStores[0].dataPoolReplicatedSize": 2, "blockPools[0].enableCrushUpdates": True},
        cluster=daemons,
    )
    objects = [item for item in rendered(document) if item["kind"].startswith("Ceph")]
    assert len(objects) == 5
    for item in objects:
        stored = cluster.client.apply(item, dry_run=True)
        assert stored["spec"].keys() >= item["spec"].keys()


def test_an_immutable_class_change_is_a_replacement(cluster, installed):
    changed = with_spec(CEPH, {"blockPools[0].storageClass.reclaimPolicy": "Retain"})
    before = cluster.get("StorageClass", "block")
    assert "block (deleted, then made again)" in cluster.run("plan", changed).expect(0).out
    installed.apply(changed)
    after = cluster.get("StorageClass", "block")
    assert after["reclaimPolicy"] == "Retain"
    assert after["metadata"]["uid"] != before["metadata"]["uid"]


def test_verify_tries_each_class_and_leaves_nothing_behind(cluster, running):
    retained = with_spec(CEPH, {"blockPools[0].storageClass.reclaimPolicy": "Retain"})
    running.apply(retained)
    version = {"image": "quay.io/ceph/ceph:v19.2.6", "version": "19.2.6-0"}
    live = cluster.get("CephCluster", "ceph", "storage")
    cluster.edit(live, {"status": {"version": version}}, "status")
    kinds, used = ("PersistentVolumeClaim", "ObjectBucketClaim"), {}

    def node(cluster):
        for pod in unstarted_pods(cluster):
            name = pod["metadata"]["labels"].get("job-name", "none")
            for claim in filter(None, (cluster.get(kind, name, "storage") for kind in kinds)):
                class_name = claim["spec"]["storageClassName"]
                used[class_name] = cluster.get("StorageClass", class_name)
                if class_name == "bucket":
                    fail_pod(cluster, pod, "The bucket cannot be written. 403 AccessDenied")
                else:
                    start_pod(cluster, pod)

    def everything():
        return [cluster.names(kind) for kind in (*kinds, "StorageClass", "Job")]

    before = everything()
    with cluster.playing(node):
        said = cluster.run("verify", retained, "--timeout", "60").expect(4).text
    assert "403 AccessDenied" in said
    assert list(used) == ["block.moorage-verify", "file", "bucket"]
    copy, original = used["block.moorage-verify"], cluster.get("StorageClass", "block")
    assert (copy["reclaimPolicy"], copy["parameters"]) == ("Delete", original["parameters"])
    assert everything() == before


def test_an_allowed_removal_is_carried_out_and_forgotten(cluster, running):
    smaller = with_spec(CEPH, {"objectStores": []})
    assert cluster.get("StorageClass", "bucket")
    running.apply(smaller, "--allow", "ceph:remove-pool")
    cluster.run("plan", smaller, "--detailed-exitcode").expect(0)
    assert cluster.get("StorageClass", "bucket") is None


def test_apply_disarms_the_wipe_that_an_interrupted_destroy_left(cluster, running):
    live = cluster.get("CephCluster", "ceph", "storage")
    cluster.edit(live, {"spec": {"cleanupPolicy": {"confirmation": "yes-really-destroy-data"}}})
    running.apply(CEPH)
    policy = dig(cluster.get("CephCluster", "ceph", "storage"), "spec", "cleanupPolicy")
    assert policy["confirmation"] == ""


def test_the_real_schema_takes_a_key_generation_and_never_a_lower_one(cluster, installed):
    def with_generation(number):
        document = ceph(
            {"cluster.daemonKeyGeneration": number, "cluster.network.requireMsgr2": True}
        )
        found = find(rendered(document), "CephCluster")
        return merge(found, {"metadata": {"name": "keys", "namespace": "default"}})

    stored = cluster.client.apply(with_generation(3))["spec"]
    try:
        assert stored["security"]["cephx"]["daemon"]["keyGeneration"] == 3
        assert stored["csi"]["cephfs"] == {"kernelMountOptions": "ms_mode=prefer-crc"}
        with pytest.raises(MoorageError, match="cannot be decreased"):
            cluster.client.apply(with_generation(2))
    finally:
        cluster.delete("CephCluster", "keys", "default")


def report(cluster, said):
    live = cluster.get("CephCluster", "ceph", "storage")
    fsid = {"fsid": dig(live, "status", "ceph", "fsid")}
    for value in (None, fsid | said):
        cluster.edit(live, {"status": {"ceph": value}}, "status")


def test_an_outage_is_unhealthy_and_apply_can_still_mend_it(cluster, installed, monkeypatch):
    monkeypatch.setattr(health, "_GRACE_SECONDS", 0)
    report(cluster, OUTAGE)
    for files in ([], [CEPH]):
        assert "45 pgs" in " ".join(cluster.run("status", *files, "--check").expect(4).text.split())
    mended, installed.applied = with_spec(CEPH, {"cephConfig.osd.osd_op_queue": "wpq"}), None
    with cluster.playing(kubelet, rook_operator):
        assert "PG_AVAILABILITY" in cluster.run("apply", mended, "--yes").expect(1).text
    assert "wpq" in str(cluster.get("CephCluster", "ceph", "storage")["spec"])
    report(cluster, checks("OSD_NEARFULL"))
    installed.apply(mended)
    assert "OSD_NEARFULL" in cluster.run("status", "--check").expect(0).out
    report(cluster, checks())


def remove(cluster, obj):
    cluster.edit(obj, {"metadata": {"finalizers": None}})
    cluster.delete(obj["kind"], obj["metadata"]["name"], "storage")


def test_a_pool_that_was_deleted_is_not_made_again_unasked(cluster, installed):
    for kind, name in (("CephBlockPool", "volumes"), ("CephObjectStore", "s3")):
        remove(cluster, cluster.get(kind, name, "storage"))
    with cluster.unwritten():
        refusal = " ".join(cluster.run("apply", CEPH, "--yes").expect(3).text.split())
    assert "CephBlockPool volumes has lost its data" in refusal
    assert "s3 has lost" not in refusal  # its pools are preserved
    installed.apply(CEPH, "--allow", "ceph:lost-data")
    cluster.run("plan", CEPH, "--detailed-exitcode").expect(0)


def test_another_ceph_is_lost_data_and_the_one_from_the_bundle_is_not(cluster, installed):
    fsid = dig(cluster.get("CephCluster", "ceph", "storage"), "status", "ceph", "fsid")
    report(cluster, checks() | {"fsid": "another"})
    assert "lost-data" in cluster.run("status", CEPH, "--check").expect(4).text
    report(cluster, checks() | {"fsid": fsid})
    saved = [one for one in recovery.objects("storage", cluster.client) if "Ceph" in one["kind"]]
    for one in saved:
        remove(cluster, one)
    assert "Ceph cluster has lost its data" in cluster.run("plan", CEPH).expect(3).text
    cluster.put(*map(_for_another_cluster, saved))
    with cluster.playing(rook_operator):
        cluster.run("plan", CEPH, "--adopt").expect(0)
    report(cluster, checks() | {"fsid": fsid})
    installed.apply(CEPH, "--adopt")
    cluster.run("status", CEPH, "--check").expect(0)


def test_a_lasting_error_ends_the_wait_although_rook_retries(cluster, installed, monkeypatch):
    monkeypatch.setattr(health, "_GRACE_SECONDS", 2)
    installed.applied = None
    changed = with_spec(CEPH, {"enableDashboard": False})
    with cluster.playing(kubelet, failing_rook):
        result = cluster.run("apply", changed, "--yes", "--timeout", "120").expect(1)
    assert "CephCluster storage/ceph failed: no quorum" in result.text


@pytest.mark.long
def test_a_ceph_that_is_not_up_is_destroyed_by_the_printed_commands(cluster, running, monkeypatch):
    monkeypatch.setattr(health, "_REMOVAL_GRACE_SECONDS", 0)
    running.applied = None
    live = cluster.get("CephCluster", "ceph", "storage")
    cluster.edit(live, {"status": {"ceph": None}}, "status")
    with cluster.playing(kubelet, rook_operator):
        text = cluster.run("destroy", CEPH, "--yes", "--delete-data").expect(1).text
    failure = text.rpartition("cannot be removed")[2]
    for command in re.findall(r"^ +kubectl (.*)", failure, re.MULTILINE):
        cluster.kubectl(*shlex.split(command))
    running.run("destroy", CEPH, "--delete-data")
    assert "storage/ceph" not in cluster.releases()


def test_destroy_removes_in_rooks_order_and_waits_for_the_wipe(cluster, installed):
    with request_log() as log:
        installed.run("destroy", OPERATOR, CEPH, "--delete-data")
    steps = [
        r"DELETE \S*/cephobjectstores/",
        r"DELETE \S*/cephblockpools/",
        r"DELETE \S*/storageclasses/",
        r"PATCH \S*/cephclusters/ceph\?\S*moorage",
        r"DELETE \S*/cephclusters/",
        r"DELETE \S*/jobs/cluster-cleanup-job",
        r"helm uninstall ceph ",
        r"DELETE \S*/clientprofiles/",
        r"helm uninstall ceph-csi-drivers ",
        r"helm uninstall rook ",
    ]
    text = "\n".join(log)
    found = {step: re.search(step, text) for step in steps}
    assert [step for step, match in found.items() if not match] == []
    assert sorted(steps, key=lambda step: found[step].start()) == steps
    assert cluster.releases() == {}
    assert cluster.names("CSIDriver") == []
    assert not {"storage", "rook-ceph"} & set(cluster.names("Namespace"))
    assert cluster.get("CustomResourceDefinition", "cephclusters.ceph.rook.io")
