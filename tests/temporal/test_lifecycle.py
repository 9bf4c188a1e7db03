"""Installing, changing, adopting and destroying Temporal on a real API server."""

import json
import uuid

import pytest

from moorage.base import environment
from moorage.base.objects import Ref
from moorage.components.temporal.versions import CHART_VERSIONS, GRAFANA, PROMETHEUS
from tests.support.cluster import eventually
from tests.support.upstream import EXAMPLES, real_crds, require_charts
from tests.temporal.samples import CASSANDRA, EMBEDDED_POSTGRESQL, MYSQL, NEW, OLD, temporal


@pytest.fixture(autouse=True)
def charts():
    require_charts(*(f"temporal-{version}" for version in CHART_VERSIONS), PROMETHEUS, GRAFANA)


@pytest.fixture
def mine(namespace):
    """A manifest with a namespace and a database of the test's own."""
    own = {"database.externalDatabase.host": f"{namespace}.example.com"}
    return lambda *changes, **options: temporal(own, *changes, namespace=namespace, **options)


def apply(cluster, *arguments):
    return cluster.sandboxed("apply", "--yes", *arguments)


def uids(cluster, kind, namespace):
    return {
        obj["metadata"]["name"]: obj["metadata"]["uid"] for obj in cluster.list(kind, namespace)
    }


def test_the_examples_apply_and_then_change_nothing(cluster):
    for pattern in ("certificates.*", "gateways.*", "httproutes.*", "*.monitoring.*"):
        cluster.put(*real_crds(pattern))
    examples = sorted(EXAMPLES.glob("temporal*.yaml"))
    assert len(examples) == 5
    assert "placeholder" not in apply(cluster, *examples).expect(0).text
    assert len(cluster.names("Gateway", "istio-ingress")) == 3
    with cluster.unwritten():
        apply(cluster, *examples).expect(0)


def test_a_jump_is_refused_and_the_steps_succeed(cluster, mine, namespace):
    no_login = {"embeddedElasticsearch.login": False}
    apply(cluster, mine(CASSANDRA, no_login, version=OLD)).expect(0)
    password = cluster.secret("t-cassandra", namespace, "password")
    stores = uids(cluster, "StatefulSet", namespace)
    with cluster.unwritten():
        jump = apply(cluster, mine(CASSANDRA, no_login, version=NEW)).expect(3)
    assert "0.67.0, then 0.73.2, then 1.1.1" in " ".join(jump.text.split())
    for version in CHART_VERSIONS[1:]:
        apply(cluster, mine(CASSANDRA, no_login, version=version)).expect(0)
    (server,) = cluster.get("Deployment", "t-history", namespace)["spec"]["template"]["spec"][
        "containers"
    ]
    assert server["image"] == "temporalio/server:1.31.2"
    assert uids(cluster, "StatefulSet", namespace) == stores
    assert cluster.secret("t-empty-login", namespace, "empty") == ""
    assert cluster.secret("t-cassandra", namespace, "password") == password


def test_what_destroy_keeps_is_still_guarded(cluster, mine, namespace):
    embedded, resharded = (
        mine(EMBEDDED_POSTGRESQL, {"helmValues.shims.dockerize": True}),
        mine(EMBEDDED_POSTGRESQL, {"numHistoryShards": 4}),
    )
    apply(cluster, embedded).expect(0)
    assert "t-shims" in cluster.names("ConfigMap", namespace)
    password = cluster.secret("t-postgresql", namespace, "password")
    claim = eventually(lambda: uids(cluster, "PersistentVolumeClaim", namespace))
    for _ in ("while it runs", "after destroy"):
        assert (
            "change-shards"
            in apply(cluster, resharded, "--allow", "t:change-shards").expect(3).text
        )
        assert "t:change-database" in apply(cluster, mine(MYSQL)).expect(3).text
        cluster.sandboxed("destroy", "--yes", embedded).expect(0)
    assert cluster.names("StatefulSet", namespace) == []
    assert "t-shims" not in cluster.names("ConfigMap", namespace)  # a hook, which Helm leaves
    apply(cluster, embedded).expect(0)
    assert cluster.secret("t-postgresql", namespace, "password") == password
    assert uids(cluster, "PersistentVolumeClaim", namespace) == claim


def bind(cluster, claim):
    """With a real volume: the controller would take a status written by hand back."""
    ref = Ref.of(claim)
    spec = {key: claim["spec"][key] for key in ("accessModes", "storageClassName")} | {
        "capacity": claim["spec"]["resources"]["requests"],
        "claimRef": {"name": ref.name, "namespace": ref.namespace},
        "csi": {"driver": "disk.example.com", "volumeHandle": ref.name},
    }
    metadata = {"name": f"{ref.namespace}-{ref.name}"}
    cluster.put(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
    )

    def is_bound():
        cluster.edit(claim, {"metadata": {"annotations": {"nudge": uuid.uuid4().hex}}})
        return cluster.client.get(ref)["status"]["phase"] == "Bound"

    eventually(is_bound)


