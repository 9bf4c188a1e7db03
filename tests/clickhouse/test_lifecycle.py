"""ClickHouse from an empty cluster to its removal, through the command line."""

import pytest

from moorage.base.objects import dig, merge
from tests.clickhouse.operator_model import altinity_operator
from tests.support import roles
from tests.support.manifests import manifest, planned
from tests.support.paths import find
from tests.support.upstream import EXAMPLES, real_crds, require_charts

CLICKHOUSE, OPERATOR, CONTROLLER = (
    EXAMPLES / f"{name}.yaml" for name in ("clickhouse", "altinity-operator", "runner-controller")
)
INGRESS = ("--set", "ingress={enabled: true, hostname: db.example.com, allowPlainText: true}")


def test_without_its_operator_only_the_sandbox_takes_it(empty_cluster):
    cluster = empty_cluster
    for _ in range(2):  # a placeholder is no operator either
        (message,) = cluster.run("plan", CLICKHOUSE).expect(1).err.splitlines()
        assert "the cluster has no CRD for ClickHouseInstallation" in message
        assert "add a KubernetesAltinityOperator manifest" in message
        applied = cluster.sandboxed("apply", "--yes", CLICKHOUSE).expect(0)
    assert "a placeholder stores these objects unchecked" in applied.err
    assert "nothing runs" in applied.err
    keeper = cluster.get("ClickHouseKeeperInstallation", "analytics-keeper", "data")
    assert dig(keeper, "spec", "configuration", "clusters", 0, "layout") == {"replicasCount": 3}
    with cluster.unwritten():
        refused = cluster.sandboxed(
            "apply", "--yes", CLICKHOUSE, "--set", "cluster.shardCount=1"
        ).expect(3)
    assert "nothing moves the rows off a removed shard" in refused.err

    require_charts("altinity-clickhouse-operator-0.25.6")
    assert (
        "placeholder" not in cluster.sandboxed("apply", "--yes", OPERATOR, CLICKHOUSE).expect(0).err
    )
    cluster.run("plan", "--detailed-exitcode", CLICKHOUSE).expect(0)


def test_the_whole_life_with_the_real_charts(empty_cluster):
    require_charts("altinity-clickhouse-operator-0.25.6", "gha-runner-scale-set-controller-0.14.2")
    cluster, everything = empty_cluster, (CLICKHOUSE, CONTROLLER, OPERATOR)
    with cluster.playing(roles.kubelet, roles.cloud, altinity_operator):
        cluster.run("apply", "--yes", *everything, *INGRESS).expect(0)
        password = cluster.secret("analytics-password", "data", "admin-password")
        assert cluster.get("Service", "analytics-external-lb", "data")
        with cluster.unwritten():
            cluster.run("apply", *everything, *INGRESS).expect(0)
        assert cluster.releases() == {
            "arc-system/arc": 1,
            "clickhouse-operator/clickhouse-operator": 1,
        }
        edited = cluster.run(
            "plan", "--detailed-exitcode", *everything, *INGRESS, "--set", "logging.level=debug"
        ).expect(2)
        assert "spec.configuration.settings.logger/level: information -> debug" in edited.out
        cluster.run("apply", "--yes", *everything).expect(0)
    assert cluster.get("Service", "analytics-external-lb", "data") is None
    statuses = cluster.run("status", "-o", "json", *everything).json()["installations"]
    assert {item["healthy"] for item in statuses} == {True}

    assert "abandon-installations" in cluster.run("destroy", "--yes", OPERATOR).expect(3).err
    volumes = cluster.names("PersistentVolumeClaim", "data")
    destroyed = cluster.run("destroy", "--yes", *everything).expect(0)
    order = [
        destroyed.err.index(line)
        for line in (
            "Installation data/analytics: deleted",
            "analytics-keeper: deleted",
            "clickhouse-operator: uninstalling",
        )
    ]
    assert order == sorted(order)
    assert len(volumes) == destroyed.out.count("kept PersistentVolumeClaim") == 7
    assert cluster.names("PersistentVolumeClaim", "data") == volumes
    assert cluster.releases() == {}
    assert len(cluster.names("CustomResourceDefinition")) == 8
    cluster.run("apply", "--yes", *everything, "--set", "cluster.shardCount=1").expect(3)
    assert cluster.secret("analytics-password", "data", "admin-password") == password

    for pod in cluster.list("Pod", "data"):  # the operator would have removed these
        cluster.client.delete(pod)
    cluster.run("destroy", "--yes", "--delete-data", CLICKHOUSE).expect(0)
    assert cluster.names("PersistentVolumeClaim", "data") == cluster.names("Secret", "data") == []


