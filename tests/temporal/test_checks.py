"""What `validate` refuses, what it warns about, and what it makes of Planton's files."""

import pytest
import yaml

import moorage
from moorage.components.temporal import component
from tests.support.manifests import blueprint, errors, manifest, notices
from tests.support.upstream import shared
from tests.temporal.samples import (
    AUDIENCE,
    CASSANDRA,
    DATABASE,
    EMBEDDED_POSTGRESQL,
    FRONTEND,
    FRONTEND_TLS,
    INTERNODE,
    JWT,
    SEARCH,
    UI_LOGIN,
    WEB,
    temporal,
    warnings,
)

DB = "database.externalDatabase"
HTTP = FRONTEND | {"ingress.frontend.httpHostname": "api.example.com"}

REFUSED = [
    ({"database": {"backend": "mysql", "embedded": {"enabled": True}}}, "is required for mysql"),
    ({"database": {"embedded": {"enabled": False}}}, "is required while"),
    ({"database.backend": None}, "backend: is required with externalDatabase"),
    ({"database.embedded.enabled": True}, "contradicts externalDatabase"),
    ({f"{DB}.username": None}, "username: is required"),
    ({f"{DB}.username": "{{ .Env.HOME }}"}, "is not a user name"),
    ({f"{DB}.username": "123"}, "unquoted"),
    ({f"{DB}.host": "fd00::1"}, "host name or IPv4 address"),
    ({f"{DB}.host": "db:5432"}, "no port"),
    ({f"{DB}.password.secretRef.key": "true"}, "secretRef.key: the Temporal chart writes"),
    ({f"{DB}.password.secretRef.namespace": "other"}, "cannot read a Secret in other"),
    ({"database.databaseName": "No"}, "unquoted"),
    ({"database.databaseName": "a'b"}, "is not a name"),
    ({"database.visibilityName": "temporal"}, "is the same as databaseName"),
    (CASSANDRA | {"database.databaseName": "My-Flows"}, "a keyspace has"),
    (CASSANDRA | {"database.embedded.resources.limits.memory": "256Mi"}, "too little"),
    (SEARCH | {"externalElasticsearch.index": "flows"}, "Begin it with temporal_visibility_v1"),
    (SEARCH | {"externalElasticsearch.user": None}, "user: is required with a password"),
    ({"monitoringStack.grafanaHelmValues.namespaceOverride": "x"}, "would part Prometheus"),
    ({"version": "0.74.0"}, "Use 1.1.1"),
    ({"version": "1.29.1"}, "looks like the server's. Use 0.73.2"),
    ({"version": "0.40.0"}, "does not know the values"),
    ({"version": "2.0.0"}, "does not know the values"),
    ({"dynamicConfig.blobSizeLimitWarn": 3_000_000}, "would then not enforce"),
    (
        {"dynamicConfig": {"blobSizeLimitWarn": 300_000, "values": {"limit.BLOBSIZE.warn": 1}}},
        "set twice",
    ),
    ({"dynamicConfig.values": {"a.b": [{"constraints": {}}]}}, "each entry needs a `value`"),
    ({"dynamicConfig.values": {"a.b": None}}, "has no value"),
    ({"temporalNamespaces": [{"name": "a; b"}]}, "is not a name"),
    ({"temporalNamespaces": [{"name": "a", "retention": "5h"}]}, "shorter than the one day"),
    ({"temporalNamespaces": [{"name": "temporal-system"}]}, "Temporal's own namespace"),
    ({"ingress.frontend.enabled": True}, "grpcHostname: is required"),
    ({"ingress.webUi.enabled": True}, "hostname: is required"),
    (WEB | {"ingress.webUi.hostname": "ui"}, "no domain to name the issuer after"),
    (WEB | {"ingress.webUi.hostname": "10.0.0.1"}, "must be a host name"),
    (HTTP | WEB | {"ingress.webUi.hostname": "api-example.com"}, "would share its routes"),
    (FRONTEND | WEB | {"ingress.webUi.hostname": "grpc.example.com"}, "is also grpcHostname"),
    (HTTP | FRONTEND_TLS, "speaks plain HTTP"),
    ({"authorization.jwt.keySourceUris": ["https://a.example/{{x}}"]}, "is not a URL"),
]
WARNED = [
    ({"version": "0.63.0"}, "chart 0.63.0 is untested"),
    (CASSANDRA, "note: <mapping>: spec.enableEmbeddedElasticsearch: Cassandra cannot serve lists"),
    (CASSANDRA | {"cassandraReplicas": 2}, "no quorum"),
    (CASSANDRA | {"database.visibilityName": "v"}, "visibilityName: has no effect"),
    (CASSANDRA | {"database.maxConnections": 5}, "maxConnections: has no effect"),
    (EMBEDDED_POSTGRESQL | {"database.createDatabases": False}, "starts empty"),
    ({"cassandraReplicas": 3}, "cassandraReplicas: has no effect"),
    ({"database.embedded.diskSize": "1Gi"}, "embedded: has no effect"),
    ({"embeddedElasticsearch.diskSize": "1Gi"}, "embeddedElasticsearch: has no effect"),
    ({f"{DB}.replicationFactor": 3}, "replicationFactor: has no effect"),
    ({f"{DB}.password": None}, "logs in without one"),
    ({f"{DB}.tls": {"enabled": False, "verifyHost": True}}, "has no effect while TLS is off"),
    ({f"{DB}.tls": {"enabled": True, "verifyHost": False}}, "not authenticated"),
    (SEARCH | {"enableEmbeddedElasticsearch": True}, "externalElasticsearch, which wins"),
    ({"dynamicConfig.blobSizeLimitError": 10 * 2**20}, "4 MiB that gRPC allows"),
    ({"monitoringStack.retention": "3d"}, "monitoringStack: has no effect"),
    ({"disruptionBudgets.maxUnavailable": 2}, "every server has one replica"),
    ({"ingress.frontend.httpHostname": "a.example.com"}, "httpHostname: has no effect"),
    ({"ingress.gateway.issuer": "acme"}, "gateway: has no effect"),
    (
        WEB | {"ingress.gateway": {"issuer": "a", "existing": {"name": "g"}}},
        "issuer: has no effect",
    ),
    (WEB | {"disableWebUi": True}, "webUi: has no effect"),
    (HTTP, "httpHostname: is open to anyone who reaches it, with no login. It will be refused"),
    (JWT, "locks the web UI out"),
    (JWT | UI_LOGIN, "bypass authentication"),
]


