"""What Kubernetes would delete or mount by itself, and what belongs to someone else."""

import pytest

from moorage.base.objects import dig
from tests.engine.demo import demo
from tests.support import untidy
from tests.support.cluster import eventually

CLAIM = "data-app-store-0"


def stored(namespace, policy="Parallel", **spec):
    return demo(namespace, withRelease=False, storePolicy=policy, **spec)


@pytest.fixture
def store(cluster, apply, namespace):
    apply(stored(namespace)).expect(0)
    eventually(lambda: cluster.get("PersistentVolumeClaim", CLAIM, namespace))
    return cluster.get("StatefulSet", "app-store", namespace)


@pytest.mark.parametrize("verb", ["destroy", "apply"])
def test_claims_that_would_go_with_their_stateful_set_stop_the_run(cluster, namespace, store, verb):
    cluster.edit(
        store, {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}}
    )
    command = [verb, "--yes", stored(namespace, "OrderedReady")]
    command += ["--no-wait"] if verb == "apply" else []
    refused = cluster.run(*command).expect(3)
    assert "delete-kept" in refused.err
    assert f"{CLAIM} is kept" not in refused.out
    untidy.follow(cluster, refused.err)
    cluster.run(*command, "--allow", "app:drop-settings").expect(0)
    kept = cluster.get("PersistentVolumeClaim", CLAIM, namespace)["metadata"]
    assert not kept.get("deletionTimestamp") and not kept.get("ownerReferences")


@pytest.mark.parametrize(
    ("kind", "name"), [("Secret", "app-password"), ("PersistentVolumeClaim", "app-data")]
)
def test_whatever_is_kept_is_checked_for_an_owner_that_goes(cluster, namespace, store, kind, name):
    pod = eventually(lambda: cluster.get("Pod", "app-store-0", namespace))
    cluster.edit(cluster.get(kind, name, namespace), untidy.owned_by(pod))
    refused = cluster.run("destroy", "--yes", stored(namespace)).expect(3).err
    assert "delete-kept" in refused
    untidy.follow(cluster, refused)
    cluster.run("destroy", "--yes", stored(namespace)).expect(0)
    assert "ownerReferences" not in cluster.get(kind, name, namespace)["metadata"]


def test_a_replacement_that_the_cluster_would_refuse_deletes_nothing(
    cluster, apply, namespace, store
):
    with untidy.policy(cluster, namespace, "object.kind != 'StatefulSet'", operations=["CREATE"]):
        for verb in (["plan"], ["apply", "--yes", "--no-wait"]):
            refused = cluster.run(*verb, stored(namespace, "OrderedReady")).expect(1).err
            assert "against the rules" in " ".join(refused.split())
    live = cluster.get("StatefulSet", "app-store", namespace)
    assert live["metadata"]["uid"] == store["metadata"]["uid"]
    apply(stored(namespace, "OrderedReady")).expect(0)


def test_a_replacement_does_not_drop_what_was_added_by_hand_unasked(
    cluster, apply, namespace, store
):
    cluster.edit(store, {"spec": {"minReadySeconds": 7}})
    refused = apply(stored(namespace, "OrderedReady")).expect(3)
    assert "drop-settings" in refused.err and "spec.minReadySeconds" in refused.err
    assert "they stay" not in " ".join(refused.text.split())