@pytest.fixture
def with_crds(cluster):
    cluster.put(*real_crds("clickhouse*"))
    return cluster


def test_the_real_crds_keep_every_field_of_the_production_example(with_crds):
    example = EXAMPLES / "clickhouse-production.yaml"
    with_crds.sandboxed("apply", "--yes", example).expect(0)
    for kind, name in (
        ("ClickHouseInstallation", "events"),
        ("ClickHouseKeeperInstallation", "events-keeper"),
    ):
        live, wanted = (
            with_crds.get(kind, name, "events")["spec"],
            find(planned(example), kind)["spec"],
        )
        for spec in (live, wanted):
            del spec["taskID"]
            spec["templates"]["podTemplates"][0].pop("metadata", None)
        assert live == wanted


def test_adopting_drops_the_settings_that_would_override_ours(with_crds, namespace):
    document = manifest("KubernetesClickHouse", "db", {"namespace": namespace, "version": "25.8"})
    theirs = merge(
        find(planned(document), "ClickHouseInstallation"),
        {"spec": {"configuration": {"files": {"config.d/logging.xml": "<x/>"}}}},
    )
    with_crds.put_namespace(namespace)
    with_crds.put(theirs | {"metadata": {"name": "db", "namespace": namespace}})
    adopt = ("apply", "--yes", "--adopt", document)
    assert "drop-settings" in with_crds.sandboxed(*adopt).expect(3).err
    adopted = with_crds.sandboxed(*adopt, "--allow", "db:drop-settings").expect(0)
    assert 'files["config.d/logging.xml"]' in adopted.out
    assert (
        "files"
        not in with_crds.get("ClickHouseInstallation", "db", namespace)["spec"]["configuration"]
    )


def test_volumes_that_another_installation_took_over_are_left_to_it(with_crds, namespace):
    place = {"namespace": namespace, "createNamespace": True}
    old, new = (
        manifest("KubernetesClickHouse", "old", place),
        manifest("KubernetesClickHouse", "new", place | {"clusterName": "old"}),
    )
    with_crds.sandboxed("apply", "--yes", old).expect(0)
    altinity_operator(with_crds)
    with_crds.sandboxed("destroy", "--yes", old).expect(0)
    assert (
        "the volumes of KubernetesClickHouse/old"
        in with_crds.sandboxed("apply", "--yes", new).expect(3).err
    )
    with_crds.sandboxed("apply", "--yes", new, "--allow", "new:take-volumes").expect(0)
    with_crds.sandboxed("destroy", "--yes", "--delete-data", old).expect(0)
    assert with_crds.names("PersistentVolumeClaim", namespace) == ["data-volume-chi-old-old-0-0-0"]


def test_the_key_of_an_encrypted_disk_is_not_overwritten_unasked(with_crds, namespace):
    def apply(key, password):
        spec = {
            "namespace": namespace,
            "createNamespace": True,
            "password": password,
            "secretSettings": {"storage_configuration/disks/safe/key": key},
        }
        return with_crds.sandboxed("apply", "--yes", manifest("KubernetesClickHouse", "db", spec))

    apply("the-first-key", "one-password").expect(0)
    apply("the-first-key", "another-password").expect(0)
    assert "db:change-disk-key" in apply("the-second-key", "another-password").expect(3).err


def test_a_password_that_was_added_by_hand_shows_in_no_diff_and_no_record(with_crds, namespace):
    document = manifest(
        "KubernetesClickHouse", "db", {"namespace": namespace, "createNamespace": True}
    )
    with_crds.sandboxed("apply", "--yes", document).expect(0)
    users = {
        "default/networks/ip": ["::1"],
        "app/password": "typed-in-by-hand",
        "default/password": "also-by-hand",
    }
    with_crds.edit(
        with_crds.get("ClickHouseInstallation", "db", namespace),
        {"spec": {"configuration": {"users": users}}},
    )
    said = (
        with_crds.sandboxed("plan", document).expect(0).text
        + with_crds.sandboxed("destroy", "--yes", document).expect(0).text
    )
    assert "(hidden)" in said
    assert "by-hand" not in said + str(with_crds.list("ConfigMap", namespace))
