"""Manifests that the CRDs would accept, and that would then give a broken or surprising system."""

import pytest

from moorage.components.clickhouse.server.layout import cluster_name
from tests.support.manifests import (
    blueprint,
    errors,
    manifest,
    notices,
    planned,
    rendered,
    with_spec,
)
from tests.support.paths import MISSING, at

CLUSTER = {"cluster": {"isEnabled": True, "shardCount": 2, "replicaCount": 2}}
CONFIG = "ClickHouseInstallation:spec.configuration"
KEEPER = "ClickHouseKeeperInstallation:spec"
INGRESS = {"enabled": True, "hostname": "db.example.com"}


def clickhouse(name="db", **spec):
    return manifest("KubernetesClickHouse", name, spec)


def planton(**spec):
    return manifest("ClickHouseKubernetes", "db", spec, api_version="kubernetes.openmcf.org/v1")


def external(*nodes):
    return {"type": "external_keeper", "externalConfig": {"nodes": list(nodes)}}


def test_nodes_are_split_into_host_and_port():
    objects = planned(clickhouse(**CLUSTER, coordination=external("a:9181", "b", "[fd00::1]:2182")))
    assert at(objects, f"{CONFIG}.zookeeper.nodes") == [
        {"host": "a", "port": 9181},
        {"host": "b", "port": 2181},
        {"host": "fd00::1", "port": 2182},
    ]
    assert at(objects, KEEPER) is MISSING


def test_the_managed_keeper_is_made_with_its_templates_in_use_and_found_by_its_full_name():
    objects = planned(clickhouse(**CLUSTER, namespace="data"))
    assert at(objects, f"{KEEPER}.defaults") == {
        "templates": {
            "podTemplate": "clickhouse-keeper-pod",
            "dataVolumeClaimTemplate": "data-volume",
        },
        "storageManagement": {"provisioner": "Operator", "reclaimPolicy": "Retain"},
    }
    container = at(
        objects, f"{KEEPER}.templates.podTemplates[0].spec.containers[name=clickhouse-keeper]"
    )
    assert container["env"] == [
        {"name": "CLICKHOUSE_DATA_DIR", "value": "/var/lib/clickhouse-keeper"}
    ]
    assert at(objects, f"{CONFIG}.zookeeper.nodes") == [
        {"host": "keeper-db-keeper.data.svc.cluster.local", "port": 2181}
    ]


@pytest.mark.parametrize(
    ("document", "keepers"),
    [
        (clickhouse(**CLUSTER), 3),
        (clickhouse(cluster={"isEnabled": True, "shardCount": 2}), 1),
        (planton(**CLUSTER), 1),
        (planton(**CLUSTER, coordination={"type": "KEEPER"}), 1),
        (clickhouse(**CLUSTER, zookeeper={}), 3),
        (
            clickhouse(
                **CLUSTER, coordination={}, zookeeper={"useExternal": True, "nodes": ["zk"]}
            ),
            3,
        ),
        (planton(**CLUSTER, zookeeper={"useExternal": True, "nodes": ["zk"]}), MISSING),
        (clickhouse(), MISSING),
    ],
)
def test_coordination_wins_over_zookeeper_which_wins_over_the_default(document, keepers):
    assert (
        at(planned(document), f"{KEEPER}.configuration.clusters[0].layout.replicasCount") == keepers
    )


def test_persistence_is_on_and_retained_unless_it_is_turned_off():
    defaults = at(
        planned(planton(container={"replicas": 1})), "ClickHouseInstallation:spec.defaults"
    )
    assert defaults["templates"]["dataVolumeClaimTemplate"] == "data-volume"
    assert defaults["storageManagement"]["reclaimPolicy"] == "Retain"
    off = planned(planton(container={"isPersistenceEnabled": False}))
    assert at(off, "ClickHouseInstallation:spec.templates.volumeClaimTemplates") is MISSING


def test_the_short_cluster_name_is_frozen_because_volume_names_hold_it():
    assert cluster_name("fifteen-letters") == "fifteen-letters"
    assert cluster_name("production-analytics") == "production-162f"
    assert cluster_name("a-name-of-thirty-characters-ok") == "a-na-2d9a"


