"""The record and its journal: lost, overfilled, under a policy, and after a failed apply."""

import base64
import gzip
import json
import random
import re
import subprocess

import pytest

import moorage
from moorage import MoorageError
from moorage.base.objects import annotations_of, labels_of
from moorage.blueprint import Identity
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.state.store import RecordStore
from tests.engine.demo import demo, written
from tests.support import untidy
from tests.support.upstream import ROOT

RECORD = "moorage-demo-app"


def light(namespace, **spec):
    return demo(namespace, withRelease=False, **spec)


def record(cluster, namespace):
    return json.loads(cluster.get("ConfigMap", RECORD, namespace)["data"]["record.json"])


def test_a_failed_apply_leaves_the_last_good_manifest_and_outputs(cluster, apply, namespace):
    apply(light(namespace, message="good")).expect(0)
    cluster.run("apply", "--yes", "--timeout=1", demo(namespace, message="bad")).expect(1)
    shown = cluster.run("outputs", "Demo/app", "-n", namespace, "--key", "message").expect(0)
    assert shown.out == "good\n"
    stored = record(cluster, namespace)
    assert stored["manifest"]["spec"]["message"] == "good"
    assert stored["applying"]["manifest"]["spec"]["message"] == "bad"
    assert [entry["number"] for entry in stored["journal"]] == [1]


def test_the_journal_has_the_last_ten_with_user_commit_and_hazards(
    cluster, apply, namespace, tmp_path
):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    for number in range(9):
        apply(light(namespace, message=str(number))).expect(0)
    file = written(tmp_path, light(namespace, shards=1))
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "One shard")
    apply(file, "--allow", "app:remove-shards").expect(0)
    apply(written(tmp_path, light(namespace, shards=4))).expect(0)
    cluster.delete("ConfigMap", "app-settings", namespace)
    apply(file).expect(0)
    journal = record(cluster, namespace)["journal"]
    assert [entry["number"] for entry in journal] == list(range(2, 12))
    commit = git("rev-parse", "HEAD")
    assert [(entry["commit"], entry["allowed"]) for entry in journal[-3:]] == [
        ("", []),
        (commit, ["remove-shards"]),
        (f"{commit}-dirty", []),
    ]
    assert (
        journal[-1]["user"]
        == json.loads(cluster.kubectl("auth", "whoami", "-ojson"))["status"]["userInfo"]["username"]
    )
    assert journal[-1]["time"].endswith("Z")


@pytest.mark.long
def test_a_large_manifest_neither_overfills_the_record_nor_is_forgotten(cluster, apply, namespace):
    def large(seed, **spec):
        return light(
            namespace, notes={"text": random.Random(seed).randbytes(450_000).hex()}, **spec
        )

    for seed in range(2):
        apply(large(seed)).expect(0)
    assert len(json.dumps(record(cluster, namespace))) < 10_000
    with cluster.unwritten():
        apply(large(1)).expect(0)
    cluster.run("destroy", "--yes", "Demo/app", "-n", namespace).expect(0)
    assert "remove-shards" in apply(large(1, shards=1)).expect(3).err
    cluster.put_secret("bystander", namespace, {"keeps": "the namespace"})
    cluster.run("destroy", "--yes", "--delete-data", large(1)).expect(0)
    assert cluster.names("ConfigMap", namespace) == ["kube-root-ca.crt"]


def test_a_label_policy_finds_the_manifests_labels_on_all_that_is_written(
    cluster, apply, namespace
):
    document = demo(namespace, notes={"text": "x" * 100_000})
    cluster.put_namespace(namespace)
    is_other = "!(object.kind in ['ConfigMap', 'Lease', 'Secret'])"
    rule = f"{is_other} || object.metadata.?labels.team.hasValue()"
    with untidy.policy(cluster, namespace, rule):
        refused = " ".join(cluster.run("plan", document).expect(1).err.split())
        for kind in ("Lease", "ConfigMap"):
            assert f"refuses {kind} {namespace}/{RECORD}" in refused
        document["metadata"]["labels"] = {"team": "data", "owner": "ada"}
        apply(document).expect(0)
        cluster.run("destroy", "--yes", document).expect(0)


