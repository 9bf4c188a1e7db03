"""The field proofs for the database and the visibility store."""

from tests.support.proof import Has, Proof, resource_proofs, secret_proofs
from tests.temporal.samples import (
    CASSANDRA,
    CONFIG,
    DEFAULT,
    EMBEDDED_POSTGRESQL,
    EXTERNAL_CASSANDRA,
    NEW,
    SEARCH,
    VISIBILITY,
    container,
    key_ref,
    pod,
    schema_job,
)

DB, ES = "database.externalDatabase", "externalElasticsearch"
P = "server.config.persistence"


def _ca_proofs(field, role, ours, given):
    """The volume that holds the CA. test_traps.py shows that the config reads from it."""
    volume = f"{pod('history')}.volumes[name={role}-ca].secret"
    theirs = {"secretRef": {"name": "their-ca", "key": "root.pem"}}
    mounted = {"secretName": "their-ca", "items": [{"key": "root.pem", "path": "ca.crt"}]}
    shared = {"given": given, "chart_value": f"server.additionalVolumes[name={role}-ca].secret"}
    covers = (f"{field}.secretRef.name", f"{field}.secretRef.key")
    own = Has({"secretName": ours})
    source = {"store": "vault", "storeKind": "SecretStore", "key": "a/b", "property": "c"}
    fetched = Has({"secretName": f"{ours}-external"})
    return [
        Proof(
            field,
            {"externalSecret": source},
            volume,
            fetched,
            expect_value=fetched,
            covers=tuple(f"{field}.externalSecret.{key}" for key in source),
            **shared,
        ),
        Proof(field, theirs, volume, mounted, expect_value=mounted, covers=covers, **shared),
        *(
            Proof(
                field,
                {key: "pem"},
                volume,
                own,
                expect_value=own,
                covers=(f"{field}.{key}",),
                **shared,
            )
            for key in ("env", "file", "value")
        ),
    ]


def _embedded_proofs(field, kind, image, given):
    workload = f"StatefulSet/t-{kind}:spec"
    first, claim = (
        f"{workload}.template.spec.containers[0]",
        f"{workload}.volumeClaimTemplates[0].spec",
    )
    return [
        Proof(f"{field}.version", "77.7", f"{first}.image", f"{image}:77.7", given=given),
        Proof(f"{field}.diskSize", "77Gi", f"{claim}.resources.requests.storage", given=given),
        Proof(f"{field}.storageClass", "fast", f"{claim}.storageClassName", given=given),
        *resource_proofs(f"{field}.resources", f"{first}.resources", given=given),
    ]


