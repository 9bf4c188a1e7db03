"""Rules that span several fields."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, note, warning
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.build import (
    interserver,
    logins,
    monitors,
    secrets,
    storage,
    tls,
)
from moorage.components.clickhouse.server.build.installation import typed_settings
from moorage.components.clickhouse.server.checks import backups as backup_checks
from moorage.components.clickhouse.server.checks.settings import check_settings
from moorage.components.clickhouse.server.layout import (
    NAMES_LIMIT,
    ClickHouse,
    Layout,
    layout_of,
)
from moorage.components.clickhouse.server.settings.floors import check_floors
from moorage.components.shared import exposure, pods
from moorage.components.shared.common import unused
from moorage.components.shared.version_line import KnownFault, known_faults
from moorage.manifest.tree import format_path

_DDL_HANGS = "ON CLUSTER statements hang on new pods"

# For clusters. See https://github.com/ClickHouse/ClickHouse/pull/92339 and its backports.
CLUSTER_FAULTS = (
    KnownFault(first=(25, 8, 10), fixed=(25, 8, 17), effect=_DDL_HANGS),
    KnownFault(first=(25, 10), fixed=(25, 11, 10), effect=_DDL_HANGS),
    KnownFault(first=(25, 12), fixed=(25, 12, 4), effect=_DDL_HANGS),
)


def check(manifest: ClickHouse) -> Iterator[Notice]:
    layout = layout_of(manifest)
    yield from _names(manifest, layout)
    yield from _servers(manifest, layout)
    yield from _coordination(manifest, layout)
    yield from _ingress(manifest)
    yield from logins.check(manifest)
    yield from interserver.check(manifest.spec)
    yield from storage.check(manifest.spec)
    yield from _own_settings(manifest)
    yield from _pods(manifest)
    yield from monitors.check(manifest)
    yield from backup_checks.check(manifest, layout)
    yield from check_settings(manifest.spec)
    yield from check_floors(manifest.spec)
    yield from secrets.check_literals(manifest.spec)
    if manifest.spec.cluster.is_enabled:
        yield from known_faults(CLUSTER_FAULTS, "spec.version", manifest.spec.version)


def _names(manifest: ClickHouse, layout: Layout) -> Iterator[Notice]:
    field = "spec.clusterName" if manifest.spec.cluster_name else "metadata.name"
    digits = len(str(layout.shards - 1)) + len(str(layout.replicas - 1)) - 2
    if (excess := len(layout.installation) + len(layout.cluster) + digits - NAMES_LIMIT) > 0:
        yield error(
            field,
            "is too long for the operator's volume names, so no pod would ever start",
            f"Set spec.clusterName to a name of at most {len(layout.installation) - excess} "
            "characters",
        )
    elif layout.cluster not in (layout.installation, manifest.spec.cluster.name):
        yield note(
            field,
            f"is too long for a ClickHouse cluster name, so the cluster is {layout.cluster}",
            "Write ON CLUSTER '{cluster}' in queries",
        )
    config = layout.keeper_config
    if layout.keepers and (excess := len(layout.keeper + config.cluster_name) - NAMES_LIMIT) > 0:
        yield error(
            "spec.coordination.keeperConfig.name" if config.name else "metadata.name",
            "is too long for the Keeper's volume names, so no Keeper would ever start",
            f"Use at most {len(config.name or manifest.name) - excess} characters",
        )


def _servers(manifest: ClickHouse, layout: Layout) -> Iterator[Notice]:
    spec = manifest.spec
    servers = layout.shards * layout.replicas
    if spec.container.replicas not in (None, 1, layout.replicas, servers):
        if spec.cluster.is_enabled:
            cause, fix = f"contradicts spec.cluster, which gives {servers} servers", "Remove it"
        else:
            cause = "would put servers that each hold different data behind one Service"
            fix = "Use spec.cluster with isEnabled: true and replicaCount"
        yield error("spec.container.replicas", cause, fix)
    if not spec.container.persistence_enabled:
        yield warning(
            "spec.container.persistenceEnabled", "is false, so any restart erases the data"
        )
        yield from unused(
            manifest,
            "without persistence",
            "spec.container.diskSize",
            "spec.container.claimTemplate",
        )
        if not layout.keepers and not spec.container.log_volume:
            yield from unused(manifest, "without persistence", "spec.container.storageClass")
    if spec.container.log_volume and spec.container.claim_template == storage.LOG_CLAIM:
        yield error("spec.container.claimTemplate", "is the name of the log volume's template")
    if layout.replicas == 1 and layout.keepers <= 1 and spec.spread.mode != "none":
        yield from unused(manifest, "without replicas to keep apart", "spec.spread")
    elif spec.spread.mode == "none":
        yield from unused(manifest, "with mode none", "spec.spread.topologyKey")


def _coordination(manifest: ClickHouse, layout: Layout) -> Iterator[Notice]:
    spec = manifest.spec
    coordination, zookeeper = spec.coordination, spec.zookeeper
    if zookeeper:
        yield warning("spec.zookeeper", "is deprecated", "Use spec.coordination")
    if not spec.cluster.is_enabled:
        fields: tuple[str, ...] = (
            "cluster.shardCount",
            "cluster.replicaCount",
            "cluster.interserverCredentials",
            "coordination",
            "zookeeper",
        )
        yield from unused(
            manifest, "while spec.cluster.isEnabled is false", *(f"spec.{name}" for name in fields)
        )
    elif coordination and coordination.type == "none":
        fields = ("coordination.keeperConfig", "coordination.externalConfig", "zookeeper")
        yield from unused(manifest, "with type none", *(f"spec.{name}" for name in fields))
        if layout.replicas > 1:
            yield warning("spec.coordination.type", "is none, so no table can be replicated")
    elif coordination:
        yield from unused(manifest, "beside spec.coordination", "spec.zookeeper")
        other = "externalConfig" if coordination.type == "keeper" else "keeperConfig"
        yield from unused(manifest, f"with type {coordination.type}", f"spec.coordination.{other}")
        if coordination.type != "keeper" and not coordination.external_config:
            fix = "List its servers under externalConfig.nodes"
            yield error(
                "spec.coordination.externalConfig",
                f"is required with type {coordination.type}",
                fix,
            )
    elif zookeeper and zookeeper.use_external and not zookeeper.nodes:
        yield error("spec.zookeeper.nodes", "is required with useExternal")
    elif zookeeper and zookeeper.nodes and not zookeeper.use_external:
        fix = "Set useExternal: true to use them, or remove them to get a managed Keeper"
        yield error("spec.zookeeper.nodes", "are listed, but useExternal is false", fix)
    if layout.root and "zookeeper/root" in spec.settings:
        yield error(
            "spec.settings.zookeeper/root", "is set by externalConfig.root too", "Remove it"
        )
    if layout.keepers == 1 and layout.replicas > 1:
        yield warning(
            "spec.coordination.keeperConfig.replicas",
            "with one Keeper, replicated tables are read-only whenever it is down",
            "For production choose 3 at creation",
        )


def _ingress(manifest: ClickHouse) -> Iterator[Notice]:
    ingress = manifest.spec.ingress
    if not ingress.enabled:
        names = ("hostname", "annotations", "sourceRanges", "allowAnonymous", "allowPlainText")
        fields = (f"spec.ingress.{name}" for name in names)
        yield from unused(manifest, "while spec.ingress.enabled is false", *fields)
        return
    if not ingress.hostname:
        yield error("spec.ingress.hostname", "is required when the ingress is enabled")
    yield from exposure.check_service_name(f"{manifest.name}-external-lb")


def _pods(manifest: ClickHouse) -> Iterator[Notice]:
    yield from pods.check(manifest.spec.pods)
    for key in manifest.spec.pods.labels:
        if key.startswith((f"{INSTALLATION.group}/", f"{KEEPER.group}/")):
            cause = "is among the labels by which the operator finds its pods"
            yield error(f'spec.pods.labels["{key}"]', cause, "Choose another")


def _own_settings(manifest: ClickHouse) -> Iterator[Notice]:
    spec = manifest.spec
    for field, made in typed_settings(spec).items():
        for section, given in (
            ("settings", spec.settings),
            ("secretSettings", spec.secret_settings),
        ):
            for key in sorted(made.keys() & given.keys()):
                yield error(
                    format_path(("spec", section, key)), f"is set by {field} too", "Remove it"
                )
    if spec.tls and tls.FILE in spec.files:
        yield error(format_path(("spec", "files", tls.FILE)), "is written by spec.tls", "Rename it")