def test_the_balancer_and_the_outputs_use_the_real_names():
    document = clickhouse(clusterName="production-analytics", ingress=INGRESS)
    short, outputs = cluster_name("production-analytics"), blueprint(document).outputs
    assert at(planned(document), "Service/db-external-lb:spec.selector") == {
        "clickhouse.altinity.com/chi": "production-analytics",
        "clickhouse.altinity.com/cluster": short,
        "clickhouse.altinity.com/ready": "yes",
    }
    assert outputs["cluster_name"] == short
    assert outputs["kube_endpoint"] == "clickhouse-production-analytics.db.svc.cluster.local:8123"
    assert outputs["external_hostname"] == "db.example.com"
    assert "external_hostname" not in blueprint(clickhouse()).outputs


def test_the_log_level_and_the_secret_between_servers_are_always_written():
    objects = planned(clickhouse())
    assert at(objects, f"{CONFIG}.settings")["logger/level"] == "information"
    assert at(objects, f"{CONFIG}.clusters[0].secret.auto") == "true"
    assert at(objects, f"{CONFIG}.files") is MISSING


@pytest.mark.parametrize(
    ("typed", "size"), [("10 Gi", "10Gi"), ("5000K", "5000k"), ("1.5Ti", "1.5Ti")]
)
def test_sizes_become_quantities(typed, size):
    claim = "ClickHouseInstallation:spec.templates.volumeClaimTemplates[0].spec"
    assert (
        at(
            planned(clickhouse(container={"diskSize": typed})),
            f"{claim}.resources.requests.storage",
        )
        == size
    )


def test_a_default_limit_yields_to_a_larger_request():
    objects = planned(clickhouse(container={"resources": {"requests": {"memory": "16Gi"}}}))
    resources = at(
        objects,
        "ClickHouseInstallation:spec.templates.podTemplates[0].spec.containers[0].resources",
    )
    assert resources == {
        "requests": {"cpu": "500m", "memory": "16Gi"},
        "limits": {"cpu": "2", "memory": "16Gi"},
    }


def test_text_stays_text_in_the_operators_xml():
    users = [{"name": "app", "grants": ["GRANT SELECT ON `a<b&c`.*"]}]
    objects = planned(clickhouse(users=users, settings={"display_name": "</display_name>"}))
    assert at(objects, f'{CONFIG}.users["app/grants/query"]') == [
        "GRANT SELECT ON `a&lt;b&amp;c`.*"
    ]
    assert at(objects, f"{CONFIG}.settings.display_name") == "&lt;/display_name&gt;"


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (clickhouse(container={"replicas": 3}), "each hold different data"),
        (clickhouse(**CLUSTER, container={"replicas": 3}), "contradicts spec.cluster"),
        (clickhouse("a" * 36), "at most 35 characters"),
        (clickhouse("a" * 28, **CLUSTER), "too long for the Keeper"),
        (
            clickhouse(**CLUSTER, coordination={"type": "external_zookeeper"}),
            "externalConfig: is required",
        ),
        (clickhouse(**CLUSTER, coordination=external("zk:2181:2181")), "is not host, host:port"),
        (
            clickhouse(**CLUSTER, coordination={"keeperConfig": {"replicas": 2}}),
            "must be 1, 3 or 5",
        ),
        (clickhouse(**CLUSTER, zookeeper={"nodes": ["zk"]}), "useExternal is false"),
        (clickhouse(**CLUSTER, zookeeper={"useExternal": True}), "is required with useExternal"),
        (clickhouse(ingress={"enabled": True}), "hostname: is required"),
        (clickhouse(container={"diskSize": 50}), "Give a unit"),
        (clickhouse(container={"resources": {"limits": {"cpu": "banana"}}}), "is not a quantity"),
        (clickhouse(users=[{"name": "default"}]), "Set its password with spec.password"),
        (clickhouse(users=[{"name": "ab"}, {"name": "a-b"}]), "would share a password"),
        (clickhouse(users=[{"name": "app", "profile": "none"}]), "no settings for 'none'"),
        (clickhouse(settings={"logger/level": "debug"}), "Use spec.logging.level"),
        (clickhouse(secretSettings={"s-3/key": "x", "S3/key": "y"}), "would share a value"),
        (clickhouse(settings={"a": "1", "a/b": "2"}), "would drop a/b"),
        (
            clickhouse(password={"secretRef": {"name": "s", "key": "k", "namespace": "other"}}),
            "cannot read a Secret in other",
        ),
        (
            [
                clickhouse("a", clusterName="x", namespace="ns"),
                clickhouse("b", clusterName="x", namespace="ns"),
            ],
            "would also belong to",
        ),
    ],
)
def test_refused(document, cause):
    assert cause in errors(document)


