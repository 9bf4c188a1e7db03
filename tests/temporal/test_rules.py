"""Every Temporal rule, on small objects of our own. test_hazards.py runs them on the chart's."""

import json

import pytest

from moorage.base.objects import merge
from tests.support.manifests import blueprint, manifest, with_spec
from tests.support.rules import READY_POD, Case, claim_spec, each, obj, pods_of
from tests.support.scenes import StaticCluster

DATABASE = {"backend": "postgresql", "embedded": {"enabled": True}}
TEMPORAL = manifest("KubernetesTemporal", "t", {"database": DATABASE})
OWN_SCHEMA = with_spec(
    TEMPORAL,
    {
        "database.embedded": None,
        "database.disableAutoSchemaSetup": True,
        "database.externalDatabase": {"host": "db", "username": "u", "password": "a-password"},
    },
)
ARCHIVED = {"history": {"state": "enabled"}}
COMPONENT = "app.kubernetes.io/component"


def config(
    shards=512,
    name="main",
    host="db.example.com",
    visibility="lists",
    release="t",
    archival=None,
    **sql,
):
    def store(database):
        usual = {"pluginName": "postgres12", "connectAddr": f"{host}:5432"}
        return {"sql": usual | sql | {"databaseName": database}}

    persistence = {
        "numHistoryShards": shards,
        "defaultStore": "a",
        "visibilityStore": "b",
        "datastores": {"a": store(name), "b": store(visibility)},
    }
    labels = {"app.kubernetes.io/part-of": "temporal", "app.kubernetes.io/instance": release}
    data = {"config_template.yaml": json.dumps({"persistence": persistence, "archival": archival})}
    return obj("v1", "ConfigMap", f"{release}-config", "t", labels, data=data)


def server(tag="1.31.2", name="t", component="history", env=()):
    labels = {COMPONENT: component}
    container = {"name": f"temporal-{component}", "image": f"server:{tag}", "env": list(env)}
    spec = pods_of(container) | {"selector": {"matchLabels": labels}}
    return obj("apps/v1", "Deployment", f"{name}-{component}", "t", labels, spec=spec)


def store(tag="17.5", replicas=1, app="db", has_volumes=True, **claim):
    spec = pods_of({"name": "postgresql", "image": f"postgres:{tag}"}) | {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": app}},
        "volumeClaimTemplates": [{"spec": claim_spec(**claim)}] if has_volumes else [],
    }
    return obj("apps/v1", "StatefulSet", "t-db", "t", spec=spec)


def claim(size="10Gi"):
    return obj("v1", "PersistentVolumeClaim", "data-0", "t", {"app": "db"}, spec=claim_spec(size))


def change(before, after, *hazards, **rest):
    return Case([before] if before else [], [after], list(hazards), **rest)


