"""The model of KubernetesClickHouse."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from moorage.components.clickhouse.server.spec.access import Login, NetworkPolicy, Tls, User
from moorage.components.clickhouse.server.spec.storage import LogVolume, Storage
from moorage.components.clickhouse.server.spec.values import (
    ClusterName,
    Count,
    CredentialsStep,
    FileName,
    Identifier,
    KeeperCount,
    KeeperPath,
    Node,
    SettingPath,
    Settings,
    TemplateName,
    VariableName,
    XmlText,
)
from moorage.components.shared.alerts import AlertingMonitors
from moorage.components.shared.backups.spec import BackupSpec
from moorage.components.shared.exposure import Consent
from moorage.components.shared.pods import Spread
from moorage.components.shared.specs import PlacedSpec
from moorage.manifest.fields import (
    Annotations,
    Cidr,
    DnsLabel,
    Hostname,
    ImageRepository,
    ImageTag,
    ObjectName,
    Resources,
    Size,
    numbered,
    unique,
)
from moorage.manifest.model import Model, all_defaults
from moorage.manifest.secret_value import SecretValue

DEFAULT_VERSION = "25.8"
CLAIM_TEMPLATE = "data-volume"  # part of every volume's name: never change it
KEEPERS = "coordination.keeperConfig"  # the path of their block
SERVER_IMAGE, KEEPER_IMAGE = "clickhouse/clickhouse-server", "clickhouse/clickhouse-keeper"


class Container(Model):
    replicas: Count | None = None
    """Planton's server count. Only 1, or the count that `cluster` gives, is accepted."""
    resources: Resources = all_defaults()
    """Per server. Defaults: requests 500m and 1Gi, limits 2 and 4Gi."""
    persistence_enabled: bool = True
    """Give each server a volume. Without one, a restart erases its data."""
    disk_size: Size = "50Gi"
    """The size of each server's volume. It can grow, but not shrink."""
    storage_class: ObjectName | None = None
    """The class of the servers' volumes. Defaults to the cluster's default class."""
    log_volume: LogVolume | None = None
    """Keeps the log files across restarts, and off the node's disk."""
    claim_template: DnsLabel = CLAIM_TEMPLATE
    """Starts the names of the data volumes. For an adopted installation; it cannot change later."""
    pod_template: TemplateName = "clickhouse-pod"
    """The name of the pod template, for an adopted installation."""
    name: DnsLabel = "clickhouse"
    """The name of the server's container, for an adopted installation."""


class Cluster(Model):
    is_enabled: bool = False
    """Run shards and replicas with coordination, rather than one server."""
    name: ClusterName | None = None
    """The name in ON CLUSTER, and part of the volumes' names. Defaults to the installation's."""
    shard_count: Count = 1
    """Raising it does not rebalance existing rows. Lowering it loses rows."""
    replica_count: Count = 1
    """Servers per shard. Only tables with a Replicated engine are copied between them."""
    secret: SecretValue | None = None
    """By which the servers know each other. The operator generates one if left out."""
    interserver_credentials: CredentialsStep | None = None
    """The login between replicas: `required` for several servers. Change it a step at a time."""


class KeeperConfig(Model):
    replicas: KeeperCount | None = None
    """Defaults to 3 when shards have replicas, else 1. It cannot be changed safely later."""
    resources: Resources = all_defaults()
    """Per Keeper. Defaults: requests 100m and 256Mi, limits 500m and 1Gi."""
    disk_size: Size = "10Gi"
    """The size of each Keeper's volume."""
    storage_class: ObjectName | None = None
    """The class of the Keepers' volumes. Defaults to container.storageClass."""
    version: ImageTag | None = None
    """The Keeper image's tag. Defaults to the servers' version."""
    image_repository: ImageRepository = KEEPER_IMAGE
    """The Keeper's image, without a tag."""
    name: DnsLabel | None = None
    """Names the Keeper object and its volumes. Defaults to NAME-keeper."""
    cluster_name: ClusterName = "default"
    """Part of the Keepers' host and volume names, for an adopted Keeper."""
    claim_template: DnsLabel = CLAIM_TEMPLATE
    """Starts the names of the Keepers' volumes, for an adopted Keeper."""
    pod_template: TemplateName = "clickhouse-keeper-pod"
    """The name that the pod template starts out with, for an adopted Keeper."""
    nodes: list[Node] = []
    """How the servers address an adopted Keeper. Defaults to its Service's full name."""


class ExternalConfig(Model):
    nodes: Annotated[list[Node], Field(min_length=1), unique(str)]
    """Each as host, host:port or [IPv6]:port. The port defaults to 2181."""
    root: KeeperPath | None = None
    """Where its state is kept: /NAMESPACE/NAME by default, or / for the top. It cannot change."""


