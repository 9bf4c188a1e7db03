"""Places where the chart, or the server behind it, does something else than it seems to."""

import pytest

import moorage
from moorage.base.objects import Ref, labels_of
from moorage.components.temporal.layout import GRPC_PORT, HTTP_PORT
from tests.support.manifests import blueprint, errors, planned, rendered, with_spec
from tests.support.paths import MISSING, at
from tests.support.proof import Has
from tests.temporal.samples import (
    CASSANDRA,
    CONFIG,
    DEFAULT,
    DYNAMIC,
    EMBEDDED_POSTGRESQL,
    EXTERNAL_CASSANDRA,
    FRONTEND_TLS,
    INTERNODE,
    NEW,
    OLD,
    SEARCH,
    VISIBILITY,
    both_charts,
    container,
    key_ref,
    names,
    pod,
    schema_job,
    source_of,
    temporal,
    variable,
    warnings,
)

CA = {"secretRef": {"name": "authority", "key": "root.pem"}}
DATABASE_CA = {"database.externalDatabase.tls.ca": CA}


@both_charts
def test_the_schema_job_reaches_the_same_database_with_the_same_key(version):
    objects = rendered(temporal(version=version))
    step = f"{schema_job(version)}.initContainers[name=create-default-store]"
    assert at(objects, key_ref(step, "SQL_PASSWORD")) == {"name": "db-login", "key": "pass"}
    assert at(objects, variable(step, "SQL_HOST")) == "db.example.com"
    assert at(objects, variable(step, "SQL_PORT")) == "5432"
    assert names(objects, "Secret") == []
    assert at(objects, variable(step, "SQL_TLS")) == "true"


@both_charts
def test_the_pool_and_the_index_survive_the_move_to_1x(version):
    pool = {"maxConns": 20, "maxIdleConns": 20, "maxConnLifetime": "1h"}
    objects = rendered(temporal(SEARCH, version=version))
    assert Has(pool) == at(objects, f"{DEFAULT}.sql")
    assert (
        at(objects, f"{VISIBILITY}.elasticsearch.indices.visibility")
        == "temporal_visibility_v1_dev"
    )


@both_charts
def test_external_elasticsearch_replaces_sql_visibility(version):
    objects = rendered(temporal(SEARCH, version=version))
    assert list(at(objects, VISIBILITY)) == ["elasticsearch"]
    step = "manage-schema-visibility-store" if version == NEW else "setup-visibility-store"
    assert (
        at(objects, variable(f"{schema_job(version)}.initContainers[name={step}]", "ES_PORT"))
        == "9200"
    )


@both_charts
def test_external_cassandra_is_cassandra(version):
    objects = rendered(temporal(EXTERNAL_CASSANDRA, version=version))
    expected = {"hosts": "db.example.com", "port": 9042, "user": "temporal", "replicationFactor": 3}
    assert Has(expected) == at(objects, f"{DEFAULT}.cassandra")
    assert names(objects, "StatefulSet") == ["t-elasticsearch"]


@both_charts
@pytest.mark.parametrize(("nodes", "copies"), [(1, 1), (5, 3)])
def test_embedded_cassandra_gets_its_keyspace_and_copies(version, nodes, copies):
    changes = {"cassandraReplicas": nodes, "database.databaseName": "flows"}
    objects = rendered(temporal(CASSANDRA, changes, version=version))
    create = at(objects, f"{schema_job(version)}.initContainers[name=create-default-store].command")
    assert create[2:] == ["-k", "flows", "--replication-factor", str(copies)]
    assert at(objects, f"{DEFAULT}.cassandra.keyspace") == "flows"
    assert (
        at(objects, f"{VISIBILITY}.elasticsearch.url.host")
        == "t-elasticsearch.ns.svc.cluster.local:9200"
    )


@pytest.mark.parametrize("stores", [CASSANDRA, EMBEDDED_POSTGRESQL])
def test_embedded_stores_are_durable_unprivileged_and_alike_on_both_charts(stores):
    new, old = (
        [obj for obj in planned(temporal(stores, version=v)) if obj["kind"] != "HelmRelease"]
        for v in (NEW, OLD)
    )
    assert new == old
    sets = [obj["spec"] for obj in new if obj["kind"] == "StatefulSet"]
    assert sets
    for spec in sets:
        pod_spec = spec["template"]["spec"]
        (only,) = pod_spec["containers"]
        assert (
            only["volumeMounts"][0]["name"] == spec["volumeClaimTemplates"][0]["metadata"]["name"]
        )
        assert {"startupProbe", "readinessProbe", "livenessProbe"} <= only.keys()
        assert pod_spec["securityContext"]["runAsNonRoot"]
        assert "initContainers" not in pod_spec


