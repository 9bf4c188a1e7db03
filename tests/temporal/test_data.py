"""Where Temporal's data lives and for how long, whatever made the change."""

import copy

import pytest

from moorage.base.objects import Ref
from moorage.blueprint import Hazard
from tests.support import scenes
from tests.support.manifests import blueprint, manifest, notices, planned, rendered, with_spec
from tests.support.paths import at, find
from tests.temporal.samples import CASSANDRA, EMBEDDED_POSTGRESQL, SEARCH, temporal

STACK = {"enableMonitoringStack": True}
PROMETHEUS = "monitoringStack.prometheusHelmValues.server"
DATA = "/var/lib/postgresql/data"


def refusals(before, after, **options):
    found = scenes.findings(before, after, **{"objects_of": rendered} | options)
    return {one.name: one for one in found if isinstance(one, Hazard)}


def patch(spec, store="postgresql"):
    target = {"kind": "StatefulSet", "name": f"t-{store}"}
    return {"patches": [{"target": target, "merge": {"spec": spec}}]}


def in_container(store="postgresql", volumes=None, **fields):
    pod = {"containers": [{"name": store, **fields}]} | ({"volumes": volumes} if volumes else {})
    return patch({"template": {"spec": pod}}, store)


def covered(folder, store="postgresql"):
    mount = {"name": "scratch", "mountPath": folder}
    return in_container(store, [{"name": "scratch", "emptyDir": {}}], volumeMounts=[mount])


def attributes(store="default", **given):
    return {f"helmValues.server.config.persistence.datastores.{store}.sql.connectAttributes": given}


@pytest.mark.parametrize(
    ("base", "change", "said"),
    [
        (
            EMBEDDED_POSTGRESQL,
            in_container(env=[{"name": "PGDATA", "value": f"{DATA}/pg16"}]),
            "from /pgdata of the claim data-t-postgresql-0 to /pg16 of the claim",
        ),
        (EMBEDDED_POSTGRESQL, in_container(env=None), "to / of the claim"),
        (EMBEDDED_POSTGRESQL, in_container(args=["-D", "/tmp/pg"]), "to /tmp/pg on no volume"),
        (
            EMBEDDED_POSTGRESQL,
            in_container(volumeMounts=[{"name": "data", "subPath": "pg"}]),
            "to /pg/pgdata of the claim",
        ),
        (EMBEDDED_POSTGRESQL, covered(f"{DATA}/pgdata"), "to / of the emptyDir scratch"),
        (EMBEDDED_POSTGRESQL, covered(f"{DATA}/pgdata/pg_wal"), "its folder pg_wal would go"),
        (EMBEDDED_POSTGRESQL, patch({"ordinals": {"start": 1}}), "claim data-t-postgresql-1"),
        (EMBEDDED_POSTGRESQL, patch({"replicas": 2}), "separate databases"),
        (CASSANDRA, covered("/var/lib/cassandra/data", "cassandra"), "embedded Cassandra"),
        (
            CASSANDRA,
            in_container("elasticsearch", env=[{"name": "path.data", "value": "/tmp"}]),
            "embedded Elasticsearch",
        ),
        ({}, attributes(search_path="other"), "its schema would go from the usual to other"),
        ({}, attributes("visibility", options="-csearch_path=other"), "the visibility store"),
        ({}, attributes(dbname="other"), "its dbname"),
        (STACK, {f"{PROMETHEUS}.persistentVolume.subPath": "new"}, "Prometheus would look"),
        (STACK, {f"{PROMETHEUS}.persistentVolume.enabled": False}, "of the emptyDir"),
    ],
)
def test_a_change_of_place_is_refused_both_ways(base, change, said):
    here, there = temporal(base), temporal(base, change)
    found = refusals(here, there)
    assert list(found) == ["move-data"]
    assert said in found["move-data"].loss
    assert "move-data" in refusals(there, here)
    assert refusals(there, there) == {}


@pytest.mark.parametrize(
    ("base", "change"),
    [
        (EMBEDDED_POSTGRESQL, in_container(env=[{"name": "PGDATA", "value": f"{DATA}/pgdata/"}])),
        (EMBEDDED_POSTGRESQL, covered("/dev/shm")),
        (CASSANDRA, {"cassandraReplicas": 3}),
        ({}, attributes(search_path="public", application_name="temporal")),
        (STACK, {f"{PROMETHEUS}.persistentVolume.mountPath": "/elsewhere"}),
    ],
)
def test_the_same_place_may_be_spelt_otherwise(base, change):
    assert refusals(temporal(base), temporal(base, change)) == {}


def test_allowing_a_failover_does_not_allow_another_schema():
    moved = temporal({"database.externalDatabase.host": "standby"}, attributes(search_path="other"))
    assert set(refusals(temporal(), moved)) == {"change-database-host", "move-data"}


