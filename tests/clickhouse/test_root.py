"""An installation on an external Keeper gets a root of its own, and none is switched in silence."""

import json
import re

import pytest

import moorage
from moorage.base.objects import dig
from moorage.blueprint import Hazard
from moorage.components.clickhouse.server.object_kinds.restarts import restarts_pods
from moorage.manifest.stored import with_defaults_of_format_2
from tests.clickhouse import test_hazards
from tests.clickhouse.test_hazards import external, patch
from tests.clickhouse.test_importing import configured, imported
from tests.released.release import LAST, run_release, unpack
from tests.support.manifests import planned, with_spec
from tests.support.paths import find
from tests.support.scenes import findings, hazards
from tests.support.upstream import real_crds

ROOT = "coordination.externalConfig.root"
BASE = with_spec(test_hazards.BASE, {"cluster.interserverCredentials": "none"})
SILENT = with_spec(BASE, external("zk.shared") | {"namespace": "prod"})
AT_THE_TOP = with_spec(SILENT, {ROOT: "/"})


def root_of(document):
    servers = find(planned(document), "ClickHouseInstallation")
    return dig(servers, "spec", "configuration", "zookeeper", "root")


def test_the_default_is_the_namespace_and_the_name():
    assert root_of(SILENT) == "/prod/db"
    assert root_of(with_spec(SILENT, {"clusterName": "events"})) == "/prod/events"
    assert hazards(None, SILENT) == hazards(SILENT, SILENT) == []


IN_A_FILE = "<clickhouse><zookeeper><root>/a</root></zookeeper></clickhouse>"
WITHOUT = {
    "written": AT_THE_TOP,
    "Planton's": SILENT | {"apiVersion": "kubernetes.planton.dev/v1"},
    "deprecated": with_spec(BASE, {"zookeeper": {"useExternal": True, "nodes": ["zk"]}}),
    "stored": with_defaults_of_format_2(SILENT),
    "in a setting": with_spec(SILENT, {"settings.zookeeper/root": "/a"}),
    "in a file": with_spec(SILENT, {"files": {"config.d/a.xml": IN_A_FILE}}),
    "in a patch": with_spec(SILENT, patch(configuration={"settings": {"zookeeper/root": "/a"}})),
    "managed": BASE,
}


@pytest.mark.parametrize("document", WITHOUT.values(), ids=WITHOUT)
def test_where_the_object_gets_no_root(document, tmp_path):
    assert root_of(document) is None
    (loaded,) = moorage.load(document)
    assert root_of(loaded.to_mapping()) is None  # as the record has it
    assert moorage.export("tofu", document, tmp_path)


def test_a_stored_root_stays():
    assert root_of(with_defaults_of_format_2(with_spec(SILENT, {ROOT: "/a"}))) == "/a"


@pytest.mark.parametrize(("root", "written"), [(None, "/"), ("/shop/orders", "/shop/orders")])
def test_import_writes_the_root_that_runs(root, written):
    document = imported(configured(zookeeper={"root": root} if root else {})).manifest
    assert document["spec"]["coordination"]["externalConfig"]["root"] == written
    assert root_of(document) == root


@pytest.mark.parametrize("tool", ["tofu", "pulumi"])
def test_a_tool_that_checks_nothing_needs_it_written(tool, tmp_path):
    with pytest.raises(moorage.ManifestError, match="set it to /prod/db"):
        moorage.export(tool, SILENT, tmp_path)
    assert moorage.export(tool, with_spec(SILENT, {ROOT: "/prod/db"}), tmp_path)


def test_another_keeper_is_no_matter_of_the_default():
    found = findings(AT_THE_TOP, with_spec(SILENT, external("other")))
    assert [one.name for one in found if isinstance(one, Hazard)] == ["change-coordination"]


@pytest.mark.parametrize("line", [0, 1], ids=["keep", "take"])
def test_what_runs_at_the_top_stops_once_and_applies_after_either_line(cluster, namespace, line):
    cluster.put(*real_crds("clickhouse*"))
    place = {"namespace": namespace, "createNamespace": True, "container": {}}
    place["coordination.externalConfig.nodes"] = ["zk"]  # in its own namespace
    cluster.sandboxed("apply", "--yes", with_spec(AT_THE_TOP, place)).expect(0)
    silent = with_spec(SILENT, place)
    refusal = cluster.sandboxed("apply", "--yes", silent).expect(3).err
    assert "changed-default" in refusal
    value, flags = re.findall(rf"spec\.{ROOT}: (/\S*)(?:  # (.*))?", refusal)[line]
    assert value == ("/", f"/{namespace}/db")[line]
    chosen = with_spec(silent, {ROOT: value})
    cluster.sandboxed("apply", "--yes", chosen, *flags.split()).expect(0)
    cluster.sandboxed("plan", "--detailed-exitcode", chosen).expect(0)


@pytest.mark.long
def test_what_the_last_release_applied_keeps_its_root_and_its_pods(cluster, namespace, tmp_path):
    cluster.put(*real_crds("clickhouse*"))
    place = {"namespace": namespace, "createNamespace": True, "container": {}}
    silent, file = with_spec(SILENT, place | external("zk")), tmp_path / "db.yaml"
    file.write_text(
        json.dumps(with_spec(silent, {"cluster": test_hazards.BASE["spec"]["cluster"]}))
    )
    run_release(unpack(LAST, tmp_path), cluster, "apply", "--yes", "--sandbox", file)
    before = cluster.get("ClickHouseInstallation", "db", namespace)
    assert "changed-default" in cluster.sandboxed("plan", file).expect(3).text
    cluster.sandboxed("apply", "--yes", with_spec(silent, {ROOT: "/"})).expect(0)
    cluster.sandboxed(
        "rollback", "--yes", "--to", "1", "KubernetesClickHouse/db", "-n", namespace
    ).expect(0)
    assert not restarts_pods(before, cluster.get("ClickHouseInstallation", "db", namespace))
