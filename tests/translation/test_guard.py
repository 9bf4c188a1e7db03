"""The policies of `export --guard` on a real API server: kubectl is refused, and moorage is not."""

import json

import pytest

from moorage.base.objects import dig
from tests.ceph.samples import storage
from tests.support.cluster import eventually
from tests.support.manifests import manifest, with_spec
from tests.support.paths import at
from tests.support.upstream import real_crds, require_charts
from tests.translation.gitops import Export, rook_crds

CHI = "ClickHouseInstallation"
_LAYOUT = "/spec/configuration/clusters/0/layout"
FEWER = [{"op": "replace", "path": f"{_LAYOUT}/shardsCount", "value": 1}]


@pytest.fixture(scope="module", autouse=True)
def with_crds(cluster):
    cluster.put(*real_crds("clickhouse*"))


def database(namespace, shards=3):
    spec = {"namespace": namespace, "createNamespace": True, "version": "25.8"}
    spec["cluster"] = {"isEnabled": True, "shardCount": shards, "replicaCount": 2}
    spec["cluster"]["interserverCredentials"] = "required"
    return manifest("KubernetesClickHouse", "db", spec)


def temporal(namespace, version="1.6.0"):
    require_charts(f"temporal-{version}")
    spec = {"namespace": namespace, "createNamespace": True, "version": version}
    spec["database"] = {"backend": "postgresql", "embedded": {"enabled": True}}
    return manifest("KubernetesTemporal", "flows", spec)


def refusal(cluster, *arguments):
    """What the server says against a dry run of kubectl. Empty if it would be accepted."""
    try:
        cluster.kubectl(*arguments, "--dry-run=server")
    except AssertionError as failure:
        assert "moorage's guard refuses" in str(failure)
        return str(failure).splitlines()[0]
    return ""


def patching(namespace, operations, what="chi/db"):
    return "patch", what, "-n", namespace, "--type=json", "-p", json.dumps(operations)


def guard(cluster, document, folder):
    """Applies the manifest and its guard, and waits until the server enforces the last policy."""
    cluster.sandboxed("apply", "--yes", document).expect(0)
    cluster.put(*Export("flux", document, folder, guard=True).policies())
    eventually(lambda: refusal(cluster, "delete", "namespace", document["spec"]["namespace"]))


def shards(cluster, namespace):
    return at(
        cluster.list(CHI, namespace), f"{CHI}:spec.configuration.clusters[0].layout.shardsCount"
    )


def test_kubectl_cannot_remove_shards_or_delete_but_moorage_can(cluster, namespace, tmp_path):
    guard(cluster, database(namespace), tmp_path)
    assert "moorage.dev/allow=remove-shards=1" in refusal(cluster, *patching(namespace, FEWER))
    assert "delete-data" in refusal(cluster, "delete", "chi", "db", "-n", namespace)

    fewer = database(namespace, shards=2)
    cluster.sandboxed("apply", "--yes", fewer).expect(3)
    cluster.sandboxed("apply", "--yes", fewer, "--allow", "db:remove-shards").expect(0)
    assert shards(cluster, namespace) == 2
    assert refusal(cluster, *patching(namespace, FEWER))

    cluster.sandboxed("destroy", "--yes", "--delete-data", fewer).expect(0)
    assert cluster.list(CHI, namespace) == []
    eventually(lambda: cluster.get("Namespace", namespace) is None)


@pytest.mark.long
def test_the_ways_around_are_closed_and_harmless_changes_pass(cluster, namespace, tmp_path):
    guard(cluster, database(namespace), tmp_path)
    renamed = {"op": "replace", "path": "/spec/configuration/clusters/0/name", "value": "other"}
    listed = {"op": "replace", "path": _LAYOUT, "value": {"shards": [{"name": "0"}]}}
    for operation in (renamed, listed, {"op": "remove", "path": _LAYOUT}):
        assert refusal(cluster, *patching(namespace, [operation])), operation
    for what in (
        ["chi", "--all", "-n", namespace],
        ["chk", "--all", "-n", namespace],
        ["crd", "clickhouseinstallations.clickhouse.altinity.com"],
    ):
        assert refusal(cluster, "delete", *what), what
    assert not refusal(cluster, *patching(namespace, [FEWER[0] | {"value": 4}]))
    assert not refusal(cluster, "label", "chi/db", "-n", namespace, "team=data")