@pytest.mark.parametrize(
    ("spec", "warning"),
    [
        ({"cluster": {"shardCount": 2}}, "spec.cluster.shardCount: has no effect"),
        ({"coordination": {}}, "spec.coordination: has no effect"),
        (
            {**CLUSTER, "coordination": external("a") | {"keeperConfig": {}}},
            "keeperConfig: has no effect",
        ),
        (
            {**CLUSTER, "coordination": {"externalConfig": {"nodes": ["a"]}}},
            "externalConfig: has no effect",
        ),
        ({**CLUSTER, "coordination": {}, "zookeeper": {}}, "spec.zookeeper: has no effect beside"),
        ({**CLUSTER, "zookeeper": {}}, "spec.zookeeper: is deprecated"),
        ({"ingress": {"hostname": "a.b"}}, "spec.ingress.hostname: has no effect"),
        (
            {"container": {"persistenceEnabled": False, "diskSize": "1Gi"}},
            "diskSize: has no effect",
        ),
        ({"ingress": INGRESS}, "in plain text"),
        ({"ingress": INGRESS | {"sourceRanges": ["0.0.0.0/0"]}}, "in plain text"),
    ],
)
def test_warned(spec, warning):
    assert warning in notices(clickhouse(**spec))


@pytest.mark.parametrize(
    "private",
    [
        {"sourceRanges": ["10.0.0.0/8"]},
        {"annotations": {"networking.gke.io/load-balancer-type": "Internal"}},
        {"annotations": {"service.beta.kubernetes.io/azure-load-balancer-internal": "true"}},
    ],
)
def test_a_private_balancer_and_a_fitting_count_draw_no_warning(private):
    assert (
        notices(clickhouse(**CLUSTER, container={"replicas": 2}, ingress=INGRESS | private)) == ""
    )


OPERATOR = manifest(
    "KubernetesAltinityOperator", "an-operator-with-a-name-that-the-chart-would-overrun"
)


def test_the_operator_watches_all_namespaces_under_valid_names_with_no_hook():
    objects, name = rendered(OPERATOR), OPERATOR["metadata"]["name"]
    assert at(objects, f'ConfigMap/{name}-files:data["config.yaml"]|yaml.watch.namespaces') == [
        ".*"
    ]
    assert len(at(objects, "Service:metadata.name")) <= 63
    assert at(objects, "Job:kind") is MISSING


def test_the_operators_login_is_generated_and_stays_out_of_helm():
    login, release = blueprint(OPERATOR).resources()
    assert release.values["secret"] == {"create": False}
    config = at(rendered(OPERATOR), f'ConfigMap/{release.name}-files:data["config.yaml"]|yaml')
    assert config["clickhouse"]["access"]["secret"]["name"] == login.ref.name


def test_labels_cannot_break_the_operators_selector():
    document = with_spec(OPERATOR, {})
    document["metadata"]["labels"] = {"app.kubernetes.io/name": "mine", "team": "data"}
    labels = at(rendered(document), "Deployment:spec.template.metadata.labels")
    assert (labels["app.kubernetes.io/name"], labels["team"]) == (
        "altinity-clickhouse-operator",
        "data",
    )
    assert "has no effect on the chart's objects" in notices(document)