def test_a_volume_grows_once_its_claim_has(cluster, mine, namespace):
    growable = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "grows"},
    }
    cluster.put(growable | {"provisioner": "example.com/disk", "allowVolumeExpansion": True})
    small = EMBEDDED_POSTGRESQL | {"database.embedded.storageClass": "grows"}
    large = mine(small, {"database.embedded.diskSize": "30Gi"})
    apply(cluster, mine(small)).expect(0)
    claim = eventually(
        lambda: cluster.get("PersistentVolumeClaim", "data-t-postgresql-0", namespace)
    )
    bind(cluster, claim)
    assert "kubectl patch pvc" in " ".join(apply(cluster, large).expect(3).text.split())
    cluster.edit(claim, {"spec": {"resources": {"requests": {"storage": "30Gi"}}}})
    apply(cluster, large).expect(0)
    template = cluster.get("StatefulSet", "t-postgresql", namespace)["spec"][
        "volumeClaimTemplates"
    ][0]
    assert template["spec"]["resources"]["requests"]["storage"] == "30Gi"
    assert uids(cluster, "PersistentVolumeClaim", namespace) == {
        "data-t-postgresql-0": claim["metadata"]["uid"]
    }


def test_a_new_password_rolls_the_servers_even_past_the_immutable_job(cluster, mine, namespace):
    def apply_with(password, user):
        login = {
            "database.externalDatabase.password": password,
            "database.externalDatabase.username": user,
        }
        outcome = apply(cluster, mine(login, version=OLD)).expect(0)
        assert password not in outcome.text + cluster.helm("get", "all", "t", "-n", namespace)
        assert cluster.secret("t-db-password", namespace, "password") == password
        template = cluster.get("Deployment", "t-history", namespace)["spec"]["template"]
        return template["metadata"]["annotations"]["moorage.dev/secret-revision"]

    assert apply_with("first-pass", "one") != apply_with("second-pass", "two")
    assert cluster.names("Job", namespace) == ["t-schema-2"]


def test_a_plain_helm_release_is_adopted_in_place_unless_its_shards_differ(
    cluster, mine, namespace
):
    def store(name):
        address = f"{namespace}.example.com:5432"
        login = {"user": "temporal", "existingSecret": "db-login", "secretKey": "pass"}
        return {
            "sql": {
                "pluginName": "postgres12",
                "databaseName": name,
                "connectAddr": address,
                **login,
            }
        }

    stores = {"default": store("temporal"), "visibility": store("temporal_visibility")}
    values = {"server": {"config": {"persistence": {"numHistoryShards": 64, "datastores": stores}}}}
    (chart,) = environment.charts_folder().glob(f"temporal-{NEW}*")
    arguments = ("-n", namespace, "--create-namespace", "--no-hooks", "--values=-")
    cluster.helm("install", "t", chart, *arguments, stdin=json.dumps(values))
    before = uids(cluster, "Deployment", namespace)
    names = {"helmValues.fullnameOverride": "t-temporal", "networkPolicy.allowFrom": "anyone"}
    names["database.externalDatabase.tls.enabled"] = False
    matching = mine(names, {"numHistoryShards": 64})

    assert "--adopt" in apply(cluster, matching).expect(1).text
    assert "from 64 to 512" in " ".join(
        apply(cluster, mine(names), "--adopt").expect(3).text.split()
    )
    assert cluster.releases()[f"{namespace}/t"] == 1
    assert "t-temporal-frontend" in apply(cluster, matching, "--adopt").expect(0).out
    assert uids(cluster, "Deployment", namespace) == before
    assert len(before) == 6
    cluster.sandboxed("plan", "--detailed-exitcode", matching).expect(0)


def test_a_helm_value_that_the_chart_ignores_is_pointed_out(cluster, mine):
    planned = cluster.sandboxed("plan", mine({"helmValues.server.priorityClassName": "high"}))
    assert "server.priorityClassName: is ignored by chart temporal-1.6.0" in planned.expect(0).text


def test_the_dead_values_that_planton_writes_are_pointed_out(cluster, mine):
    dead = {
        "helmValues.kubePrometheusStack.enabled": True,
        "helmValues.server.config.services.frontend.rpc.grpcPort": 7777,
    }
    said = " ".join(cluster.sandboxed("plan", mine(dead, version=OLD)).expect(0).text.split())
    for path in dead:
        assert f"{path}: is ignored by chart temporal-{OLD}" in said


def test_a_deleted_password_of_the_embedded_database_is_not_replaced_unasked(cluster, namespace):
    require_charts("temporal-1.6.0")
    run = ("apply", "--yes", EXAMPLES / "temporal.yaml", "-n", namespace)
    cluster.sandboxed(*run).expect(0)
    cluster.delete("Secret", "temporal-postgresql", namespace)
    assert "lost-password" in cluster.sandboxed(*run).expect(3).err
    cluster.put_secret("temporal-postgresql", namespace, {"password": "from-the-backup"})
    cluster.sandboxed(*run).expect(0)
    assert cluster.secret("temporal-postgresql", namespace, "password") == "from-the-backup"