@pytest.mark.long
def test_a_permit_is_for_the_value_that_it_names(cluster, namespace, tmp_path):
    guard(cluster, database(namespace), tmp_path)
    two, deleting = [FEWER[0] | {"value": 2}], ("delete", "chi/db", "-n", namespace)
    for request in (patching(namespace, two), deleting):
        permit = refusal(cluster, *request).split()[-1]
        cluster.kubectl("annotate", "--overwrite", "chi/db", "-n", namespace, permit)
        assert not refusal(cluster, *request)
        assert refusal(cluster, *patching(namespace, FEWER))


@pytest.mark.long
def test_an_export_with_allow_permits_what_it_exported(cluster, namespace, tmp_path):
    guard(cluster, database(namespace), tmp_path)
    allowed = Export(
        "flux", database(namespace, 2), tmp_path, guard=True, allow=["db:remove-shards"]
    )
    cluster.put(*allowed.policies())
    eventually(lambda: not refusal(cluster, *patching(namespace, [FEWER[0] | {"value": 2}])))
    assert refusal(cluster, *patching(namespace, FEWER))


@pytest.mark.long
@pytest.mark.parametrize("version", ["1.6.0", "0.62.0"])
def test_temporals_shards_and_database_stay(version, cluster, namespace, tmp_path):
    document = temporal(namespace, version)
    guard(cluster, document, tmp_path)
    key = "config_template.yaml"
    configs = [one for one in cluster.list("ConfigMap", namespace) if dig(one, "data", key)]
    assert configs
    for config in configs:
        text, what = config["data"][key], f"configmap/{config['metadata']['name']}"
        for old, new, hazard in [
            ("numHistoryShards: 512", "numHistoryShards: 4", "change-shards=4"),
            ("databaseName: temporal", "databaseName: other", "change-database="),
            ("flows-postgresql", "elsewhere", "change-database=elsewhere"),
            ("maxConns: ", "maxConns: 1", ""),
        ]:
            edited = text.replace(old, new).replace(
                old.replace(": ", ': "'), new.replace(": ", ': "')
            )
            assert edited != text, old
            change = [{"op": "replace", "path": f"/data/{key}", "value": edited}]
            said = refusal(cluster, *patching(namespace, change, what))
            assert (hazard in said, bool(said)) == (True, bool(hazard)), old
    assert refusal(cluster, "delete", "statefulset/flows-postgresql", "-n", namespace)

    moved = with_spec(document, {"database.databaseName": "other"})
    cluster.sandboxed("apply", "--yes", moved).expect(3)
    cluster.sandboxed("apply", "--yes", moved, "--allow", "flows:change-database").expect(0)
    assert "No changes" in cluster.sandboxed("plan", moved).expect(0).out
    cluster.sandboxed("destroy", "--yes", moved).expect(0)
    assert cluster.list("StatefulSet", namespace) == []


@pytest.mark.long
def test_moorage_deletes_a_guarded_holder_inside_a_chart(cluster, namespace, tmp_path):
    require_charts("rook-ceph-cluster-v1.20.6")
    cluster.put(*rook_crds())
    cluster.put_namespace("rook-ceph")
    document = with_spec(
        storage(useAllDevices=True), {"namespace": namespace, "createNamespace": True}
    )
    guard(cluster, document, tmp_path)
    assert refusal(cluster, "delete", "cephblockpool/volumes", "-n", namespace)
    without = with_spec(document, {"blockPools": []})
    cluster.sandboxed("apply", "--yes", without).expect(3)
    name = document["metadata"]["name"]
    cluster.sandboxed("apply", "--yes", without, "--allow", f"{name}:remove-pool").expect(0)
    assert cluster.list("CephBlockPool", namespace) == []
    cluster.sandboxed("destroy", "--yes", "--delete-data", without).expect(0)
    assert cluster.list("CephCluster", namespace) == []
