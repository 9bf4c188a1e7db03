"""A namespace that was cloned or restored, with our record and Helm's in it."""

import json

import pytest

from moorage.base.objects import dig
from tests.engine.demo import demo
from tests.support import untidy

RECORD = "moorage-demo-app"


@pytest.fixture
def clone(cluster, apply, namespace):
    apply(demo(namespace, classTier="a", withExtra=True)).expect(0)
    apply(demo(namespace, classTier="a", withExtra=True, message="again")).expect(0)
    untidy.clone(cluster, namespace, f"{namespace}-clone")
    before = untidy.fingerprint(cluster, namespace)
    yield f"{namespace}-clone"
    assert untidy.fingerprint(cluster, namespace) == before
    assert cluster.get("StorageClass", namespace)


def test_a_copied_record_directs_no_write(cluster, apply, namespace, clone):
    with cluster.unwritten():
        for source in ([demo(clone)], ["Demo/app", "-n", clone]):
            refused = cluster.run("destroy", "--yes", "--delete-data", *source).expect(1).err
            assert f"copy of the one in {namespace}" in " ".join(refused.split())
        assert "--adopt" in apply(demo(clone)).expect(1).err
        cluster.run("outputs", demo(clone)).expect(1)
    (listed,) = cluster.run("list", "-n", clone, "-o", "json").json()["installations"]
    assert (listed["namespace"], listed["state"]) == (clone, "copied")


@pytest.mark.parametrize("with_record", [True, False])
def test_a_clone_is_adopted_and_then_lives_and_dies_alone(cluster, apply, clone, with_record):
    if not with_record:
        cluster.delete("ConfigMap", RECORD, clone)
    password = cluster.secret("app-password", clone, "password")
    uid = cluster.get("PersistentVolumeClaim", "app-data", clone)["metadata"]["uid"]
    apply(demo(clone, withExtra=True), "--adopt").expect(0)
    assert cluster.secret("app-password", clone, "password") == password
    assert cluster.get("PersistentVolumeClaim", "app-data", clone)["metadata"]["uid"] == uid
    assert cluster.releases()[f"{clone}/app"] == 1
    cluster.run("plan", "--detailed-exitcode", demo(clone, withExtra=True)).expect(0)
    cluster.run("destroy", "--yes", "--delete-data", demo(clone)).expect(0)
    assert untidy.contents(cluster, clone) == []


def test_adopting_a_clone_is_still_checked_for_hazards(cluster, apply, clone):
    with cluster.unwritten():
        assert "remove-shards" in apply(demo(clone, shards=1), "--adopt").expect(3).err


def test_a_cloned_clickhouse_moves_to_its_own_keeper(cluster, namespace):
    clone = f"{namespace}-clone"
    cluster.sandboxed("apply", "--yes", untidy.clickhouse(namespace)).expect(0)
    untidy.clone(cluster, namespace, clone)
    cluster.sandboxed("apply", "--yes", "--adopt", untidy.clickhouse(clone)).expect(0)
    spec = cluster.get("ClickHouseInstallation", "db", clone)["spec"]
    assert f".{clone}." in json.dumps(dig(spec, "configuration", "zookeeper"))


def test_a_record_copied_to_another_name_directs_no_write(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    record = cluster.get("ConfigMap", RECORD, namespace)
    metadata = {
        "name": "moorage-demo-twin",
        "namespace": namespace,
        "labels": record["metadata"]["labels"],
    }
    cluster.put(record | {"metadata": metadata})
    with cluster.unwritten():
        refused = cluster.run("destroy", "--yes", "--delete-data", demo(namespace, "twin")).expect(
            1
        )
    assert "is a copy of the record of Demo/app" in " ".join(refused.err.split())
    cluster.run("outputs", "Demo/app", "-n", namespace).expect(0)