def store_proofs(version):
    def on(new, old):
        return new if version == NEW else old

    def chart(field, value, where, chart_value, expect, expect_value=None, **more):
        in_values = expect if expect_value is None else expect_value
        return Proof(
            field, value, where, expect, chart_value=chart_value, expect_value=in_values, **more
        )

    default, visibility = (on(f"{P}.datastores.{s}", f"{P}.{s}") for s in ("default", "visibility"))
    sql, search = f"{default}.sql", on(f"{visibility}.elasticsearch", "elasticsearch")
    in_search, job = f"{VISIBILITY}.elasticsearch", f"{schema_job(version)}.initContainers"
    database_key = on("databaseName", "database")
    variable = on("TEMPORAL_DEFAULT_STORE_PASSWORD", "TEMPORAL_STORE_PASSWORD")
    passwords = [
        secret_proofs(
            f"{DB}.password",
            key_ref(container("history"), variable),
            ("t-db-password", "password"),
            f"{sql}.existingSecret",
        ),
        secret_proofs(
            f"{ES}.password",
            key_ref(container("history"), "TEMPORAL_VISIBILITY_STORE_PASSWORD"),
            ("t-es-password", "password"),
            f"{search}.existingSecret",
            SEARCH,
        ),
    ]
    first_step = f"{job}[0].name"
    proofs = [
        *(proof for found, _ in passwords for proof in found),
        chart(
            "database.backend",
            "mysql",
            f"{DEFAULT}.sql.pluginName",
            f"{sql}.{on('pluginName', 'driver')}",
            "mysql8",
        ),
        chart(
            f"{DB}.host",
            "Other_1.example.com",
            f"{DEFAULT}.sql.connectAddr",
            f"{sql}.{on('connectAddr', 'host')}",
            Has("Other_1.example.com"),
        ),
        chart(
            f"{DB}.port",
            7777,
            f"{DEFAULT}.sql.connectAddr",
            f"{sql}.{on('connectAddr', 'port')}",
            "db.example.com:7777",
            on(None, 7777),
        ),
        chart(f"{DB}.username", "me@server", f"{DEFAULT}.sql.user", f"{sql}.user", "me@server"),
        chart(
            f"{DB}.tls.enabled",
            True,
            f"{DEFAULT}.sql.tls.enabled",
            f"{sql}.tls.enabled",
            True,
            given={f"{DB}.host": "near"},
        ),
        chart(
            f"{DB}.tls.verifyHost",
            False,
            f"{VISIBILITY}.sql.tls.enableHostVerification",
            f"{sql}.tls.enableHostVerification",
            False,
            given={f"{DB}.tls.enabled": True},
        ),
        *_ca_proofs(f"{DB}.tls.ca", "database", "t-db-ca", {}),
        chart(
            f"{DB}.replicationFactor",
            5,
            f"{job}[name=create-default-store].command[5]",
            f"{default}.cassandra.replicationFactor",
            "5",
            5,
            given=EXTERNAL_CASSANDRA,
        ),
        chart(
            "database.databaseName",
            "main",
            f"{DEFAULT}.sql.databaseName",
            f"{sql}.{database_key}",
            "main",
        ),
        chart(
            "database.visibilityName",
            "lists",
            f"{VISIBILITY}.sql.databaseName",
            f"{visibility}.sql.{database_key}",
            "lists",
        ),
        chart(
            "database.disableAutoSchemaSetup",
            False,
            first_step,
            on(f"{sql}.manageSchema", "schema.update.enabled"),
            "create-default-store",
            True,
            otherwise=True,
        ),
        chart(
            "database.createDatabases",
            False,
            first_step,
            on(f"{sql}.createDatabase", "schema.createDatabase.enabled"),
            on("manage-schema-default-store", "setup-default-store"),
            False,
        ),
        chart("database.maxConnections", 77, f"{DEFAULT}.sql.maxConns", f"{sql}.maxConns", 77),
        chart(
            "numHistoryShards",
            16384,
            f"{CONFIG}.persistence.numHistoryShards",
            f"{on(P, 'server.config')}.numHistoryShards",
            16384,
        ),
        Proof(
            "database",
            EMBEDDED_POSTGRESQL["database"],
            "StatefulSet/t-postgresql:spec.replicas",
            1,
            covers=("database.embedded.enabled",),
        ),
        Proof("cassandraReplicas", 5, "StatefulSet/t-cassandra:spec.replicas", given=CASSANDRA),
        Proof(
            "database.embedded.version",
            "5.0",
            "StatefulSet/t-cassandra:spec.template.spec.containers[0].image",
            "cassandra:5.0",
            given=CASSANDRA,
        ),
        Proof(
            "database.embedded.login",
            False,
            "StatefulSet/t-cassandra:spec.template.spec.containers[0].readinessProbe.tcpSocket",
            {"port": 9042},
            given=CASSANDRA,
        ),
        Proof(
            "embeddedElasticsearch.login",
            False,
            "StatefulSet/t-elasticsearch:spec.template.spec.containers[0].env[2]",
            {"name": "xpack.security.enabled", "value": "false"},
            given=CASSANDRA,
        ),
        *_embedded_proofs("database.embedded", "postgresql", "postgres", EMBEDDED_POSTGRESQL),
        *_embedded_proofs("embeddedElasticsearch", "elasticsearch", "elasticsearch", CASSANDRA),
        chart(
            "enableEmbeddedElasticsearch",
            True,
            f"{in_search}.url.host",
            f"{search}.{on('url.host', 'host')}",
            Has("t-elasticsearch.ns.svc.cluster.local"),
        ),
        chart(
            f"{ES}.host",
            "find.example.com",
            f"{in_search}.url.host",
            f"{search}.{on('url.host', 'host')}",
            Has("find.example.com"),
            given=SEARCH,
        ),
        chart(
            f"{ES}.port",
            7777,
            f"{in_search}.url.host",
            f"{search}.{on('url.host', 'port')}",
            "es.example.com:7777",
            on(None, 7777),
            given=SEARCH,
        ),
        chart(
            f"{ES}.user",
            "finder",
            f"{in_search}.username",
            f"{search}.username",
            "finder",
            given=SEARCH,
        ),
        chart(
            f"{ES}.index",
            "temporal_visibility_v1_x",
            f"{in_search}.indices.visibility",
            f"{search}.{on('indices.visibility', 'visibilityIndex')}",
            "temporal_visibility_v1_x",
            given=SEARCH,
        ),
        chart(
            f"{ES}.tls.enabled",
            True,
            f"{in_search}.url.scheme",
            f"{search}.{on('url.scheme', 'scheme')}",
            "https",
            given=SEARCH | {f"{ES}.host": "near"},
        ),
    ]
    reasons = {key: reason for _, found in passwords for key, reason in found.items()}
    reasons[f"{DB}.tls.ca.secretRef.namespace"] = "only checked: another namespace is refused"
    if version == NEW:
        proofs += [
            *_ca_proofs(f"{ES}.tls.ca", "elasticsearch", "t-es-ca", SEARCH),
            chart(
                f"{ES}.tls.verifyHost",
                False,
                f"{in_search}.tls.enableHostVerification",
                f"{search}.tls.enableHostVerification",
                False,
                given=SEARCH | {f"{ES}.tls.enabled": True},
            ),
        ]
        reasons[f"{ES}.tls.ca.secretRef.namespace"] = "only checked: another namespace is refused"
    else:
        refused = "refused on 0.x: see test_chart_0x_cannot_trust_a_private_elasticsearch"
        reasons |= {f"{ES}.tls.ca": refused, f"{ES}.tls.verifyHost": refused}
    return proofs, reasons
