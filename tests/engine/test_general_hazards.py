"""The hazards that hold for every kind: each is raised, and its advice leads on when followed.

tests/engine/untidy follows that of delete-kept, take-volumes and drop-settings.
"""

import re

import pytest
import yaml

from moorage.blueprint import Generated, Identity
from moorage.errors import AccessDenied
from moorage.operations.restore_point import RestorePoint
from tests.engine.demo import demo
from tests.support import untidy
from tests.support.cli import cli
from tests.support.manifests import planned
from tests.support.paths import find
from tests.support.upgrading import restore_cursor


def light(namespace, name="app", **spec):
    return demo(namespace, name, withRelease=False, **spec)


def refusal(outcome, hazard):
    text = " ".join(outcome.expect(3).err.split())
    assert f": {hazard} " in text
    return text


def backed_up(namespace, **spec):
    bucket = {"endpoint": "https://s3.example.com", "bucket": "backups"}
    return untidy.clickhouse(namespace, backup={"s3": bucket}, **spec)


def refers_to(secret):
    return {"secretRef": {"name": secret, "key": "password"}}


def test_a_check_that_may_not_read(cluster, apply, namespace, monkeypatch):
    def denied(scene):
        raise AccessDenied("cannot list pods")

    with monkeypatch.context() as patch:
        patch.setattr("moorage_demo.fewer_shards", denied)
        assert "Grant that right" in refusal(apply(light(namespace)), "unchecked")
        cluster.run("plan", light(namespace)).expect(0)
    apply(light(namespace)).expect(0)


def test_a_lost_password_that_a_store_has_copied(cluster, apply, namespace, monkeypatch):
    fixed = Generated(rotatable=False)
    monkeypatch.setattr("moorage.components.shared.secret_fields.Generated", lambda: fixed)
    apply(light(namespace)).expect(0)
    cluster.delete("Secret", "app-password", namespace)
    key = re.search(r"with its key (\w+)", refusal(apply(light(namespace)), "lost-password"))[1]
    cluster.put_secret("app-password", namespace, {key: "from-the-backup"})
    apply(light(namespace)).expect(0)
    assert cluster.secret("app-password", namespace, "password") == "from-the-backup"


