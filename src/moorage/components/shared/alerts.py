"""Alert rules and dashboards, for a Prometheus operator and a Grafana that already run."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from moorage.base.notices import Notice
from moorage.base.objects import Json, sha256
from moorage.blueprint import Crd, KubeObject
from moorage.components.shared import common
from moorage.manifest.fields import Monitors

PROMETHEUS_RULE = Crd(
    "monitoring.coreos.com",
    "v1",
    "PrometheusRule",
    "prometheusrules",
    advice=common.POD_MONITOR.advice,
)
# The label by which the sidecar of Grafana's chart finds a dashboard.
_DASHBOARD_LABEL = {"grafana_dashboard": "1"}
_CHOSEN_SOURCE = {"type": "prometheus", "uid": "${source}"}


class AlertingMonitors(Monitors):
    alerts: bool = False
    """Also make a PrometheusRule. The manual says what to do about each alert."""
    dashboards: bool | None = None
    """Also make a ConfigMap with a dashboard, for Grafana's sidecar. Defaults to `alerts`."""


@dataclass(frozen=True)
class Alert:
    name: str
    severity: Literal["critical", "warning"]
    lasting: str
    """How long the expression must hold, such as `5m`."""
    summary: str
    """A Prometheus template, which may name `$labels`."""
    expression: str


@dataclass(frozen=True)
class Panel:
    query: str
    legend: str
    """The label that tells its lines apart."""
    unit: str


def rule_group(manifest: common.AnyManifest, alerts: Sequence[Alert]) -> Json:
    """The labels say whose an alert is, since a sum drops those that the metrics had."""
    whose = {"namespace": manifest.namespace, "installation": manifest.name}
    rules = [
        {
            "alert": alert.name,
            "expr": alert.expression,
            "for": alert.lasting,
            "labels": {"severity": alert.severity, **whose},
            "annotations": {"summary": alert.summary},
        }
        for alert in alerts
    ]
    return {"name": f"{manifest.kind}/{manifest.name}", "rules": rules}


def dashboard(uid: str, title: str, panels: Mapping[str, Panel], source: Json | None = None) -> str:
    """Without a data source, the dashboard lets its reader choose one."""
    drawn = [
        {
            "id": index + 1,
            "type": "timeseries",
            "title": name,
            "datasource": source or _CHOSEN_SOURCE,
            "gridPos": {"x": index % 3 * 8, "y": index // 3 * 8, "w": 8, "h": 8},
            "fieldConfig": {"defaults": {"unit": panel.unit, "min": 0}, "overrides": []},
            "targets": [
                {"refId": "A", "expr": panel.query, "legendFormat": f"{{{{{panel.legend}}}}}"}
            ],
        }
        for index, (name, panel) in enumerate(panels.items())
    ]
    board: Json = {"uid": uid, "title": title, "schemaVersion": 39, "refresh": "30s"}
    board |= {"time": {"from": "now-1h", "to": "now"}, "panels": drawn}
    if source is None:
        choice = {"name": "source", "type": "datasource", "query": "prometheus"}
        board["templating"] = {"list": [choice]}
    return json.dumps(board, indent=1)


def objects(
    manifest: common.AnyManifest,
    monitors: AlertingMonitors,
    system: str,
    alerts: Sequence[Alert],
    panels: Mapping[str, Panel],
) -> Iterator[KubeObject]:
    """`system` is its name in a title, such as Temporal."""
    name = f"{manifest.name}-{system.lower().replace(' ', '-')}"
    if monitors.enabled and monitors.alerts:
        meta = common.metadata(manifest, f"{name}-alerts", extra_labels=monitors.labels)
        spec = {"groups": [rule_group(manifest, alerts)]}
        yield common.kube_object(PROMETHEUS_RULE.api_version, PROMETHEUS_RULE.kind, meta, spec=spec)
    if monitors.enabled and (
        monitors.alerts if monitors.dashboards is None else monitors.dashboards
    ):
        # Grafana keeps the dashboards of all namespaces in one folder, and takes a short uid.
        whose = f"{manifest.namespace}/{manifest.name}"
        board = dashboard(sha256(f"{system} {whose}")[:20], f"{system} {whose}", panels)
        meta = common.metadata(manifest, f"{name}-dashboard", extra_labels=_DASHBOARD_LABEL)
        data = {f"{manifest.namespace}.{name}.json": board}
        yield common.kube_object("v1", "ConfigMap", meta, data=data)


def needs(monitors: AlertingMonitors) -> list[Crd]:
    return [PROMETHEUS_RULE] if monitors.enabled and monitors.alerts else []


def check(manifest: common.AnyManifest, monitors: AlertingMonitors) -> Iterator[Notice]:
    yield from common.check_monitors(manifest, "spec.monitors", monitors)
    if not monitors.enabled:
        paths = ("spec.monitors.alerts", "spec.monitors.dashboards")
        yield from common.unused(manifest, "while spec.monitors.enabled is false", *paths)
