"""The model of KubernetesTemporal."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field

from moorage.components.shared.alerts import AlertingMonitors
from moorage.components.shared.backups.spec import BackupSpec
from moorage.components.shared.pods import Spread
from moorage.components.shared.specs import ChartSpec, PlacedSpec
from moorage.components.shared.variables import Variable
from moorage.components.temporal.spec.access import Authorization, Ingress, NetworkPolicy, Tls
from moorage.components.temporal.spec.storage import Database, EmbeddedStore, ExternalElasticsearch
from moorage.components.temporal.spec.text import ArchiveUri, NamespaceName, Retention, Url, Word
from moorage.components.temporal.versions import DEFAULT_VERSION
from moorage.manifest.fields import (
    ChartVersion,
    HelmValues,
    ImageTag,
    ObjectName,
    Resources,
    Size,
    matches,
    unique,
)
from moorage.manifest.model import Model, all_defaults

Replicas = Annotated[int, Field(ge=1, le=100)]
# Helm holds numbers as floats, which are exact up to here.
Limit = Annotated[int, Field(le=2**53)]
SettingName = Annotated[
    str, matches(r"[A-Za-z][-\w]*(\.[-\w]+)+", "a setting's name, such as frontend.namespaceRPS")
]


class DynamicConfig(Model):
    history_size_limit_error: Annotated[Limit, Field(ge=1048576)] | None = None
    """Bytes of history at which a workflow is terminated. The server's default is 50 MiB."""
    history_size_limit_warn: Annotated[Limit, Field(ge=524288)] | None = None
    """Bytes of history at which a warning is logged. The server's default is 10 MiB."""
    history_count_limit_error: Annotated[Limit, Field(ge=1000)] | None = None
    """Events at which a workflow is terminated. The server's default is 51200."""
    history_count_limit_warn: Annotated[Limit, Field(ge=500)] | None = None
    """Events at which a warning is logged. The server's default is 10240."""
    blob_size_limit_error: Annotated[Limit, Field(ge=1048576)] | None = None
    """Bytes at which a payload is refused. The server's default is 2 MiB."""
    blob_size_limit_warn: Annotated[Limit, Field(ge=262144)] | None = None
    """Bytes of payload at which a warning is logged. The server's default is 512 KiB."""
    values: dict[SettingName, Any] = {}
    """Any other setting: a value, or Temporal's list of `value` and `constraints`."""


class Service(Model):
    replicas: Replicas = 1
    """The number of pods."""
    resources: Resources = all_defaults()
    """Per pod. None are set by default."""


class WebUi(Service):
    env: Annotated[list[Variable], unique()] = []
    """Further variables for the web UI."""


class AdminTools(Model):
    enabled: bool = True
    """Keep a pod with the `temporal` command, to exec into. The Jobs run either way."""
    resources: Resources = all_defaults()
    """For that pod, and for the Jobs that set up the schema and the namespaces."""


class Services(Model):
    frontend: Service = all_defaults()
    """Serves the API. The internal frontend, when there is one, is sized the same."""
    history: Service = all_defaults()
    """Owns the shards, and needs the most memory."""
    matching: Service = all_defaults()
    """Hosts the task queues."""
    worker: Service = all_defaults()
    """Runs Temporal's own workflows, not yours."""
    web_ui: WebUi = all_defaults()
    """Serves the web UI."""
    admin_tools: AdminTools = all_defaults()
    """Temporal's command-line tools."""


class TemporalNamespace(Model):
    name: NamespaceName
    """What workers and clients connect to. Taking it off the list does not delete it."""
    retention: Retention | None = None
    """How long closed workflows are kept. If left out: 3d at creation, and never changed."""


class Archival(Model):
    uri: ArchiveUri
    """Where histories go: s3://BUCKET, gs://BUCKET or file:///DIR. A namespace keeps its first."""
    visibility: bool = True
    """Also archive the records by which closed workflows are listed."""
    visibility_uri: ArchiveUri | None = None
    """Where those go. Defaults to `uri`."""
    region: Word | None = None
    """The region of an S3 bucket."""
    endpoint: Url | None = None
    """An S3 service other than Amazon's. The bucket is then named in the path."""


