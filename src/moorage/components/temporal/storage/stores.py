"""Resolves the manifest to the two stores that Temporal connects to."""

from __future__ import annotations

from dataclasses import dataclass, replace

from moorage.base.objects import Json
from moorage.blueprint import Generated, ManagedSecret
from moorage.blueprint.secrets import Decoder
from moorage.components.shared import common
from moorage.components.shared.secret_fields import BoundSecret, bind
from moorage.components.temporal.build.pod_values import Mount
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.spec.storage import (
    EmbeddedStore,
    ExternalElasticsearch,
    ExternalStore,
    StoreTls,
)
from moorage.components.temporal.storage.logins import password_rule
from moorage.manifest.secret_value import SecretValue

PORTS = {"cassandra": 9042, "postgresql": 5432, "mysql": 3306, "elasticsearch": 9200}
_EMBEDDED_USERS = {"postgresql": "temporal", "cassandra": "cassandra", "elasticsearch": "elastic"}
EXTERNAL_DATABASE = "spec.database.externalDatabase"
EXTERNAL_ELASTICSEARCH = "spec.externalElasticsearch"


@dataclass(frozen=True, kw_only=True)
class Store:
    kind: str
    host: str
    port: int
    name: str
    """The database, keyspace or index."""
    user: str = ""
    password: BoundSecret
    tls: StoreTls | None = None
    ca: BoundSecret | None = None
    replication_factor: int = 1

    @property
    def ca_mount(self) -> Mount | None:
        role = "elasticsearch" if self.kind == "elasticsearch" else "database"
        return Mount(f"{role}-ca", self.ca.name, {"ca.crt": self.ca.key}) if self.ca else None

    def tls_config(self) -> Json:
        if self.tls is None:
            return {}
        ca = {"caFile": self.ca_mount.path("ca.crt")} if self.ca_mount else {}
        return {"tls": {"enabled": True, "enableHostVerification": self.tls.verify_host, **ca}}


@dataclass(frozen=True)
class Stores:
    default: Store
    visibility: Store

    def secrets(self) -> list[BoundSecret]:
        both = (self.default, self.visibility)
        found = (secret for store in both for secret in (store.password, store.ca) if secret)
        return list({(secret.name, secret.key): secret for secret in found}.values())

    def mounts(self) -> list[Mount]:
        found = (self.default.ca_mount, self.visibility.ca_mount)
        return list({mount.name: mount for mount in found if mount}.values())


def is_backend_chosen(spec: TemporalSpec) -> bool:
    return bool(spec.database.backend) or "cassandra_replicas" in spec.model_fields_set


def backend(spec: TemporalSpec) -> str:
    return spec.database.backend or ("cassandra" if is_backend_chosen(spec) else "postgresql")


def embedded_kinds(spec: TemporalSpec) -> list[str]:
    kinds = [] if spec.database.external_database else [backend(spec)]
    wanted = spec.enable_embedded_elasticsearch or backend(spec) == "cassandra"
    return [*kinds, "elasticsearch"] if wanted and not spec.external_elasticsearch else kinds


def has_elasticsearch(spec: TemporalSpec) -> bool:
    return bool(spec.external_elasticsearch) or "elasticsearch" in embedded_kinds(spec)


def embedded_name(manifest: Temporal, kind: str) -> str:
    return f"{manifest.name}-{kind}"


def settings_of(manifest: Temporal, kind: str) -> tuple[str, EmbeddedStore]:
    """The manifest's block for this embedded store, and its path."""
    if kind == "elasticsearch":
        return "spec.embeddedElasticsearch", manifest.spec.embedded_elasticsearch
    return "spec.database.embedded", manifest.spec.database.embedded


def stores_of(manifest: Temporal) -> Stores:
    default = _database(manifest)
    in_sql = replace(default, name=manifest.spec.database.visibility_name)
    return Stores(default, _elasticsearch(manifest) or in_sql)


def _no_password(manifest: Temporal) -> BoundSecret:
    # The chart's pods always read a Secret. Left to itself, chart 0.x fills it with a stock
    # password, and the upgrade to 1.x deletes it from under them.
    name = f"{manifest.name}-empty-login"
    return BoundSecret(name, "empty", ManagedSecret(common.metadata(manifest, name), {"empty": ""}))


def _password(
    manifest: Temporal, value: SecretValue | None, path: str, role: str, rule: Decoder | None = None
) -> BoundSecret:
    if value is None:
        return _no_password(manifest)
    name = f"{manifest.name}-{role}-password"
    return bind(manifest, value, f"{path}.password", name, "password", check=rule)


def _secured(manifest: Temporal, store: Store, given: ExternalStore, path: str, role: str) -> Store:
    if not given.has_tls:
        return store
    tls = given.tls
    name = f"{manifest.name}-{role}-ca"
    ca = bind(manifest, tls.ca, f"{path}.tls.ca", name, "ca.crt") if tls.ca else None
    return replace(store, tls=tls, ca=ca)


def _embedded(manifest: Temporal, kind: str, name: str) -> Store:
    own = embedded_name(manifest, kind)
    host = common.service_host(manifest, own)
    store = Store(
        kind=kind, host=host, port=PORTS[kind], name=name, password=_no_password(manifest)
    )
    if not settings_of(manifest, kind)[1].login:
        return store
    # Elasticsearch reads the password at each start. The others copy it into their volumes.
    data = {"password": Generated(rotatable=kind == "elasticsearch")}
    secret = ManagedSecret(common.metadata(manifest, own), data, keep=True)
    return replace(store, user=_EMBEDDED_USERS[kind], password=BoundSecret(own, "password", secret))


def _database(manifest: Temporal) -> Store:
    database, kind = manifest.spec.database, backend(manifest.spec)
    if external := database.external_database:
        store = Store(
            kind=kind,
            host=external.host,
            port=external.port or PORTS[kind],
            name=database.database_name,
            user=external.username or "",
            password=_password(
                manifest, external.password, EXTERNAL_DATABASE, "db", password_rule(kind)
            ),
            replication_factor=external.replication_factor,
        )
        return _secured(manifest, store, external, EXTERNAL_DATABASE, "db")
    store = _embedded(manifest, kind, database.database_name)
    if kind == "cassandra":
        return replace(store, replication_factor=min(manifest.spec.cassandra_replicas, 3))
    return store


def _elasticsearch(manifest: Temporal) -> Store | None:
    if external := manifest.spec.external_elasticsearch:
        store = Store(
            kind="elasticsearch",
            host=external.host,
            port=external.port,
            name=external.index,
            user=external.user or "",
            password=_password(manifest, external.password, EXTERNAL_ELASTICSEARCH, "es"),
        )
        return _secured(manifest, store, external, EXTERNAL_ELASTICSEARCH, "es")
    if "elasticsearch" in embedded_kinds(manifest.spec):
        index = ExternalElasticsearch.model_fields["index"].default
        return _embedded(manifest, "elasticsearch", index)
    return None