class Coordination(Model):
    type: Annotated[
        Literal["keeper", "external_keeper", "external_zookeeper", "none"],
        numbered(
            "keeper", "keeper", "external_keeper", "external_zookeeper", unspecified="unspecified"
        ),
    ] = "keeper"
    """`keeper` runs a ClickHouse Keeper for this installation. The external types use yours."""
    keeper_config: KeeperConfig = all_defaults()
    """For type keeper."""
    external_config: ExternalConfig | None = None
    """For the external types."""


class Zookeeper(Model):
    use_external: bool = False
    """Use the nodes listed here."""
    nodes: list[Node] = []
    """Each as host, host:port or [IPv6]:port."""


class Ingress(Consent):
    enabled: bool = False
    """Expose ports 8123 and 9000, or with `tls` 8443 and 9440, through a LoadBalancer Service."""
    hostname: Hostname | None = None
    """The name that external-dns publishes for it."""
    annotations: Annotations = {}
    """For the Service, such as your cloud's switch for an internal balancer."""
    source_ranges: list[Cidr] = []
    """The only client addresses that the balancer admits."""


class Logging(Model):
    level: Annotated[
        Literal["information", "debug", "trace"],
        numbered("information", "debug", "trace", unspecified="info"),
    ] = "information"
    """The servers' log level. A change needs no restart."""
    retention_days: Annotated[int, Field(ge=0, le=3650)] | None = None
    """Days that system logs keep rows; 0 sets none. Defaults to 30 for new servers with volumes."""


class ClickHouseMonitors(AlertingMonitors):
    keepers: bool = False
    """Also the Keepers. Changing it later restarts them all together, which must be allowed."""


class ClickHouseBackup(BackupSpec):
    full_every: Annotated[int, Field(ge=1, le=1000)] = 7
    """One in so many backups is full. The others hold what differs from the last full one."""
    allow_decrypted: bool = False
    """Consents to backing up encrypted disks, whose data reaches the bucket in clear."""


class ClickHouseSpec(PlacedSpec):
    """A ClickHouse server or cluster, run by the Altinity operator."""

    cluster_name: DnsLabel | None = None
    """Names the installation object, its pods and its volumes. Defaults to metadata.name."""
    version: ImageTag = DEFAULT_VERSION
    """The tag of the servers' image."""
    image_repository: ImageRepository = SERVER_IMAGE
    """The servers' image, without a tag."""
    container: Container = all_defaults()
    """Each server's resources and volume."""
    cluster: Cluster = all_defaults()
    """Shards and replicas."""
    coordination: Coordination | None = None
    """Where a cluster keeps its replication state. Defaults to a managed Keeper."""
    zookeeper: Zookeeper | None = None
    """Deprecated: use coordination, which wins over it."""
    ingress: Ingress = all_defaults()
    """Access from outside the Kubernetes cluster."""
    logging: Logging = all_defaults()
    """What the servers log."""
    password: SecretValue | None = None
    """The password of the user `default`. Generated once if left out."""
    default_user: Login = all_defaults()
    """The rest of the user `default`."""
    users: Annotated[list[User], unique()] = []
    """Further users."""
    allow_no_password: bool = False
    """Consents to users that `files` or `patches` define without a password."""
    profiles: dict[Identifier, Settings] = {}
    """Query settings by profile name. The profile `default` applies to everyone."""
    quotas: dict[Identifier, Settings] = {}
    """Limits by quota name, such as interval/duration: 3600 with interval/queries: 1000."""
    settings: Settings = {}
    """Server settings, such as merge_tree/parts_to_delay_insert. Most changes restart servers."""
    secret_settings: dict[SettingPath, SecretValue] = {}
    """Server settings whose values are secrets, such as an S3 disk's key."""
    files: dict[FileName, XmlText] = {}
    """Configuration files, under config.d/ or users.d/. Most changes restart servers."""
    secret_variables: dict[VariableName, SecretValue] = {}
    """Variables of the servers, which a file reads as in `<password from_env="NAME"/>`."""
    storage: Storage = all_defaults()
    """S3 disks, and tiers of disks."""
    backup: ClickHouseBackup | None = None
    """Scheduled backups to a bucket, and drills. Adding it restarts the servers."""
    tls: Tls | None = None
    """Encrypts what clients and servers send to the servers."""
    monitors: ClickHouseMonitors = all_defaults()
    """Has the servers publish their metrics, and makes a PodMonitor."""
    network_policy: NetworkPolicy | None = None
    """Who may connect. By default the clients' ports are open, and the servers' own are closed."""
    spread: Spread = all_defaults()
    """How a shard's replicas, and the Keepers, are kept apart."""

    inherited_help = {
        "pods": "What the pods of the servers and Keepers get.",
        "placement": "Which nodes the servers and Keepers run on.",
    }
