"""What is not ours is never taken silently, and can be adopted in place."""

from moorage.base.objects import labels_of, merge
from moorage.components.shared import common
from tests.engine.demo import demo
from tests.support.manifests import errors, planned
from tests.support.paths import find


def config_map(name, namespace, labels=None, **data):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "data": data,
    }


def test_a_helm_release_and_its_password_are_adopted_in_place(cluster, charts, apply, namespace):
    cluster.helm(
        "install",
        "app",
        charts / "demo-1.0.0",
        "-n",
        namespace,
        "--create-namespace",
        "--server-side=false",
        "--skip-crds",
        "--set",
        "message=theirs",
    )
    cluster.put_secret("app-password", namespace, {"password": "already-in-use"})
    uid = cluster.get("Deployment", "app", namespace)["metadata"]["uid"]
    with cluster.unwritten():
        refused = apply(demo(namespace)).expect(1).err
    assert f"the Helm release {namespace}/app exists, and moorage did not install it" in refused
    assert f"Secret {namespace}/app-password exists" in refused
    assert "theirs -> hello" in apply(demo(namespace), "--adopt").expect(0).out
    assert cluster.get("Deployment", "app", namespace)["metadata"]["uid"] == uid
    assert cluster.secret("app-password", namespace, "password") == "already-in-use"
    cluster.run("plan", "--detailed-exitcode", demo(namespace)).expect(0)


def test_adoption_checks_hazards_against_what_is_live(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    cluster.put(config_map("app-settings", namespace, {"role": "settings"}, shards="5"))
    with cluster.unwritten():
        apply(demo(namespace), "--adopt").expect(3)


def test_a_claim_that_is_bound_is_adopted_with_its_volume(cluster, apply, namespace):
    document = demo(namespace, withRelease=False)
    claim = find(planned(document), "PersistentVolumeClaim")
    cluster.put_namespace(namespace)
    cluster.put(merge(claim, {"spec": {"volumeName": "theirs"}}))
    apply(document, "--adopt").expect(0)
    adopted = cluster.get("PersistentVolumeClaim", "app-data", namespace)
    assert adopted["spec"]["volumeName"] == "theirs"
    cluster.run("plan", "--detailed-exitcode", document).expect(0)


def test_a_release_of_another_chart_is_never_adopted(cluster, apply, namespace, tmp_path):
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: other\nversion: 1.0.0\n")
    cluster.helm("install", "app", tmp_path, "-n", namespace, "--create-namespace")
    assert "is of chart other" in apply(demo(namespace), "--adopt").expect(1).err


def test_an_object_of_another_installation_is_never_adopted(cluster, apply, namespace):
    apply(demo(namespace, "first", withRelease=False, classTier="a")).expect(0)
    refused = apply(demo(namespace, "second", withRelease=False, classTier="a"), "--adopt").expect(
        1
    )
    assert f"StorageClass {namespace} belongs to Demo/first" in refused.err


def test_an_object_that_a_chart_would_make_is_not_overwritten(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "app-extra", "namespace": namespace},
        }
    )
    assert "app-extra exists" in apply(demo(namespace, withExtra=True)).expect(1).err
    apply(demo(namespace, withExtra=True), "--adopt").expect(0)
    assert (
        labels_of(cluster.get("ServiceAccount", "app-extra", namespace))[
            "app.kubernetes.io/managed-by"
        ]
        == "Helm"
    )


def test_two_manifests_that_claim_one_object_are_an_error(cluster, apply, namespace):
    both = [demo(namespace, name, classTier="a") for name in ("one", "two")]
    assert "would also belong to Demo/one" in apply(*both).expect(1).err
    both = [demo(namespace, name, helmValues={"gadgets": True}) for name in ("one", "two")]
    assert "gadgets.demo.example.com would also belong to Demo/one" in apply(*both).expect(1).err


def test_an_object_that_pulumi_manages_is_not_fought_over(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    cluster.client.apply(
        config_map("app-settings", namespace, shards="2"), manager="pulumi-kubernetes-1a2b"
    )
    assert "is managed by Pulumi" in apply(demo(namespace)).expect(1).err
    refused = cluster.run("destroy", "--yes", demo(namespace)).expect(1)
    assert "Demo/app is managed by Pulumi" in refused.err


def test_without_its_record_an_installation_is_not_taken_for_absent(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False), demo(namespace, "other", withRelease=False)).expect(0)
    cluster.edit(
        cluster.get("ConfigMap", "moorage-demo-app", namespace), {"data": {"record.json": "{"}}
    )
    listed = cluster.run("list", "-n", namespace, "-o", "json").expect(0).json()["installations"]
    assert [one["state"] for one in listed] == ["unreadable", "applied"]
    cluster.run("outputs", "Demo/other", "-n", namespace).expect(0)
    cluster.delete("ConfigMap", "moorage-demo-app", namespace)
    assert "record was deleted" in cluster.run("destroy", "--yes", demo(namespace)).expect(1).err


def test_two_objects_of_one_name_in_one_manifest_are_an_error(monkeypatch):
    built = common.stages
    monkeypatch.setattr(common, "stages", lambda **all: built(**all, again=all["base"][1:2]))
    assert "would both make ConfigMap ns/app-settings" in errors(demo("ns"))
