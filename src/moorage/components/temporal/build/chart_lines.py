"""All that differs between the values of one chart version and another."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error
from moorage.base.objects import Json
from moorage.base.units import version_numbers
from moorage.components.temporal.layout import INTERNAL_FRONTEND, Temporal, users_value
from moorage.components.temporal.spec import TemporalSpec
from moorage.components.temporal.storage.stores import EXTERNAL_ELASTICSEARCH, Store, Stores

SQL_PLUGINS = {"postgresql": "postgres12", "mysql": "mysql8"}
_SUBCHARTS = ("cassandra", "elasticsearch", "prometheus", "grafana")


def _is_0x(spec: TemporalSpec) -> bool:
    return spec.version.startswith("0.")


def server_key(spec: TemporalSpec, server: str) -> str:
    return "internalFrontend" if server == INTERNAL_FRONTEND and _is_0x(spec) else server


def per_server(manifest: Temporal, internal: str, others: str) -> str:
    """Text of the shared config that the internal frontend reads one way, and the others another.

    The config is a Go template. On chart 0.x dockerize fills it in, unless the user asks for
    the form that the server fills in itself.
    """
    config = users_value(manifest, "server", "configMapsToMount")
    by_dockerize = _is_0x(manifest.spec) and config in (None, "dockerize")
    server = ".Env.SERVICES" if by_dockerize else '(env "SERVICES")'
    condition = f'eq {server} "{INTERNAL_FRONTEND}"'
    return "{{if " + condition + "}}" + internal + "{{else}}" + others + "{{end}}"


def probe(spec: TemporalSpec, server: str) -> Json:
    """Charts 1.0 to 1.2 probe the frontends in plain gRPC, which a TLS port never answers."""
    tls = {"frontend": spec.tls.frontend, INTERNAL_FRONTEND: spec.tls.internode}.get(server)
    if tls and (1, 0) <= version_numbers(spec.version) < (1, 3):
        return {"readinessProbe": {"grpc": None, "tcpSocket": {"port": "rpc"}}}
    return {}


def shims(manifest: Temporal) -> Json:
    """Only images before 1.30 need them. They are a Helm hook, which no later run would repair."""
    tags = (users_value(manifest, part, "image", "tag") for part in ("server", "admintools"))
    if _is_0x(manifest.spec) or any(tags):
        return {}
    return {"shims": {"dockerize": False, "elasticsearchTool": False}}


def persistence(spec: TemporalSpec, stores: Stores) -> Json:
    """The values for the stores, the shard count and the schema Job."""
    return _persistence_0x(spec, stores) if _is_0x(spec) else _persistence_1x(spec, stores)


def check(spec: TemporalSpec) -> Iterator[Notice]:
    external = spec.external_elasticsearch
    if _is_0x(spec) and external and external.has_tls:
        cause = (
            f"cannot work on chart {spec.version}, whose pods wait for Elasticsearch in a "
            "container that trusts only the public authorities"
        )
        fix = "Use chart 1.x, or a publicly trusted certificate"
        if external.tls.ca:
            yield error(f"{EXTERNAL_ELASTICSEARCH}.tls.ca", cause, fix)
        if not external.tls.verify_host:
            yield error(f"{EXTERNAL_ELASTICSEARCH}.tls.verifyHost", cause, fix)


def _shared(spec: TemporalSpec, store: Store, role: str) -> Json:
    """The keys of a store's block that both lines spell alike."""
    block = {"existingSecret": store.password.name, "secretKey": store.password.key}
    if store.kind == "elasticsearch":
        # Temporal's v7 client and index template serve Elasticsearch 8 as well.
        own: Json = {"username": store.user, "version": "v7", "logLevel": "error"}
    elif store.kind == "cassandra":
        levels = {"consistency": "local_quorum", "serialConsistency": "local_serial"}
        own = {
            "user": store.user,
            "port": store.port,
            "keyspace": store.name,
            "replicationFactor": store.replication_factor,
            "consistency": {"default": levels},
        }
    else:
        database = spec.database
        pool = database.max_connections if role == "default" else database.visibility_pool
        own = {"user": store.user, "maxConns": pool, "maxIdleConns": pool}
        own["maxConnLifetime"] = database.max_connection_lifetime
    return block | own | store.tls_config()


def _scheme(store: Store) -> str:
    return "https" if store.tls else "http"


def _persistence_0x(spec: TemporalSpec, stores: Stores) -> Json:
    values: Json = {name: {"enabled": False} for name in _SUBCHARTS}
    datastores = {}
    for role, store in (("default", stores.default), ("visibility", stores.visibility)):
        block, address = _shared(spec, store, role), {"host": store.host, "port": store.port}
        if store.kind == "elasticsearch":
            own = {"external": True, "scheme": _scheme(store), "visibilityIndex": store.name}
            values["elasticsearch"] |= block | address | own
        elif store.kind == "cassandra":
            datastores[role] = {"driver": "cassandra", "cassandra": block | {"hosts": [store.host]}}
        else:
            sql = {"driver": SQL_PLUGINS[store.kind], "database": store.name}
            datastores[role] = {"driver": "sql", "sql": block | address | sql}
    managed = not spec.database.disable_auto_schema_setup
    values["schema"] = {
        "createDatabase": {"enabled": managed and spec.database.create_databases},
        "setup": {"enabled": managed},
        "update": {"enabled": managed},
    }
    config = {"numHistoryShards": spec.num_history_shards, "persistence": datastores}
    return values | {"server": {"config": config}}


def _datastore_1x(spec: TemporalSpec, store: Store, role: str) -> Json:
    managed, address = not spec.database.disable_auto_schema_setup, f"{store.host}:{store.port}"
    block = _shared(spec, store, role) | {"manageSchema": managed}
    if store.kind == "elasticsearch":
        url = {"scheme": _scheme(store), "host": address}
        return {"elasticsearch": block | {"url": url, "indices": {"visibility": store.name}}}
    block["createDatabase"] = managed and spec.database.create_databases
    if store.kind == "cassandra":
        return {"cassandra": block | {"hosts": store.host}}
    sql = {"pluginName": SQL_PLUGINS[store.kind], "databaseName": store.name}
    return {"sql": block | sql | {"connectAddr": address, "connectProtocol": "tcp"}}


def _persistence_1x(spec: TemporalSpec, stores: Stores) -> Json:
    datastores = {
        "default": _datastore_1x(spec, stores.default, "default"),
        "visibility": _datastore_1x(spec, stores.visibility, "visibility"),
    }
    block = {"numHistoryShards": spec.num_history_shards, "datastores": datastores}
    return {"server": {"config": {"persistence": block}}}