EVERYTHING = [config(), server(), store()]
BUNDLED = store(has_volumes=False)
LOGIN = obj("v1", "Secret", "login", "t")
READER = server(env=[{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login"}}}])
OLD_POD = obj("v1", "Pod", "old", "t", {COMPONENT: "history"}, status={"phase": "Running"}) | {
    "spec": server("1.29.1")["spec"]["template"]["spec"]
}
UNREADABLE = config() | {"data": {"config_template.yaml": "persistence: {}"}}

CASES = {
    "a new installation": Case([], EVERYTHING, []),
    "no change": Case(EVERYTHING, EVERYTHING, [], cluster=[claim()]),
    "other shards": change(config(), config(4), "change-shards!"),
    "other shards in another database": change(
        config(), config(4, "new"), "change-database", "change-shards"
    ),
    "another host": change(config(), config(host="db2.example.com"), "change-database-host"),
    "another spelling of the host": change(config(host="db"), config(host="db.t.svc")),
    "another visibility store": change(config(), config(visibility="new"), "change-visibility"),
    "no more archival": change(config(archival=ARCHIVED), config(), "stop-archival"),
    "archival from now on": change(config(), config(archival=ARCHIVED)),
    "no more TLS": change(config(tls={"enabled": True}), config(), says="loses its TLS"),
    "an unreadable config": change(UNREADABLE, config(), "unreadable-config"),
    "a taken database": change(None, config(), "shared-database", cluster=[config(release="b")]),
    "a restore into a taken database": change(
        None, config(), "shared-database!", cluster=[config(release="b")], scene={"restoring": True}
    ),
    "a database shared before": Case(
        [config(), server(component="frontend")],
        [config(), server(component="frontend")],
        [],
        says="warning: spec.database",
        cluster=[config(release="b")],
    ),
    "the next minor": change(server("1.30.3"), server()),
    "an older patch": change(server(), server("1.31.0")),
    "a skipped minor": change(server("1.29.1"), server(), "skip-version"),
    "a step that never ran": change(server("1.30.3"), server(), "skip-version", cluster=[OLD_POD]),
    "an older minor": change(server(), server("1.30.3"), "downgrade"),
    "to a floating tag": change(server(), server("latest"), "skip-version"),
    "from a floating tag": change(server("latest"), server(), "downgrade"),
    "a schema left to the user": change(
        server("1.30.3"), server(), "unmigrated-schema", manifest=OWN_SCHEMA
    ),
    "other admin tools": Case(
        [], [server(), server("1.30.3", component="admintools")], [], says="admin tools 1.30"
    ),
    "other names": change(server(), server(name="u"), "rename-services"),
    "deleting a password in use": Case([READER, LOGIN], [READER], ["delete-password!"]),
    "deleting another Secret": Case([server(), LOGIN], [server()], []),
    "an external database stays": Case(
        [config()], None, [], says="keeps its data", scene={"delete_data": True}
    ),
    "replacing a bundled store": change(BUNDLED, store(app="ours"), "replace-bundled-store!"),
    "removing a bundled store": Case([BUNDLED], [], ["erase-unpersisted"]),
    "restarting a bundled store": change(
        BUNDLED, store("17.6", has_volumes=False), "erase-unpersisted"
    ),
    "fewer bundled nodes": change(
        store(replicas=3, has_volumes=False), BUNDLED, "remove-store-nodes"
    ),
    "fewer nodes": change(store(replicas=3), store(), "remove-store-nodes"),
    "an older PostgreSQL minor": change(store(), store("17.4")),
    "another base image": change(store(), store("17.5-alpine"), "change-store-version"),
    "another major": change(store(), store("18.0"), "change-store-version"),
    "a smaller volume": change(store(), store(size="1Gi"), "shrink-volume"),
    "a larger volume": change(store(), store(size="20Gi"), "grow-volume", cluster=[claim()]),
    "a volume grown by hand": change(
        store(), store(size="20Gi"), says="is made again", cluster=[claim("20Gi")]
    ),
    "unknown claims": change(None, store(), "take-volumes", cluster=[claim()]),
    "a smaller metrics volume": change(claim(), claim("1Gi"), "shrink-volume"),
}


@each(CASES)
def test_hazards(case):
    case.check(TEMPORAL)


def judge(live, *cluster):
    live = merge(live, {"metadata": {"generation": 2}})
    health = blueprint(TEMPORAL).health[live["kind"]](live, StaticCluster(cluster))
    return f"{health.state}: {health.reason}"


def reported(kind, status="True", generation=2):
    return {"type": kind, "status": status, "observedGeneration": generation, "message": "why"}


@pytest.mark.parametrize(
    ("kind", "condition"), [("Certificate", "Ready"), ("Gateway", "Programmed")]
)
def test_health_by_one_condition(kind, condition):
    def having(*conditions):
        return judge(obj("v1", kind, "x", "t", status={"conditions": list(conditions)}))

    assert having(reported(condition)) == "ready: "
    assert having(reported(condition, "False")) == "waiting: why"
    assert having().endswith("has not seen it yet")
    assert having(reported(condition, generation=1)).endswith("has not seen it yet")


def test_a_route_is_ready_once_its_own_gateway_has_accepted_and_resolved_it():
    def route(gateway, resolved):
        conditions = [reported("Accepted"), reported("ResolvedRefs", resolved)]
        status = {"parents": [{"parentRef": {"name": gateway}, "conditions": conditions}]}
        spec = {"parentRefs": [{"name": "edge"}]}
        return judge(obj("v1", "HTTPRoute", "x", "t", spec=spec, status=status))

    assert route("edge", "True") == "ready: "
    assert route("edge", "False") == "waiting: why"
    assert route("former", "True") == "waiting: no Gateway has accepted it yet"


def test_an_ordered_store_names_the_old_pod_that_blocks_it():
    def pod(revision, **fields):
        labels = {"app": "db", "controller-revision-hash": revision}
        return obj("v1", "Pod", "t-db-0", "t", labels, **fields)

    status = {"observedGeneration": 2, "updateRevision": "new"}
    waiting = merge(store(), {"spec": {"podManagementPolicy": "OrderedReady"}, "status": status})
    done = merge(waiting, {"status": {"readyReplicas": 1, "updatedReplicas": 1}})
    assert "kubectl delete pod -n t t-db-0" in judge(waiting, pod("old"))
    assert judge(waiting, pod("new")) == "waiting: 0 of 1 pods ready"
    assert judge(done, pod("new", status=READY_POD)) == "ready: "
