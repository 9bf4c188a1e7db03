"""`rollback` when it is run again, and when logins have changed."""

import pytest

import moorage
from tests.engine.demo import demo
from tests.support.manifests import manifest
from tests.support.upgrading import Killed


@pytest.fixture
def deploy(cluster, namespace, monkeypatch):
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))

    def deploy(**spec):
        document = demo(namespace, withRelease=False, withExtra=True, **spec)
        cluster.sandboxed("apply", "--yes", document).expect(0)
        return document

    return deploy


def killed_rollback(document, subject):
    def progress(event):
        if subject in event.subject and event.state == "done":
            raise Killed

    with pytest.raises(Killed):
        moorage.rollback(document, moorage.Target(sandbox=True), progress=progress)


@pytest.mark.parametrize("killed_after", ["ConfigMap", "go back"])
def test_running_it_again_does_not_undo_it(cluster, namespace, deploy, killed_after):
    *_, bad = (deploy(message=message) for message in ("old", "good", "bad"))
    killed_rollback(bad, killed_after)
    for _ in range(2):
        again = cluster.sandboxed("rollback", "--yes", bad).expect(0)
        assert cluster.get("ConfigMap", "app-extra", namespace)["data"] == {"message": "good"}
    assert "rolled back to 2 already" in again.err
    (history,) = moorage.history(bad, moorage.Target(sandbox=True))
    assert [(one.operation, one.detail) for one in history.revisions[2:]] == [
        ("", ""),
        ("rollback", "to 2"),
    ]
    assert "rollback to 2" in cluster.sandboxed("history", bad).out
    cluster.sandboxed("status", "--check", bad).expect(0)


def test_it_makes_no_login_that_did_not_exist(cluster, namespace, deploy, monkeypatch):
    monkeypatch.setenv("ALICE", "alices-password")
    monkeypatch.setenv("BOB", "bobs-password")
    deploy(username="alice", password={"env": "ALICE"})
    bob = deploy(username="bob", password={"env": "BOB"})
    with monkeypatch.context() as patch, cluster.unwritten():
        patch.delenv("ALICE")
        assert "ALICE is not set" in cluster.sandboxed("rollback", "--yes", bob).expect(1).err
    cluster.sandboxed("rollback", "--yes", bob).expect(0)
    assert cluster.secret("app-password", namespace, "password") == "alices-password"


def test_a_literal_of_another_login_cannot_come_back(cluster, deploy):
    deploy(username="alice", password="alices-password")
    bob = deploy(username="bob", password="bobs-password")
    with cluster.unwritten():
        assert "apply the older files" in cluster.sandboxed("rollback", "--yes", bob).expect(1).err


def test_it_does_not_bring_back_what_was_destroyed(cluster, deploy):
    *_, document = (deploy(message=message) for message in ("one", "two"))
    assert "--set shards" in cluster.sandboxed("rollback", "--yes", "--set=shards=3", document).err
    cluster.sandboxed("destroy", "--yes", document).expect(0)
    with cluster.unwritten():
        assert "was destroyed" in cluster.sandboxed("rollback", "--yes", document).expect(1).err


def test_one_variable_for_both_logins_must_be_set_back(cluster, namespace, deploy, monkeypatch):
    for user in ("alice", "bob"):
        monkeypatch.setenv("PASSWORD", f"{user}s-password")
        document = deploy(username=user, password={"env": "PASSWORD"})
    with cluster.unwritten():
        assert "app:mix-logins" in cluster.sandboxed("rollback", "--yes", document).expect(3).err
    monkeypatch.setenv("PASSWORD", "alices-password")
    killed_rollback(document, "Secret")
    cluster.sandboxed("rollback", "--yes", document).expect(0)
    assert cluster.secret("app-password", namespace, "password") == "alices-password"


def test_a_hash_never_becomes_a_generated_password(cluster, namespace):
    digest, spec = "ab" * 32, {"namespace": namespace, "createNamespace": True}
    for user in ({}, {"passwordType": "sha256", "password": digest}):
        document = manifest(
            "KubernetesClickHouse", "db", spec | {"users": [{"name": "app", **user}]}
        )
        cluster.sandboxed("apply", "--yes", document).expect(0)
    cluster.sandboxed("rollback", "--yes", document).expect(0)
    generated = cluster.secret("db-user-app", namespace, "password")
    assert len(generated) == 20
    cluster.sandboxed("rollback", "--yes", document).expect(0)
    assert cluster.secret("db-user-app", namespace, "password") == generated


def test_status_judges_what_is_installed_when_the_file_is_ahead(cluster, namespace, deploy):
    deploy()
    ahead = demo(namespace, withExtra=True, storePolicy="Parallel")
    assert "the manifest differs" in cluster.sandboxed("status", "--check", ahead).expect(0).err
    cluster.delete("ConfigMap", "app-extra", namespace)
    assert "app-extra" in cluster.sandboxed("status", "--check", ahead).expect(4).out