def test_someone_elses_crd_with_more_fields(cluster, charts, apply, namespace):
    crd = yaml.safe_load((charts / "demo-1.0.0" / "crds" / "widgets.yaml").read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"] = {"theirs": {"type": "string"}}
    cluster.put(crd)
    assert "Allow it if" in refusal(apply(demo(namespace)), "replace-crds")
    apply(demo(namespace), "--allow", "app:replace-crds").expect(0)


def test_a_crd_that_still_has_objects(cluster, apply, namespace):
    apply(demo(namespace, helmValues={"gadgets": True})).expect(0)
    metadata = {"name": "theirs", "namespace": namespace}
    cluster.client.forget_kinds()
    cluster.put({"apiVersion": "demo.example.com/v1", "kind": "Gadget", "metadata": metadata})
    assert "Remove those objects first" in refusal(apply(demo(namespace)), "delete-crd")
    cluster.delete("Gadget", "theirs", namespace)
    apply(demo(namespace)).expect(0)


def test_a_version_that_is_left_out(apply, namespace):
    apply(demo(namespace, version="2.0.0")).expect(0)
    document = demo(namespace)
    del document["spec"]["version"]
    line = re.search(r"Add `(.*?)` under spec", refusal(apply(document), "omitted-version"))[1]
    document["spec"] |= yaml.safe_load(line)
    apply(document).expect(0)


def test_a_volume_that_would_go(cluster, apply, namespace):
    apply(light(namespace)).expect(0)
    said = refusal(apply(light(namespace, withVolume=False)), "delete-data")
    apply(light(namespace, withVolume=False), *re.search(r"--allow \S+", said)[0].split()).expect(0)
    assert cluster.names("PersistentVolumeClaim", namespace) == []


def test_a_secret_that_the_run_deletes_and_names(cluster, apply, namespace):
    apply(demo(namespace, helmValues={"token": True})).expect(0)
    token = {"secretRef": {"name": "app-token", "key": "token"}}
    assert "a copy of your own" in refusal(apply(demo(namespace, password=token)), "delete-needed")
    cluster.put_secret("a-copy", namespace, {"password": "made-by-the-chart"})
    apply(demo(namespace, password=refers_to("a-copy"))).expect(0)


def test_a_secret_that_an_installation_outside_the_run_names(cluster, apply, namespace):
    apply(light(namespace)).expect(0)
    apply(light(namespace, "user", password=refers_to("app-password"))).expect(0)
    destroy = ("destroy", "--yes", "--delete-data", light(namespace))
    assert "one of its own and apply it" in refusal(cluster.run(*destroy), "needed-elsewhere")
    apply(light(namespace, "user")).expect(0)
    cluster.run(*destroy).expect(0)


@pytest.mark.long
def test_a_restore_over_what_exists(cluster, namespace):
    restore = ("restore", "--yes", backed_up(namespace))
    cluster.sandboxed(*restore).expect(0)
    with cluster.unwritten():
        assert "into another name" in refusal(cluster.sandboxed(*restore), "overwrite-data")
    for hazard in ("overwrite-data", "discard-data"):
        done = cluster.sandboxed(*restore, "--allow", f"db:{hazard}", "-o", "json").expect(0)
        (allowed,) = done.json()["plan"]["installations"][0]["hazards"]
        assert allowed["name"] == hazard


@pytest.mark.long
@pytest.mark.parametrize("command", ["apply", "rollback --to 1", "upgrade"])
def test_data_that_a_restore_has_loaded_in_part(cluster, namespace, command):
    cluster.sandboxed("apply", "--yes", backed_up(namespace, version="25.3")).expect(0)
    point = RestorePoint("load", "db", is_new=False, backup="the-backup")
    restore_cursor(cluster, Identity("KubernetesClickHouse", namespace, "db"), point)
    with cluster.unwritten():
        refused = cluster.sandboxed(*command.split(), "--yes", backed_up(namespace))
    assert "`moorage restore` again" in refusal(refused, "unfinished-restore")
    allowed = ("--allow", "db:unfinished-restore")
    cluster.sandboxed(*command.split(), "--yes", backed_up(namespace), *allowed).expect(0)


@pytest.mark.long
def test_objects_that_flux_has_marked(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    settings = find(planned(light(namespace)), "ConfigMap")
    cluster.client.apply(settings, manager="kustomize-controller")
    assert "no longer manages" in refusal(apply(light(namespace), "--adopt"), "take-from-gitops")
    apply(light(namespace), "--adopt", "--allow", "app:take-from-gitops").expect(0)


@pytest.mark.long
def test_live_objects_that_a_reviewer_may_not_read(cluster, apply, namespace, tmp_path):
    apply(light(namespace)).expect(0)
    flags = ("--kubeconfig", cluster.kubeconfig_for("nobody", tmp_path / "kubeconfig"))
    blind = cli("plan", "--hazards-only", light(namespace), *flags)
    assert "Grant the right" in refusal(blind, "unchecked")
    cluster.run("plan", "--hazards-only", light(namespace)).expect(0)


def test_an_older_manifest_whose_chart_is_missing():
    blind = cli("plan", demo("any"), "--against", demo("any", version="0.1.0"))
    assert "Put its chart into the chart folder" in refusal(blind, "unchecked")


def test_a_manifest_that_is_gone_with_its_volume():
    renamed = cli("plan", light("any", "other"), "--against", light("any"))
    assert "change that back" in refusal(renamed, "delete-data")


def test_the_manifest_of_another_environment(apply, namespace):
    prod, dev = light(namespace), light(namespace)
    prod["metadata"]["env"], dev["metadata"]["env"] = "prod", "dev"
    apply(prod).expect(0)
    assert "Check the context and the overlay" in refusal(apply(dev), "change-environment")
