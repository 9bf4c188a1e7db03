"""What an earlier release applied is taken over with no restart."""

import json
import re
import shlex

import pytest
import yaml

from moorage.base.objects import Ref, dig
from tests.released.release import FIRST, LAST, run_release, unpack
from tests.support.manifests import manifest, rendered, with_spec
from tests.support.upstream import EXAMPLES

WITH_PODS = ("Deployment", "StatefulSet", "DaemonSet", "AutoscalingRunnerSet")
OPERATED = ("ClickHouseInstallation", "ClickHouseKeeperInstallation", "CephCluster")


def pod_templates(cluster, namespace=""):
    objects = [obj for kind in (*WITH_PODS, *OPERATED) for obj in cluster.list(kind, namespace)]
    return {
        Ref.of(obj): (
            obj["metadata"]["uid"],
            obj["spec"] if obj["kind"] in OPERATED else dig(obj, "spec", "template"),
        )
        for obj in objects
    }


@pytest.mark.parametrize(
    ("commit", "record_format"), [pytest.param(FIRST, 1, marks=pytest.mark.long), (LAST, 2)]
)
def test_the_platform_example_is_planned_applied_and_destroyed(
    empty_cluster, tmp_path, commit, record_format
):
    rendered(EXAMPLES / "platform")  # skips without the charts
    cluster, platform = empty_cluster, unpack(commit, tmp_path) / "examples" / "platform"
    run_release(tmp_path, cluster, "apply", "--yes", "--sandbox", platform)
    records = cluster.list("ConfigMap", **{"moorage.dev/record": "true"})
    assert {json.loads(one["data"]["record.json"])["format"] for one in records} == {record_format}
    databases = platform / "databases.yaml"
    clickhouse, temporal = yaml.safe_load_all(databases.read_text())
    as_changed_default_asks = [
        with_spec(clickhouse, {"cluster.interserverCredentials": "none"}),
        with_spec(temporal, {"networkPolicy.allowFrom": "anyone"}),
    ]
    databases.write_text(yaml.safe_dump_all(as_changed_default_asks))
    before = pod_templates(cluster)
    assert {ref.kind for ref in before} >= {
        "Deployment",
        "StatefulSet",
        "AutoscalingRunnerSet",
        *OPERATED,
    }
    cluster.sandboxed("plan", platform).expect(0)
    cluster.sandboxed("apply", "--yes", platform).expect(0)
    # Altinity's operator reads its corrected profile only at start.
    restarted = {ref.name for ref, one in pod_templates(cluster).items() if before.pop(ref) != one}
    assert (restarted, before) == ({"clickhouse-operator"}, {})
    cluster.sandboxed("plan", "--detailed-exitcode", platform).expect(0)
    cluster.sandboxed("destroy", "--yes", "--delete-data", platform).expect(0)
    assert pod_templates(cluster) == {}
    assert cluster.list("ConfigMap", **{"moorage.dev/record": "true"}) == []


@pytest.mark.parametrize(("line", "store"), [(0, "t-cassandra"), (1, "t-postgresql")])
def test_a_changed_default_stops_once_and_either_line_leads_on(
    cluster, namespace, tmp_path, line, store
):
    spec = {"namespace": namespace, "createNamespace": True, "version": "1.6.0"}
    document, file = manifest("KubernetesTemporal", "t", spec), tmp_path / "t.yaml"
    rendered(document)  # skips without the chart
    unpack(LAST, tmp_path)
    for level in ("warn", "info"):
        file.write_text(json.dumps(with_spec(document, {"logLevel": level})))
        run_release(tmp_path, cluster, "apply", "--yes", "--sandbox", file)
    before = pod_templates(cluster, namespace)
    by_name = ("KubernetesTemporal/t", "-n", namespace)
    assert "StatefulSet t-cassandra" in cluster.sandboxed("status", *by_name).expect(0).out

    with cluster.unwritten():
        refusal = cluster.sandboxed("apply", "--yes", file).expect(3).err
    assert re.findall(r"Refused: .*: (.*)", refusal) == ["changed-default"] * 4
    lines = re.findall(r"^ +spec\.(\S+): (\S+)(?:  # (.*))?$", refusal, re.M)[line::2]
    chosen = {field: yaml.safe_load(value) for field, value, _ in lines}
    followed = with_spec(yaml.safe_load(file.read_text()), chosen)
    flags = [flag for _, _, text in lines for flag in shlex.split(text)]
    cluster.sandboxed("apply", "--yes", followed, *flags).expect(0)
    cluster.sandboxed("plan", "--detailed-exitcode", followed).expect(0)
    assert store in cluster.names("StatefulSet", namespace)
    restarted = {
        ref.name for ref, one in pod_templates(cluster, namespace).items() if before.get(ref) != one
    }
    assert line or restarted == {"t-cassandra"}  # a lone one now syncs every write
    # The journal's older manifests still mean Cassandra.
    cluster.sandboxed("rollback", "--yes", "--to", "1", *by_name).expect(3 if line else 0)


DYING_UPGRADE = """
import os, sys, moorage
def progress(event):
    if event.state == "done" and event.subject.startswith("ClickHouseInstallation"):
        os._exit(0)
moorage.upgrade(sys.argv[1], moorage.Target(sandbox=True), progress=progress)
sys.exit("it was not cut off")
"""


@pytest.mark.long
def test_an_upgrade_that_the_last_release_began_goes_on(cluster, namespace, tmp_path):
    spec = {"namespace": namespace, "createNamespace": True}
    spec["cluster"] = {"isEnabled": True, "replicaCount": 2}
    old, new = (
        manifest("KubernetesClickHouse", "db", spec | {"version": v}) for v in ("23.8", "25.8")
    )
    file = unpack(LAST, tmp_path) / "db.yaml"
    file.write_text(json.dumps(old))
    run_release(tmp_path, cluster, "apply", "--yes", "--sandbox", file)
    file.write_text(json.dumps(new))
    run_release(tmp_path, cluster, file, program=("-c", DYING_UPGRADE))
    assert "upgrade at step 1 of 2" in cluster.sandboxed("status", "--check", new).expect(4).out
    kept = with_spec(new, {"cluster.interserverCredentials": "none"})
    done = cluster.sandboxed("upgrade", "--yes", kept, "-o", "json").expect(0).json()
    assert [step["title"][-4:] for step in done["steps"]] == ["24.8", "25.8"]
    cluster.sandboxed("plan", "--detailed-exitcode", kept).expect(0)
    assert "upgrade at" not in cluster.sandboxed("status", kept).out
