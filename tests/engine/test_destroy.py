"""What destroy removes, and what it keeps."""

import pytest

from tests.engine.demo import demo
from tests.support.rules import obj


def test_it_keeps_the_data_and_the_guard_on_it(cluster, apply, namespace):
    apply(demo(namespace, withExtra=True)).expect(0)
    password = cluster.secret("app-password", namespace, "password")
    shown = cluster.run("destroy", "--yes", demo(namespace)).expect(0).out
    for kept in (
        f"PersistentVolumeClaim {namespace}/app-data",
        f"Secret {namespace}/app-password",
        f"Namespace {namespace}",
    ):
        assert f"kept {kept}" in shown
    assert cluster.names("ConfigMap", namespace) == ["kube-root-ca.crt", "moorage-demo-app"]
    assert cluster.names("Secret", namespace) == ["app-password"]
    assert cluster.names("Deployment", namespace) == cluster.names("Lease", namespace) == []
    assert "destroyed, data kept" in cluster.run("list", "-n", namespace).out
    assert "only its data is left" in cluster.run("outputs", demo(namespace)).expect(1).err
    with cluster.unwritten():
        cluster.run("destroy", "--yes", demo(namespace)).expect(0)
        apply(demo(namespace, shards=1)).expect(3)
    apply(demo(namespace)).expect(0)
    assert cluster.secret("app-password", namespace, "password") == password


def test_delete_data_removes_everything_with_an_empty_namespace(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    cluster.run("destroy", "--yes", demo(namespace)).expect(0)
    cluster.run("destroy", "--yes", "--delete-data", "Demo/app", "-n", namespace).expect(0)
    assert cluster.get("Namespace", namespace) is None


def test_a_namespace_that_holds_anything_else_stays(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    cluster.put_secret("theirs", namespace, {"a": "b"})
    done = cluster.run("destroy", "--yes", "--delete-data", demo(namespace)).expect(0)
    assert f"stays, because it holds Secret {namespace}/theirs" in done.err
    assert cluster.names("Secret", namespace) == ["theirs"]
    assert cluster.names("PersistentVolumeClaim", namespace) == []


def test_a_namespace_that_we_did_not_make_stays(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    apply(demo(namespace, withRelease=False)).expect(0)
    cluster.run("destroy", "--yes", "--delete-data", demo(namespace)).expect(0)
    assert cluster.get("Namespace", namespace)["status"]["phase"] == "Active"


def test_what_was_never_installed_is_left_alone(cluster, namespace):
    cluster.put_namespace(namespace)
    cluster.put_secret("app-password", namespace, {"password": "theirs"})
    with cluster.unwritten():
        done = cluster.run("destroy", "--yes", "--delete-data", demo(namespace)).expect(0)
    assert "is not installed" in done.err


def test_a_finalizer_is_waited_for_and_only_the_sandbox_clears_it(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    cluster.edit(
        cluster.get("ConfigMap", "app-settings", namespace),
        {"metadata": {"finalizers": ["example.com/hold"]}},
    )
    stuck = cluster.run("destroy", "--yes", "--timeout", "0.3", demo(namespace)).expect(1)
    assert "held by the finalizer example.com/hold" in stuck.err
    cluster.sandboxed("destroy", "--yes", demo(namespace)).expect(0)
    assert cluster.get("ConfigMap", "app-settings", namespace) is None


def test_what_hooks_left_goes_too(cluster, namespace):
    hooked = demo(namespace, helmValues={"migration": True})
    cluster.sandboxed("apply", "--yes", hooked).expect(0)
    assert cluster.get("ConfigMap", "app-scripts", namespace)
    assert cluster.names("Job", namespace) == []  # the sandbox would never run it
    cluster.sandboxed("destroy", "--yes", hooked).expect(0)
    assert cluster.get("ConfigMap", "app-scripts", namespace) is None


def test_a_teammate_without_the_files_reads_outputs_and_who_applied(cluster, apply, namespace):
    apply(
        demo(namespace, "theirs", withRelease=False, password={"value": "given-in-the-file"})
    ).expect(0)
    assert cluster.run("outputs", "Demo/theirs", "--key", "message").expect(0).out == "hello\n"
    (found,) = cluster.run("status", "demo/theirs", "-o", "json").expect(0).json()["installations"]
    assert found["healthy"]
    assert "@" in found["appliedBy"]
    assert "is not installed" in cluster.run("status", "Demo/nothing").expect(1).err


@pytest.mark.parametrize("policy", ["Retain", "Delete"])
def test_deleting_data_tells_of_a_volume_that_outlives_its_claim(cluster, apply, namespace, policy):
    document = demo(namespace, withRelease=False)
    apply(document).expect(0)
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/data"},
        "persistentVolumeReclaimPolicy": policy,
        "claimRef": {"namespace": namespace, "name": "app-data"},
    }
    cluster.put(obj("v1", "PersistentVolume", namespace, spec=spec))
    claim = cluster.get("PersistentVolumeClaim", "app-data", namespace)
    cluster.edit(claim, {"spec": {"volumeName": namespace}})
    told = cluster.run("plan", "--destroy", "--delete-data", document).expect(0).err
    assert (f"outlives it, in PersistentVolume {namespace}" in told) == (policy == "Retain")