def test_a_deleted_record_is_rebuilt_so_that_nothing_is_orphaned(cluster, apply, namespace):
    apply(demo(namespace, withExtra=True, classTier="a")).expect(0)
    ours = cluster.get("ConfigMap", "app-extra", namespace)["metadata"]["labels"]
    metadata = {"name": "by-an-operator", "namespace": namespace, "labels": ours}
    cluster.put({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    cluster.delete("ConfigMap", RECORD, namespace)
    with cluster.unwritten():
        assert "delete-data" in apply(light(namespace, withVolume=False)).expect(3).err
    apply(light(namespace)).expect(0)
    assert cluster.get("StorageClass", namespace) is None
    assert cluster.names("Deployment", namespace) == []
    assert cluster.names("ConfigMap", namespace) == [
        "app-settings",
        "by-an-operator",
        "kube-root-ca.crt",
        RECORD,
    ]


def test_a_rename_is_refused_though_the_record_is_gone(cluster, namespace):
    cluster.sandboxed("apply", "--yes", untidy.clickhouse(namespace)).expect(0)
    cluster.delete("ConfigMap", "moorage-clickhouse-db", namespace)
    renamed = untidy.clickhouse(namespace, clusterName="other")
    assert "rename-cluster" in cluster.sandboxed("apply", "--yes", renamed).expect(3).err
    assert "record was deleted" in " ".join(
        cluster.sandboxed("destroy", "--yes", renamed).expect(1).err.split()
    )


def packed(payload):
    return base64.b64encode(base64.b64encode(payload)).decode()


DAMAGE = {
    "cut short": lambda payload: gzip.compress(json.dumps(payload).encode())[:20] + bytes(200),
    "no mapping": lambda payload: gzip.compress(b"[]"),
    "no chart": lambda payload: gzip.compress(json.dumps(payload | {"chart": None}).encode()),
    "no YAML": lambda payload: gzip.compress(json.dumps(payload | {"manifest": "a: ["}).encode()),
}


def damage_release(cluster, namespace, damage):
    name = "sh.helm.release.v1.app.v1"
    payload = json.loads(
        gzip.decompress(base64.b64decode(cluster.secret(name, namespace, "release")))
    )
    cluster.edit(
        cluster.get("Secret", name, namespace), {"data": {"release": packed(damage(payload))}}
    )


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_helm_secret_is_named_with_a_way_on(cluster, apply, namespace, damage):
    apply(demo(namespace)).expect(0)
    uid = cluster.get("Deployment", "app", namespace)["metadata"]["uid"]
    damage_release(cluster, namespace, DAMAGE[damage])
    untidy.follow(cluster, apply(demo(namespace)).expect(1).err)
    apply(demo(namespace)).expect(0)
    assert cluster.get("Deployment", "app", namespace)["metadata"]["uid"] == uid


def test_a_stored_release_that_has_lost_its_objects_deletes_none(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    damage_release(
        cluster, namespace, lambda one: gzip.compress(json.dumps(one | {"manifest": ""}).encode())
    )
    assert "- Deployment" not in apply(demo(namespace)).expect(0).out
    assert cluster.names("Deployment", namespace) == ["app"]


def test_an_attachment_gives_an_earlier_manifest_back(cluster, apply, namespace):
    for letter in "ab":
        apply(light(namespace, notes={"text": letter * 100_000})).expect(0)
    store, identity = RecordStore(cluster.client), Identity("Demo", namespace, "app")
    first, _ = store.read(identity).journal
    assert store.manifest_of(identity, first)["spec"]["notes"] == {"text": "a" * 100_000}


def test_a_neighbours_damaged_record_does_not_stop_a_destroy(cluster, apply, namespace):
    apply(light(namespace), demo(namespace, "other", withRelease=False)).expect(0)
    cluster.edit(
        cluster.get("ConfigMap", "moorage-demo-other", namespace), {"data": {"record.json": "{"}}
    )
    cluster.run("destroy", "--yes", light(namespace)).expect(0)


def test_a_run_that_dies_before_it_clears_old_attachments_leaves_none_for_good(
    cluster, apply, namespace, monkeypatch
):
    def attached():
        return len(cluster.list("ConfigMap", namespace, **{"moorage.dev/attachment": "true"}))

    def dying(client, live):
        if live["kind"] != "Lease":
            raise MoorageError("cut off")
        real(client, live)

    real, second = Client.delete, light(namespace, notes={"text": "b" * 30_000})
    apply(light(namespace, notes={"text": "a" * 30_000})).expect(0)
    with monkeypatch.context() as patch:
        patch.setattr(Client, "delete", dying)
        apply(second).expect(1)
    left = attached()
    apply(second).expect(0)
    assert attached() == left - 1


@pytest.mark.long
def test_it_has_the_keys_and_marks_that_the_manual_gives(cluster, namespace):
    document, leases = light(namespace), []
    document["metadata"] |= {"labels": {"team": "data"}, "annotations": {"note": "ours"}}

    def progress(event):
        leases.extend(cluster.list("Lease", namespace))

    moorage.apply(document, cluster.target, progress=progress)
    for obj in (leases[0], cluster.get("ConfigMap", RECORD, namespace)):
        assert (labels_of(obj)["team"], annotations_of(obj)["note"]) == ("data", "ours")
    section = (ROOT / "docs" / "guarantees.md").read_text().partition("\n## The record\n")[2]
    keys = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", section, re.M))))
    assert {"objects", "journal"} < keys <= record(cluster, namespace).keys()
