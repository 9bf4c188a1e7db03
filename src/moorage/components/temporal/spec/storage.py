"""The part of the model that describes the database and the visibility store."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import Field

from moorage.components.temporal.spec.text import DatabaseName, Host, IndexName, UserName
from moorage.manifest.fields import ImageTag, Interval, ObjectName, Port, Resources, Size, numbered
from moorage.manifest.model import Model, all_defaults
from moorage.manifest.secret_value import SecretValue

Backend = Literal["cassandra", "postgresql", "mysql"]
# A Service, by its bare name or its full one, or a proxy on loopback.
_NEARBY = r"[^.]+|.+\.svc(\.cluster\.local)?\.?|127(\.\d+){3}"


class StoreTls(Model):
    enabled: bool | None = None
    """Connect over TLS. Defaults to true, except for a host in the cluster with no `ca`."""
    ca: SecretValue | None = None
    """The PEM certificate that signed the store's. Defaults to the public authorities."""
    verify_host: bool = True
    """Check the store's certificate. On PostgreSQL, a `ca` is checked even without this."""


class ExternalStore(Model):
    host: Host
    tls: StoreTls = all_defaults()

    @property
    def has_tls(self) -> bool:
        if self.tls.enabled is None:
            return self.tls.ca is not None or not re.fullmatch(_NEARBY, self.host.lower())
        return self.tls.enabled


class ExternalDatabase(ExternalStore):
    host: Host
    """The database server. For Cassandra, a name that resolves to one or more nodes."""
    port: Port | None = None
    """Defaults to 5432, 3306 or 9042, by backend."""
    username: UserName | None = None
    """The login. Only Cassandra can do without."""
    password: SecretValue | None = None
    """The login's password, with no space on PostgreSQL. A change restarts the servers."""
    tls: StoreTls = all_defaults()
    """Encryption between Temporal and the database."""
    replication_factor: Annotated[int, Field(ge=1, le=9)] = 3
    """Copies of each row in Cassandra. Used only when the keyspace is created."""


class EmbeddedStore(Model):
    version: ImageTag | None = None
    """The official image's tag. Defaults: cassandra 4.0, postgres 16, elasticsearch 7.17.27."""
    disk_size: Size = "20Gi"
    """The size of each pod's volume. It can grow, but not shrink."""
    storage_class: ObjectName | None = None
    """The class of the volumes. Defaults to the cluster's default class."""
    resources: Resources = all_defaults()
    """Per pod. Memory defaults to 2Gi (PostgreSQL: 512Mi to 2Gi); a Java heap gets half."""
    login: bool = True
    """Ask clients for a generated password. Only Cassandra and Elasticsearch can do without."""


class EmbeddedDatabase(EmbeddedStore):
    enabled: bool | None = None
    """Run the database here. Defaults to true when there is no externalDatabase."""


class Database(Model):
    backend: Annotated[
        Backend | None,
        numbered(None, "cassandra", "postgresql", "mysql", unspecified="unspecified"),
    ] = None
    """The kind of database. Defaults to an embedded postgresql, or to cassandra with
    cassandraReplicas."""
    external_database: ExternalDatabase | None = None
    """A database that you run."""
    embedded: EmbeddedDatabase = all_defaults()
    """A database that runs as part of this installation."""
    database_name: DatabaseName = "temporal"
    """The database or keyspace that holds workflows."""
    visibility_name: DatabaseName = "temporal_visibility"
    """The SQL database behind lists and search, when there is no Elasticsearch."""
    disable_auto_schema_setup: bool = False
    """Neither create nor migrate any database, schema or index: you do."""
    create_databases: bool = True
    """Set it to false if the databases exist. On PostgreSQL, the login must own them."""
    max_connections: Annotated[int, Field(ge=1, le=10000)] = 20
    """The most connections that each server pod opens to each SQL database."""
    visibility_max_connections: Annotated[int, Field(ge=1, le=10000)] | None = None
    """The same for the visibility database alone. Defaults to maxConnections."""
    max_connection_lifetime: Interval = "1h"
    """How long a connection to a SQL database is used before it is opened anew."""

    @property
    def visibility_pool(self) -> int:
        return self.visibility_max_connections or self.max_connections


class ExternalElasticsearch(ExternalStore):
    host: Host
    """The server, of version 7 or 8."""
    port: Port = 9200
    """Its HTTP port."""
    user: UserName | None = None
    """The login, if the server asks for one."""
    password: SecretValue | None = None
    """The login's password. A change restarts the servers."""
    tls: StoreTls = all_defaults()
    """Encryption between Temporal and Elasticsearch."""
    index: IndexName = "temporal_visibility_v1_dev"
    """The visibility index. Give each installation its own."""