def test_a_strangers_claim_of_the_same_name_is_not_mounted(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    cluster.put(untidy.claim(CLAIM, namespace))
    with cluster.unwritten():
        assert "take-volumes" in apply(stored(namespace)).expect(3).err
        cluster.run("plan", stored(namespace) | {"metadata": {"name": "another"}}).expect(0)
    apply(stored(namespace), "--allow", "app:take-volumes").expect(0)
    apply(stored(namespace, shards=3)).expect(0)


@pytest.mark.parametrize(
    "name", ["data-volume-chi-db-db-1-1-0", "data-volume-chk-db-keeper-default-0-2-0"]
)
def test_nor_is_one_that_an_operator_would_mount(cluster, namespace, name):
    cluster.put_namespace(namespace)
    cluster.put(untidy.claim(name, namespace))
    refused = cluster.sandboxed("apply", "--yes", untidy.clickhouse(namespace)).expect(3).err
    assert "take-volumes" in refused and name in refused


def test_nor_is_one_that_a_new_shard_would_mount(cluster, namespace):
    cluster.sandboxed("apply", "--yes", untidy.clickhouse(namespace)).expect(0)
    cluster.put(untidy.claim("data-volume-chi-db-db-2-0-0", namespace))
    grown = [untidy.clickhouse(namespace), "--set", "cluster.shardCount=3"]
    assert "take-volumes" in cluster.sandboxed("plan", *grown).expect(3).err


def test_another_installations_volumes_are_not_taken_under_a_new_name(cluster, namespace):
    cluster.sandboxed("apply", "--yes", untidy.clickhouse(namespace)).expect(0)
    cluster.sandboxed("destroy", "--yes", untidy.clickhouse(namespace)).expect(0)
    renamed = untidy.clickhouse(namespace, "other", clusterName="db")
    refused = " ".join(cluster.sandboxed("plan", renamed).expect(3).err.split())
    assert "take-volumes" in refused and "call the manifest db" in refused
    cluster.sandboxed("plan", renamed | {"metadata": {"name": "db"}}).expect(0)


@pytest.mark.parametrize(
    "owner", [("ClusterRole", "view", ""), ("ServiceAccount", "default", "own")]
)
def test_a_namespace_stays_for_an_object_whose_owner_stays(cluster, apply, namespace, owner):
    apply(demo(namespace, withRelease=False)).expect(0)
    cluster.put_secret("theirs", namespace, {"key": "value"})
    live = eventually(lambda: cluster.get(*owner[:2], owner[2] and namespace))
    cluster.edit(cluster.get("Secret", "theirs", namespace), untidy.owned_by(live))
    cluster.run("destroy", "--yes", "--delete-data", demo(namespace, withRelease=False)).expect(0)
    assert cluster.names("Secret", namespace) == ["theirs"]


def test_a_secret_that_another_installation_names_is_not_deleted(cluster, apply, namespace):
    owner = demo(namespace, withRelease=False)
    password = {"secretRef": {"name": "app-password", "key": "password"}}
    user = demo(namespace, "user", withRelease=False, password=password)
    apply(owner).expect(0)
    apply(user).expect(0)
    with cluster.unwritten():
        refused = cluster.run("destroy", "--yes", "--delete-data", owner).expect(3).err
    assert "needed-elsewhere" in refused and "Demo/user" in refused
    cluster.run("destroy", "--yes", "--delete-data", owner, user).expect(0)


def test_adoption_names_the_settings_that_it_would_remove(cluster, namespace):
    cluster.sandboxed("apply", "--yes", untidy.clickhouse(f"{namespace}-model")).expect(0)
    theirs = cluster.get("ClickHouseInstallation", "db", f"{namespace}-model")
    theirs["spec"]["configuration"]["quotas"] = {"ingest/interval/queries": 100}
    cluster.put_namespace(namespace)
    metadata = {"name": "db", "namespace": namespace}
    cluster.client.apply(theirs | {"metadata": metadata}, manager="kubectl")
    adoption = [
        "apply",
        "--yes",
        "--adopt",
        untidy.clickhouse(namespace),
        "--allow=db:change-coordination",
    ]
    refused = cluster.sandboxed(*adoption).expect(3)
    assert "drop-settings" in refused.err and "ingest/interval/queries" in refused.err
    assert "they stay" not in " ".join(refused.text.split())
    cluster.sandboxed(*adoption, "--allow=db:drop-settings").expect(0)
    assert (
        "quotas"
        not in cluster.get("ClickHouseInstallation", "db", namespace)["spec"]["configuration"]
    )


@pytest.mark.long
def test_a_replacement_needs_room_in_a_quota_for_one_more(cluster, apply, namespace, store):
    counted = "count/statefulsets.apps"
    cluster.kubectl("create", "quota", "team", "-n", namespace, f"--hard={counted}=1")
    eventually(lambda: dig(cluster.get("ResourceQuota", "team", namespace), "status", "used"))
    with cluster.unwritten():
        assert "exceeded quota" in apply(stored(namespace, "OrderedReady")).expect(1).err


@pytest.mark.long
def test_a_new_name_or_namespace_leaves_the_old_installation(cluster, apply, namespace):
    apply(demo(namespace, withRelease=False)).expect(0)
    before = untidy.fingerprint(cluster, namespace)
    apply(demo(namespace, "renamed", withRelease=False)).expect(0)
    apply(demo(f"{namespace}-moved", withRelease=False)).expect(0)
    assert before.items() <= untidy.fingerprint(cluster, namespace).items()
