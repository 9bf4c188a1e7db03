"""The database, the visibility store and the archive. A chart's own store counts as external."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.base.notices import Notice, error, note
from moorage.base.objects import Json, compact, dig, named
from moorage.components.shared.importing import Guess, Running

_PERSISTENCE = "server.config.persistence"
_LOGIN_KEYS = ("password", "existingSecret", "secretKey", "secretName")


@dataclass(frozen=True)
class _Store:
    """One store, in the same words for both lines of the chart."""

    path: str
    block: Json
    kind: str
    host: str
    port: str
    name: str

    @property
    def login_paths(self) -> list[str]:
        return [f"{self.path}.{key}" for key in _LOGIN_KEYS]

    @property
    def secret(self) -> str:
        return str(self.block.get("existingSecret") or self.block.get("secretName") or "")

    @property
    def login(self) -> object:
        return (
            (self.secret, self.block.get("secretKey"))
            if self.secret
            else self.block.get("password")
        )


def _store(running: Running, role: str) -> _Store | None:
    is_0x = running.releases[0].version.startswith("0.")
    search = running.value("elasticsearch", {})
    if is_0x and role == "visibility" and (search.get("enabled") or search.get("external")):
        place = (search["host"], str(search["port"]), search["visibilityIndex"])
        return _Store("elasticsearch", search, "elasticsearch", *place)
    above = f"{_PERSISTENCE}.{role}"
    if not is_0x:
        above = f"{_PERSISTENCE}.datastores.{running.value(f'{_PERSISTENCE}.{role}Store', role)}"
    drivers = [running.value(f"{above}.driver")] if is_0x else list(running.value(above, {}))
    driver = next((one for one in drivers if one in ("sql", "cassandra", "elasticsearch")), None)
    if driver is None:
        return None
    path, block = f"{above}.{driver}", running.value(f"{above}.{driver}", {})
    if driver == "elasticsearch":
        host, _, port = str(dig(block, "url", "host")).partition(":")
        return _Store(path, block, driver, host, port, dig(block, "indices", "visibility"))
    if driver == "cassandra":
        hosts = block.get("hosts") or f"{running.name}-cassandra"
        host = (hosts[0] if isinstance(hosts, list) else hosts).partition(",")[0]
        return _Store(
            path, block, driver, host, str(block.get("port") or ""), block.get("keyspace")
        )
    kind = (
        "mysql" if "mysql" in str(block.get("pluginName") or block.get("driver")) else "postgresql"
    )
    address = block.get("connectAddr") or f"{block.get('host')}:{block.get('port')}"
    host, _, port = address.partition(":")
    return _Store(path, block, kind, host, port, block.get("databaseName") or block.get("database"))


def guess(running: Running) -> Iterator[Guess | Notice]:
    default, visibility = _store(running, "default"), _store(running, "visibility")
    if default is None:
        yield error("", f"the values name no database under {_PERSISTENCE}")
        return
    shards = (f"{_PERSISTENCE}.numHistoryShards", "server.config.numHistoryShards")
    yield Guess({"numHistoryShards": next(filter(None, map(running.value, shards)), None)})
    yield from _database(running, default)
    if visibility and visibility.kind == "elasticsearch":
        yield from _elasticsearch(running, visibility)
    elif visibility:
        yield from _sql_visibility(running, default, visibility)
    yield from _archival(running)


def _database(running: Running, store: _Store) -> Iterator[Guess]:
    field, block = "database.externalDatabase", store.block
    address = compact(
        {"host": store.host, "port": _number(store.port), "username": block.get("user")}
    )
    yield Guess({"database.backend": store.kind, field: address})
    yield Guess({"database.databaseName": store.name})
    yield from _login(running, field, store)
    yield from _tls(running, field, store, "database-ca")
    if store.kind == "cassandra":
        yield Guess({f"{field}.replicationFactor": block.get("replicationFactor")})
    else:
        yield Guess({"database.maxConnections": block.get("maxConns")})
        yield Guess({"database.maxConnectionLifetime": block.get("maxConnLifetime")})
    creates = block.get("createDatabase", running.value("schema.createDatabase.enabled", True))
    migrates = block.get("manageSchema", running.value("schema.update.enabled", True))
    yield Guess(
        {"database.createDatabases": creates, "database.disableAutoSchemaSetup": not migrates}
    )


def _number(port: str) -> int | None:
    return int(port) if port.isdecimal() else None


def _login(running: Running, field: str, store: _Store) -> Iterator[Guess]:
    if store.secret and store.secret != f"{running.name}-empty-login":
        ref = {"name": store.secret, "key": store.block.get("secretKey") or "password"}
        yield Guess({f"{field}.password": {"secretRef": ref}}, tuple(store.login_paths))
    elif not store.secret and store.block.get("password"):
        yield running.credential(f"{field}.password", *store.login_paths)
    else:
        yield Guess({}, tuple(store.login_paths))


def _tls(running: Running, field: str, store: _Store, volume: str) -> Iterator[Guess]:
    tls = store.block.get("tls") or {}
    if not tls.get("enabled"):
        scheme = store.block.get("scheme") or dig(store.block, "url", "scheme")
        yield Guess({f"{field}.tls.enabled": scheme == "https"})
        return
    yield Guess(
        {f"{field}.tls": {"enabled": True, "verifyHost": tls.get("enableHostVerification", False)}}
    )
    if secret := dig(named(running.value("server.additionalVolumes", []), volume), "secret"):
        ref = {"name": secret.get("secretName"), "key": dig(secret, "items", 0, "key")}
        yield Guess({f"{field}.tls.ca": {"secretRef": ref}})


def _elasticsearch(running: Running, store: _Store) -> Iterator[Guess]:
    field = "externalElasticsearch"
    address = {"host": store.host, "port": _number(store.port), "user": store.block.get("username")}
    yield Guess({field: compact(address), "enableMonitoringStack": False})
    yield Guess({f"{field}.index": store.name})
    yield from _login(running, field, store)
    yield from _tls(running, field, store, "elasticsearch-ca")


def _sql_visibility(running: Running, default: _Store, store: _Store) -> Iterator[Guess]:
    yield Guess({"database.visibilityName": store.name})
    yield Guess({"database.visibilityMaxConnections": store.block.get("maxConns")})
    if store.login == default.login:
        yield Guess({}, tuple(store.login_paths))
    elif not store.secret and store.block.get("password"):
        secret = f"{running.name}-visibility-password"
        command = f"kubectl create secret generic {secret} -n {running.namespace}"
        command += ' --from-literal=password="$PASSWORD"'
        message = f"{store.path}.password is a second credential in clear, and now reads a Secret"
        login = {"existingSecret": secret, "secretKey": "password"}
        notice = note("spec.helmValues", message, f"Make it before you apply:\n  {command}")
        yield Guess({f"helmValues.{store.path}": login}, tuple(store.login_paths), notice)


def _archival(running: Running) -> Iterator[Guess]:
    def uri(kind: str) -> str | None:
        default = running.value(f"server.namespaceDefaults.archival.{kind}", {})
        states = (default.get("state"), running.value(f"server.archival.{kind}.state"))
        return default.get("URI") if states == ("enabled", "enabled") else None

    if history := uri("history"):
        bucket = running.value("server.archival.history.provider.s3store", {})
        fields = {"uri": history, "visibility": bool(uri("visibility"))}
        fields |= {key: bucket.get(key) for key in ("region", "endpoint")}
        yield Guess({"archival": fields | {"visibilityUri": uri("visibility")}})
