"""Rules on the choice of stores."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.base.notices import Notice, error, no_effect, note, warning
from moorage.base.units import quantity
from moorage.components.shared import common
from moorage.components.shared.secret_fields import check_literal
from moorage.components.temporal.checks.mysql_words import RESERVED
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec.storage import (
    ExternalDatabase,
    ExternalElasticsearch,
    ExternalStore,
)
from moorage.components.temporal.spec.text import misread
from moorage.components.temporal.storage import logins
from moorage.components.temporal.storage.stores import (
    EXTERNAL_DATABASE,
    EXTERNAL_ELASTICSEARCH,
    backend,
    embedded_kinds,
    has_elasticsearch,
    settings_of,
)
from moorage.manifest.fields import is_misread
from moorage.manifest.secret_value import SecretValue

_TEMPLATED_INDEXES = "temporal_visibility_v1"


def check(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    database, kinds = spec.database, embedded_kinds(spec)
    if database.external_database:
        yield from _external_database(manifest, database.external_database)
    else:
        yield from _embedded_database(manifest)
    if spec.external_elasticsearch:
        yield from _external_elasticsearch(manifest, spec.external_elasticsearch)
    yield from _visibility(manifest)
    if "cassandra" not in kinds:
        yield from common.unused(manifest, "without embedded Cassandra", "spec.cassandraReplicas")
    if backend(spec) == "cassandra":
        pools = ("spec.database.maxConnections", "spec.database.maxConnectionLifetime")
        yield from common.unused(manifest, "on Cassandra", *pools)
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", database.database_name):
            rule = "a keyspace has up to 48 lower-case letters, digits and '_', a letter first"
            yield error("spec.database.databaseName", rule)
    if database.disable_auto_schema_setup and database.create_databases:
        reason = "while disableAutoSchemaSetup is true"
        yield from common.unused(manifest, reason, "spec.database.createDatabases")
    for kind in (kind for kind in kinds if kind in ("cassandra", "elasticsearch")):
        path, settings = settings_of(manifest, kind)
        if quantity(settings.resources.limits.memory or "1Gi") < quantity("1Gi"):
            yield error(
                f"{path}.resources.limits.memory", f"is too little for {kind}", "Give it 1Gi"
            )


def _embedded_database(manifest: Temporal) -> Iterator[Notice]:
    database, kind = manifest.spec.database, backend(manifest.spec)
    if kind == "mysql":
        fix = "Give its host and login, or choose a backend that can be embedded"
        yield error(EXTERNAL_DATABASE, "is required for mysql", fix)
    elif database.embedded.enabled is False:
        yield error(EXTERNAL_DATABASE, "is required while database.embedded.enabled is false")
    elif database.disable_auto_schema_setup or not database.create_databases:
        key = "disableAutoSchemaSetup" if database.disable_auto_schema_setup else "createDatabases"
        cause = "the embedded database starts empty, and Temporal cannot run until you set it up"
        yield warning(f"spec.database.{key}", cause)
    if kind == "postgresql" and not database.embedded.login:
        yield error("spec.database.embedded.login", "cannot be false for postgresql", "Remove it")
    if kind == "cassandra" and manifest.spec.cassandra_replicas == 2:
        yield warning(
            "spec.cassandraReplicas", "two nodes have no quorum when one is down", "Use 3"
        )


def _external_database(manifest: Temporal, external: ExternalDatabase) -> Iterator[Notice]:
    database = manifest.spec.database
    if database.backend is None:
        fix = "Name postgresql, mysql or cassandra"
        yield error("spec.database.backend", "is required with externalDatabase", fix)
    elif database.backend != "cassandra":
        path = f"{EXTERNAL_DATABASE}.replicationFactor"
        yield from common.unused(manifest, f"on {database.backend}", path)
    if database.embedded.enabled:
        yield error("spec.database.embedded.enabled", "contradicts externalDatabase", "Keep one")
    elif database.embedded.model_fields_set - {"enabled"}:
        yield no_effect("spec.database.embedded", "with externalDatabase")
    if not external.username and (external.password or backend(manifest.spec) != "cassandra"):
        yield error(f"{EXTERNAL_DATABASE}.username", "is required")
    yield from _login(EXTERNAL_DATABASE, external.username, external.password)
    kind = backend(manifest.spec)
    path, rule = f"{EXTERNAL_DATABASE}.password", logins.password_rule(kind)
    yield from check_literal(path, external.password, rule)
    yield from _tls(manifest, f"{EXTERNAL_DATABASE}.tls", external, kind)
    if kind == "mysql" and database.create_databases and not database.disable_auto_schema_setup:
        yield from _mysql_names(manifest)


def _mysql_names(manifest: Temporal) -> Iterator[Notice]:
    """The schema Job does not quote the name of a database that it creates."""
    spec = manifest.spec
    names = {"databaseName": spec.database.database_name}
    if not has_elasticsearch(spec):
        names["visibilityName"] = spec.database.visibility_name
    for key, name in names.items():
        if "-" in name or name.lower() in RESERVED:
            fault = "holds a '-'" if "-" in name else "is a reserved word"
            yield error(
                f"spec.database.{key}",
                f"{fault}, so the schema Job cannot create it on MySQL",
                "Choose another name, or create both databases and set createDatabases: false",
            )


def _external_elasticsearch(
    manifest: Temporal, external: ExternalElasticsearch
) -> Iterator[Notice]:
    if external.password and not external.user:
        yield error(f"{EXTERNAL_ELASTICSEARCH}.user", "is required with a password")
    is_ours = not manifest.spec.database.disable_auto_schema_setup
    if is_ours and not external.index.startswith(_TEMPLATED_INDEXES):
        yield error(
            f"{EXTERNAL_ELASTICSEARCH}.index",
            "would be created without Temporal's mappings, which go by name",
            f"Begin it with {_TEMPLATED_INDEXES}",
        )
    yield from _login(EXTERNAL_ELASTICSEARCH, external.user, external.password)
    yield from _tls(manifest, f"{EXTERNAL_ELASTICSEARCH}.tls", external, "elasticsearch")


def _login(path: str, user: str | None, password: SecretValue | None) -> Iterator[Notice]:
    if user and not password:
        yield warning(f"{path}.password", f"is not set, so {user} logs in without one")
    if password and (ref := password.secret_ref):
        for key, text in (("name", ref.name), ("key", ref.key)):
            if is_misread(text):
                yield error(f"{path}.password.secretRef.{key}", misread(text), "Choose another")


def _tls(manifest: Temporal, path: str, store: ExternalStore, kind: str) -> Iterator[Notice]:
    tls = store.tls
    if not store.has_tls:
        yield from common.unused(manifest, "while TLS is off", f"{path}.ca", f"{path}.verifyHost")
    elif not tls.verify_host and tls.ca and kind == "postgresql":
        cause = (
            "is false, but with a `ca` Temporal still checks who signed PostgreSQL's certificate, "
            "and also its host name, unless `host` is an IP address"
        )
        yield warning(f"{path}.verifyHost", cause, "Set it to true")
    elif not tls.verify_host:
        cause = "is false, so the connection is encrypted but the server is not authenticated"
        yield warning(
            f"{path}.verifyHost", cause, "Set it to true, with `ca` for a private authority"
        )


def _visibility(manifest: Temporal) -> Iterator[Notice]:
    spec, switch = manifest.spec, "spec.enableEmbeddedElasticsearch"
    is_embedded = "elasticsearch" in embedded_kinds(spec)
    if is_embedded and not spec.enable_embedded_elasticsearch:
        cause = "Cassandra cannot serve lists and search, so an embedded Elasticsearch runs too"
        fix = "Set it to true to say so, or give externalElasticsearch"
        yield (note if spec.enable_embedded_elasticsearch is None else warning)(switch, cause, fix)
    if spec.external_elasticsearch and spec.enable_embedded_elasticsearch:
        yield no_effect(switch, "with externalElasticsearch, which wins")
    if not is_embedded:
        reason = "without embedded Elasticsearch"
        yield from common.unused(manifest, reason, "spec.embeddedElasticsearch")
    if has_elasticsearch(spec):
        reason = "while Elasticsearch holds the visibility data"
        paths = ("spec.database.visibilityName", "spec.database.visibilityMaxConnections")
        yield from common.unused(manifest, reason, *paths)
    elif spec.database.visibility_name == spec.database.database_name:
        cause = "is the same as databaseName, but each needs a schema version of its own"
        yield error("spec.database.visibilityName", cause, "Choose another name")