class DisruptionBudgets(Model):
    enabled: bool = True
    """Give each server that has several replicas a PodDisruptionBudget."""
    max_unavailable: Replicas = 1
    """How many pods of one server a node drain may take at once."""


class TemporalBackup(BackupSpec):
    client_version: ImageTag | None = None
    """The tag of the postgres or mysql image that dumps. Defaults to the embedded database's, or to
    16 or 8.4. On PostgreSQL it must have the server's major version."""


class MonitoringStack(Model):
    retention: Retention = "15d"
    """How long Prometheus keeps samples."""
    disk_size: Size = "8Gi"
    """The size of Prometheus's volume."""
    storage_class: ObjectName | None = None
    """The class of that volume. Defaults to the cluster's default class."""
    prometheus_helm_values: HelmValues = {}
    """Merged last into the values of the prometheus chart."""
    grafana_helm_values: HelmValues = {}
    """Merged last into the values of the grafana chart."""


class TemporalSpec(PlacedSpec, ChartSpec):
    """A Temporal service with its web UI, on your database or on an embedded one."""

    version: ChartVersion = DEFAULT_VERSION
    """The chart's version, which decides the server's. Move one server minor at a time."""
    database: Database = all_defaults()
    """Where workflows are stored."""
    cassandra_replicas: Replicas = 1
    """Nodes of the embedded Cassandra. A new keyspace gets a copy per node, up to three."""
    enable_embedded_elasticsearch: bool | None = None
    """Run Elasticsearch for lists and search. Defaults to true for Cassandra, which needs it."""
    embedded_elasticsearch: EmbeddedStore = all_defaults()
    """The embedded Elasticsearch, which is one node."""
    external_elasticsearch: ExternalElasticsearch | None = None
    """An Elasticsearch that you run. It wins over the embedded one."""
    num_history_shards: Annotated[int, Field(ge=1, le=16384)] = 512
    """Bounds how far the history service scales. Fixed for the life of the database."""
    temporal_namespaces: Annotated[list[TemporalNamespace], unique()] = []
    """Namespaces to register. A new service has none, and workers need one."""
    archival: Archival | None = None
    """Copy closed workflows to a bucket before their retention ends."""
    backup: TemporalBackup | None = None
    """Scheduled dumps of a PostgreSQL or MySQL database to a bucket, and drills that prove them."""
    log_level: Literal["debug", "info", "warn", "error"] | None = None
    """Of the servers. Defaults to info."""
    env: Annotated[list[Variable], unique()] = []
    """Further variables for the servers, such as a proxy or a bucket's keys."""
    dynamic_config: DynamicConfig = all_defaults()
    """Settings that the servers pick up without a restart."""
    services: Services = all_defaults()
    """Replicas and resources."""
    disable_web_ui: bool = False
    """Run no web UI."""
    ingress: Ingress = all_defaults()
    """Access from outside the Kubernetes cluster."""
    tls: Tls = all_defaults()
    """Encryption of Temporal's own traffic."""
    authorization: Authorization = all_defaults()
    """Who may use the API and the web UI."""
    enable_monitoring_stack: bool | None = None
    """Install Prometheus and Grafana. Defaults to true when externalElasticsearch is set."""
    monitoring_stack: MonitoringStack = all_defaults()
    """Settings of that Prometheus and Grafana."""
    monitors: AlertingMonitors = all_defaults()
    """ServiceMonitors and alerts, for a Prometheus of your own."""
    disruption_budgets: DisruptionBudgets = all_defaults()
    """Protection from node drains."""
    network_policy: NetworkPolicy | None = None
    """Who may connect. By default, a port with no login admits its namespace and its ingress."""
    spread: Spread = all_defaults()
    """How each service's pods, and Cassandra's, are spread evenly over the nodes."""

    inherited_help = {
        "imageRegistry": "A mirror that holds every image under its usual path, such as "
        "temporalio/server.",
        "helmValues": "Values for chart temporal, merged last. Helm stores them readably, so put "
        "no secret here.",
    }