def test_the_java_heap_follows_the_memory_limit():
    objects = planned(temporal(CASSANDRA, {"database.embedded.resources.limits.memory": "6Gi"}))
    first = "StatefulSet/t-cassandra:spec.template.spec.containers[0]"
    assert at(objects, variable(first, "MAX_HEAP_SIZE")) == "3072M"
    assert at(objects, f"{first}.resources.requests.memory") == "6Gi"


def test_the_embedded_password_is_kept_and_never_rotated():
    (secret,) = blueprint(temporal(EMBEDDED_POSTGRESQL)).stages[0].resources
    assert secret.keep
    assert not secret.data["password"].rotatable


@both_charts
def test_schema_setup_is_really_off(version):
    objects = rendered(temporal({"database.disableAutoSchemaSetup": True}, version=version))
    assert at(objects, f"{schema_job(version)}.initContainers") is MISSING


@both_charts
def test_a_login_without_a_password_gets_no_stock_one(version):
    objects = rendered(temporal({"database.externalDatabase.password": None}, version=version))
    assert names(objects, "Secret") == ["t-empty-login"]
    assert (
        at(objects, key_ref(container("history"), "TEMPORAL_VISIBILITY_STORE_PASSWORD"))["name"]
        == "t-empty-login"
    )


@pytest.mark.parametrize(
    ("version", "changes", "store", "name"),
    [
        (NEW, DATABASE_CA, f"{DEFAULT}.sql", "SQL_TLS_CA_FILE"),
        (OLD, DATABASE_CA, f"{DEFAULT}.sql", "SQL_TLS_CA_FILE"),
        (
            NEW,
            SEARCH | {"externalElasticsearch.tls.ca": CA},
            f"{VISIBILITY}.elasticsearch",
            "ES_TLS_CA_FILE",
        ),
    ],
)
def test_the_servers_and_the_schema_job_both_find_the_ca(version, changes, store, name):
    objects, job = rendered(temporal(changes, version=version)), schema_job(version)
    tls, last = at(objects, f"{store}.tls"), f"{job}.initContainers[-1]"
    assert Has({"enabled": True, "enableHostVerification": True}) == tls
    for_servers = source_of(objects, pod("history"), container("history"), tls["caFile"])
    for_job = source_of(objects, job, last, at(objects, variable(last, name)))
    assert for_servers == for_job == ("authority", "root.pem")


def test_chart_0x_cannot_trust_a_private_elasticsearch():
    waiting = at(rendered(temporal(SEARCH, version=OLD)), f"{pod('history')}.initContainers[0]")
    assert "curl" in waiting["command"][-1]
    assert "volumeMounts" not in waiting
    for tls in ({"ca": CA}, {"enabled": True, "verifyHost": False}):
        assert "Use chart 1.x" in errors(
            temporal(SEARCH, {"externalElasticsearch.tls": tls}, version=OLD)
        )


def test_an_error_limit_below_the_usual_warn_limit_is_still_enforced():
    document = temporal({"dynamicConfig.historyCountLimitError": 2000})
    assert at(
        planned(document), 'HelmRelease:values.server.dynamicConfig["limit.historyCount.warn"]'
    ) == [{"value": 2000}]
    assert warnings(document) == ""


@both_charts
def test_free_text_stays_text(version):
    texts = [
        'say "hi"',
        "{{ .Values }}",
        "${HOME}",
        "two\n  lines\n",
        "123",
        "true",
        "naïve ☃",
        "a: b # c",
    ]
    values = {f"custom.key{index}": text for index, text in enumerate(texts)}
    notes = {f"note-{index}": text for index, text in enumerate(texts)}
    objects = rendered(
        temporal(
            {"dynamicConfig.values": values},
            version=version,
            annotations=notes,
            labels={"tier": "1"},
        )
    )
    assert Has({key: [{"value": text}] for key, text in values.items()}) == at(objects, DYNAMIC)
    assert Has(notes) == at(objects, "Deployment/t-history:spec.template.metadata.annotations")
    assert at(objects, "Deployment/t-history:metadata.labels.tier") == "1"