@pytest.mark.parametrize(("changes", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refused(changes, cause):
    assert cause in errors(temporal(changes))


@pytest.mark.parametrize(("changes", "cause"), WARNED, ids=[cause for _, cause in WARNED])
def test_warned(changes, cause):
    assert cause in notices(temporal(changes))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        EMBEDDED_POSTGRESQL,
        {f"{DB}.host": "10.0.0.7"},
        FRONTEND | {"ingress.frontend.sourceRanges": ["10.0.0.0/8"]},
        FRONTEND | WEB | JWT | AUDIENCE | UI_LOGIN | INTERNODE | FRONTEND_TLS,
    ],
)
def test_a_sound_manifest_gets_no_warning(changes):
    assert warnings(temporal(changes)) == ""


@pytest.mark.parametrize(
    ("changes", "limit"), [({}, 45), ({"enableMonitoringStack": True}, 42), (CASSANDRA, 38)]
)
def test_the_name_must_leave_room_for_what_is_named_after_it(changes, limit):
    assert blueprint(temporal(changes, name="n" * limit)).identity.name == "n" * limit
    assert f"Keep it to {limit} characters" in errors(temporal(changes, name="n" * (limit + 1)))


def test_the_starter_is_sound():
    assert notices(yaml.safe_load(component.starter.replace("{name}", "first"))) == ""


def planton(spec):
    return manifest("TemporalKubernetes", "t", spec, api_version="kubernetes.openmcf.org/v1")


def test_planton_gets_its_chart_its_tls_and_its_older_spellings():
    external = {"host": "db", "port": 0, "user": "me", "password": {"stringValue": "s3cret"}}
    (loaded,) = moorage.load(
        planton(
            {
                "database": {"backend": 2, "external_database": external, "database_name": ""},
                "external_elasticsearch": {"host": "", "port": 0},
                "num_history_shards": 0,
                "services": {"history": {"replicas": 0, "resources": {"limits": {"cpu": ""}}}},
                "ingress": {"enabled": False, "frontend": {"enabled": True, "hostname": "a.b"}},
            }
        )
    )
    spec = loaded.spec
    assert (spec.version, spec.num_history_shards, spec.external_elasticsearch) == (
        "0.62.0",
        512,
        None,
    )
    assert (spec.database.backend, spec.database.external_database.username) == ("postgresql", "me")
    assert spec.database.external_database.tls.as_written() == {
        "enabled": True,
        "verifyHost": False,
    }
    assert spec.ingress.frontend.grpc_hostname == "a.b"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"ingress": {"enabled": True, "dnsDomain": "a.b"}}, "Use ingress.frontend"),
        ({"searchAttributes": [{"name": "a", "type": "Text"}]}, "search-attribute create"),
        ({"database": {"backend": "mysql", "externalDatabase": {}}}, "is required for mysql"),
    ],
)
def test_what_planton_retired_gets_a_pointed_error(spec, cause):
    found = errors(planton({"database": {"backend": "mysql", "externalDatabase": DATABASE}} | spec))
    assert cause in found
    assert "unknown field" not in found


def test_plantons_examples_load_unless_they_could_not_work():
    unsound = {
        "openmcf-key-benefits": "metadata.name",
        "planton-configuration-philosophy-the-80-20-principle": "Write {env: VARIABLE}",
    }
    files = sorted(shared("corpus/temporal").glob("*.yaml"))
    assert len(files) > len(unsound)
    for file in files:
        if file.stem in unsound:
            assert unsound[file.stem] in errors(file)
        else:
            assert str(blueprint(file).releases()[0].chart) == "temporal-0.62.0"
