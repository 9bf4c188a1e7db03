"""What follows from a manifest: names, counts and where coordination lives.

Volume names derive from these names, so changing a rule here orphans users' data.
"""

from __future__ import annotations

from dataclasses import dataclass

from moorage.base.objects import dig, sha256
from moorage.components.clickhouse.server.settings.files import as_read
from moorage.components.clickhouse.server.spec import ClickHouseSpec, KeeperConfig
from moorage.components.clickhouse.server.spec.values import ZOOKEEPER_PORT, split_node
from moorage.components.shared import common
from moorage.manifest.envelope import Manifest

ClickHouse = Manifest[ClickHouseSpec]

CLUSTER_NAME_LIMIT = 15  # set by the CRD
NAMES_LIMIT = 41  # installation plus cluster name, or a volume name passes 63 characters


@dataclass(frozen=True)
class Layout:
    installation: str
    cluster: str
    shards: int
    replicas: int
    keeper: str
    keepers: int
    """Zero unless we run the Keeper."""
    keeper_config: KeeperConfig
    nodes: tuple[tuple[str, int], ...]
    root: str | None = None
    """The path in an external Keeper. None for its top."""
    is_root_default: bool = False

    @property
    def service(self) -> str:
        return f"clickhouse-{self.installation}"


def cluster_name(installation: str) -> str:
    """The name itself where it fits. Else a short one that leaves room for two more digits."""
    if len(installation) <= CLUSTER_NAME_LIMIT:
        return installation
    length = max(6, min(CLUSTER_NAME_LIMIT, NAMES_LIMIT - 2 - len(installation)))
    suffix = sha256(installation)[:4]
    return f"{installation[: length - 5].rstrip('-')}-{suffix}"


def external_nodes(spec: ClickHouseSpec) -> list[str]:
    """By priority: `coordination`, then `zookeeper`. Empty unless the Keeper is external."""
    if coordination := spec.coordination:
        external = coordination.external_config if "external" in coordination.type else None
        return external.nodes if external else []
    return spec.zookeeper.nodes if spec.zookeeper and spec.zookeeper.use_external else []


def _has_root_elsewhere(spec: ClickHouseSpec) -> bool:
    """Whether a setting, a file or a patch decides it."""
    key, unset = "zookeeper/root", object()
    settings = spec.settings | dict.fromkeys(spec.secret_settings)
    patches = [dig(patch.merge, "spec", "configuration") for patch in spec.patches]
    return as_read({key: unset}, settings, spec.files).get(key) is not unset or any(
        dig(patch, "zookeeper", "root") or dig(patch, "settings", key) for patch in patches
    )


def layout_of(manifest: ClickHouse) -> Layout:
    spec = manifest.spec
    installation = spec.cluster_name or manifest.name
    clustered = spec.cluster.is_enabled
    replicas = spec.cluster.replica_count if clustered else 1
    config = spec.coordination.keeper_config if spec.coordination else KeeperConfig()
    keeper = config.name or f"{manifest.name}-keeper"
    is_uncoordinated = spec.coordination and spec.coordination.type == "none"
    nodes = [split_node(node) for node in external_nodes(spec)] if clustered else []
    external = spec.coordination.external_config if spec.coordination else None
    keepers = 0
    if clustered and not nodes and not is_uncoordinated:
        keepers = config.replicas or (3 if replicas > 1 else 1)
        service = common.service_host(manifest, f"keeper-{keeper}")
        nodes = list(map(split_node, config.nodes)) or [(service, ZOOKEEPER_PORT)]
    root, is_default = None, False
    if external and nodes and not keepers:
        is_default = external.root is None and not _has_root_elsewhere(spec)
        root = f"/{manifest.namespace}/{installation}" if is_default else external.root
    return Layout(
        installation=installation,
        cluster=spec.cluster.name or cluster_name(installation),
        shards=spec.cluster.shard_count if clustered else 1,
        replicas=replicas,
        keeper=keeper,
        keepers=keepers,
        keeper_config=config,
        nodes=tuple(nodes),
        root=None if root == "/" else root,
        is_root_default=is_default,
    )