def test_0x_renders_the_same_twice_and_without_its_subcharts():
    document = temporal(CASSANDRA, version=OLD)
    assert rendered(document) == moorage.render(document)
    assert not any("heritage" in labels_of(obj) for obj in rendered(document))


def test_two_installations_share_a_namespace():
    one, other = (
        {Ref.of(obj) for obj in rendered(temporal(CASSANDRA, name=name))} for name in "tu"
    )
    assert [ref.kind for ref in one & other] == ["Namespace"]


@both_charts
def test_only_servers_with_several_pods_get_a_budget(version):
    objects = rendered(temporal({"services.history.replicas": 3}, version=version))
    assert names(objects, "PodDisruptionBudget") == ["t-history-pdb"]


@pytest.mark.parametrize(
    ("tls", "outer", "inner"),
    [(FRONTEND_TLS, "tcpSocket", "grpc"), (FRONTEND_TLS | INTERNODE, "tcpSocket", "tcpSocket")],
)
def test_no_port_with_tls_gets_a_plain_grpc_probe_on_the_way_up(tls, outer, inner):
    objects = rendered(temporal(tls, version="1.1.1"))
    assert list(at(objects, f"{container('frontend')}.readinessProbe")) == [outer]
    assert list(at(objects, f"{container('internal-frontend')}.readinessProbe")) == [inner]


def test_the_servers_depend_on_no_hook_unless_their_image_may_need_it():
    shims = f"{pod('history')}.volumes[name=shims]"
    assert at(rendered(temporal()), shims) is MISSING
    assert at(rendered(temporal({"helmValues.server.image.tag": "1.29.1"})), shims) is not MISSING


@both_charts
def test_ports_and_monitoring_rest_on_no_value_that_the_chart_ignores(version):
    objects = rendered(temporal({"enableMonitoringStack": True}, version=version))
    assert "t-prometheus" in names(objects, "Deployment")
    assert names(objects, "DaemonSet") == names(objects, "ClusterRole") == []  # no node exporter
    rpc = at(objects, f"{CONFIG}.services.frontend.rpc")
    served = [port["port"] for port in at(objects, "Service/t-frontend:spec.ports")]
    assert served == [rpc["grpcPort"], rpc["httpPort"]] == [GRPC_PORT, HTTP_PORT]


@pytest.mark.parametrize(
    "values",
    [
        {"server": {"image": {"tag": "1.28.1"}}},
        {"admintools": {"image": {"tag": "1.31.0"}}},
        {"server": {"frontend": {"service": {"port": 7300}}}},
    ],
)
def test_what_follows_from_helm_values_follows_from_a_patch_too(values):
    base = temporal(INTERNODE, FRONTEND_TLS, {"temporalNamespaces": [{"name": "a"}]})
    patches = [{"target": {"kind": "HelmRelease", "name": "t"}, "merge": values}]
    by_patch, by_values = (
        with_spec(base, one) for one in ({"patches": patches}, {"helmValues": values})
    )
    assert planned(by_patch) == planned(by_values)


def test_a_patch_of_another_release_says_nothing_of_the_server():
    base = temporal({"enableMonitoringStack": True})
    target = {"kind": "HelmRelease", "name": "t-prometheus"}
    patches = [{"target": target, "merge": {"server": {"image": {"tag": "v3.0.0"}}}}]
    patched = planned(with_spec(base, {"patches": patches}))
    assert at(patched, "HelmRelease/t:values") == at(planned(base), "HelmRelease/t:values")


def test_variables_that_differ_only_in_case_each_get_their_own_secret():
    names = ("HTTP_PROXY", "http_proxy")
    env = [{"name": one, "externalSecret": {"store": "vault", "key": one}} for one in names]
    objects = planned(temporal({"env": env}))
    listed = at(objects, "HelmRelease/t:values.server.additionalEnv")
    secrets = [one["valueFrom"]["secretKeyRef"]["name"] for one in listed]
    assert len(set(secrets)) == 2
    keys = (at(objects, f"ExternalSecret/{one}:spec.data[0].remoteRef.key") for one in secrets)
    assert tuple(keys) == names
