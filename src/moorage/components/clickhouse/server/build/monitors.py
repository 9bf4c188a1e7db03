"""`monitors`: the Prometheus endpoints of the servers and the Keepers."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice
from moorage.base.objects import Json
from moorage.blueprint import KubeObject
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER, owner_label
from moorage.components.clickhouse.server.layout import ClickHouse, Layout, layout_of
from moorage.components.clickhouse.server.spec.values import Settings
from moorage.components.shared import alerts, common

NUMBER = 9363
PORT = {"name": "metrics", "containerPort": NUMBER}
SETTINGS: Settings = {
    "prometheus/endpoint": "/metrics",
    "prometheus/port": str(NUMBER),
    "prometheus/metrics": "true",
    "prometheus/events": "true",
    "prometheus/asynchronous_metrics": "true",
}


def name_for(installation: str) -> str:
    return f"clickhouse-{installation}"


def keeper_name_for(keeper: str) -> str:
    return f"keeper-{keeper}"


def covers_keepers(manifest: ClickHouse, layout: Layout) -> bool:
    monitors = manifest.spec.monitors
    return monitors.enabled and monitors.keepers and layout.keepers > 0


def pod_monitors(manifest: ClickHouse, layout: Layout) -> Iterator[KubeObject]:
    if manifest.spec.monitors.enabled:
        servers = {
            "selector": {"matchLabels": owner_label(INSTALLATION, layout.installation)},
            "podTargetLabels": [f"{INSTALLATION.group}/{key}" for key in ("shard", "replica")],
        }
        yield _pod_monitor(manifest, name_for(layout.installation), servers)
    if covers_keepers(manifest, layout):
        keepers = {"selector": {"matchLabels": owner_label(KEEPER, layout.keeper)}}
        yield _pod_monitor(manifest, keeper_name_for(layout.keeper), keepers)


def _pod_monitor(manifest: ClickHouse, name: str, pods: Json) -> KubeObject:
    return common.pod_monitor(manifest, manifest.spec.monitors, name, pods, port=str(PORT["name"]))


def check(manifest: ClickHouse) -> Iterator[Notice]:
    yield from alerts.check(manifest, manifest.spec.monitors)
    if not manifest.spec.monitors.enabled:
        when = "while spec.monitors.enabled is false"
        yield from common.unused(manifest, when, "spec.monitors.keepers")
    elif not layout_of(manifest).keepers:
        yield from common.unused(manifest, "without a managed Keeper", "spec.monitors.keepers")