def test_a_store_that_was_scaled_to_nothing_keeps_its_place():
    document = temporal(EMBEDDED_POSTGRESQL)
    live = [copy.deepcopy(find(planned(document), "StatefulSet"))]
    at(live, "StatefulSet:spec")["replicas"] = 0
    assert refusals(None, document, live=live, objects_of=planned) == {}
    moved = with_spec(document, in_container(env=None))
    assert list(refusals(None, moved, live=live, objects_of=planned)) == ["move-data"]


def test_a_second_mount_of_the_volume_is_added():
    second = in_container(volumeMounts=[{"name": "data", "mountPath": "/backup"}])
    before, after = temporal(EMBEDDED_POSTGRESQL), temporal(EMBEDDED_POSTGRESQL, second)
    later = in_container(volumeMounts=[{"name": "data", "mountPath": "/backup", "readOnly": True}])
    after["spec"]["patches"] += later["patches"]
    assert at(planned(after), "StatefulSet:spec.template.spec.containers[0].volumeMounts") == [
        {"name": "data", "mountPath": DATA},
        {"name": "data", "mountPath": "/backup", "readOnly": True},
    ]
    assert refusals(before, after) == {}
    assert "warning" not in notices(after)


def kept(*retentions):
    listed = [{"name": f"n{n}", "retention": one} for n, one in enumerate(retentions)]
    return {"temporalNamespaces": listed}


BUCKET = {"backup.s3": {"endpoint": "https://s3.example.com", "bucket": "backups"}}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (kept("7d", "90d"), kept("7d", "89d")),
        (kept("3d"), kept("71h")),
        (kept(None), kept("1d")),
        (BUCKET | {"backup.keep": 90}, BUCKET),
        (STACK | {"monitoringStack.retention": "90d"}, STACK),
        (STACK, STACK | {"monitoringStack.retention": "14d"}),
        (STACK, STACK | {f"{PROMETHEUS}.retentionSize": "2GB"}),
    ],
)
def test_a_shorter_retention_is_refused_and_its_advice_keeps_the_longer(before, after):
    field, value = refusals(temporal(before), temporal(after))["shorten-retention"].advice.split(
        ": "
    )
    followed = temporal(
        after, {field.removeprefix("Set spec."): int(value) if value.isdigit() else value}
    )
    assert refusals(temporal(before), followed) == {}
    assert refusals(temporal(after), temporal(before)) == {}


def test_a_retention_is_compared_whatever_sets_it():
    through_values = temporal(STACK, {f"{PROMETHEUS}.retention": "1w6d"})
    assert "from 15d to 1w6d" in refusals(temporal(STACK), through_values)["shorten-retention"].loss


def test_a_retention_that_is_left_out_stays_as_it_is():
    assert refusals(temporal(kept("90d")), temporal(kept(None))) == {}


@pytest.mark.parametrize(
    ("common", "own", "field"),
    [
        ({}, {"database.databaseName": "own"}, "database.visibilityName"),
        (SEARCH, {"database.databaseName": "own"}, "externalElasticsearch.index"),
    ],
)
def test_newly_sharing_a_visibility_store_is_refused(common, own, field):
    others, clone = rendered(temporal(common, name="other")), temporal(common, own)
    advice = refusals(None, clone, cluster=others)["shared-database"].advice
    assert advice == f"Choose another spec.{field}"
    apart = with_spec(clone, {field: "temporal_visibility_v1_own"})
    assert refusals(None, apart, cluster=others) == {}
    assert refusals(clone, clone, cluster=others) == {}


def test_no_restore_goes_into_a_store_that_another_uses():
    others, clone = rendered(temporal(name="other")), temporal({"database.databaseName": "own"})
    assert not refusals(clone, clone, cluster=others, restoring=True)["shared-database"].overridable


def stores(document):
    return sorted(Ref.of(obj).name for obj in planned(document) if obj["kind"] == "StatefulSet")


@pytest.mark.parametrize(
    ("api_version", "spec", "expected"),
    [
        ("moorage/v1", {}, ["t-postgresql"]),
        ("moorage/v1", {"database": {"backend": "postgresql"}}, ["t-postgresql"]),
        ("moorage/v1", {"cassandraReplicas": 3}, ["t-cassandra", "t-elasticsearch"]),
        ("kubernetes.project-planton.org/v1", {}, ["t-cassandra", "t-elasticsearch"]),
        (
            "kubernetes.project-planton.org/v1",
            {"database": {"backend": 0}},
            ["t-cassandra", "t-elasticsearch"],
        ),
    ],
)
def test_the_smallest_temporal(api_version, spec, expected):
    document = manifest(
        "KubernetesTemporal", "t", {"namespace": "ns"} | spec, api_version=api_version
    )
    assert stores(document) == expected


def test_the_smallest_can_be_backed_up():
    assert blueprint(temporal({"database": {}}, BUCKET)).backups


def test_a_running_cassandra_is_not_left_for_the_default():
    silent = temporal({"database": {}})
    assert list(refusals(temporal(CASSANDRA), silent)) == ["changed-default"]
    assert refusals(temporal(EMBEDDED_POSTGRESQL), silent) == {}
    assert refusals(None, silent) == {}
