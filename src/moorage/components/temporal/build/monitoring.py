"""Prometheus and Grafana, as releases that watch this Temporal alone, or the user's own."""

from __future__ import annotations

from moorage.base.objects import Json, compact
from moorage.blueprint import (
    Generated,
    HelmRelease,
    KubeObject,
    ManagedSecret,
    Output,
    Resource,
)
from moorage.components.shared import alerts, common, pods
from moorage.components.shared.backups import checks as backup_checks
from moorage.components.shared.secret_fields import BoundSecret, revision_annotation
from moorage.components.temporal import alerts as metrics
from moorage.components.temporal import layout
from moorage.components.temporal.backups.jobs import jobs_of
from moorage.components.temporal.build import pod_values
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.versions import GRAFANA, PROMETHEUS

_PROMETHEUS_PORT = 9090
_GRAFANA_PORT = 3000
PORTS = (_PROMETHEUS_PORT, _GRAFANA_PORT)
_PROMETHEUS_USER, _GRAFANA_USER = 65534, 472
_DATA_SOURCE = {"type": "prometheus", "uid": "temporal-prometheus"}
_SCRAPE_INTERVAL = "30s"
# The chart's own jobs, which watch the whole cluster and need rights to all of it.
_CLUSTER_JOBS = (
    "prometheus",
    "prometheus-pushgateway",
    "kubernetes-api-servers",
    "kubernetes-nodes",
    "kubernetes-nodes-cadvisor",
    "kubernetes-pods",
    "kubernetes-pods-slow",
    "kubernetes-services",
    "kubernetes-service-endpoints",
    "kubernetes-service-endpoints-slow",
)
_SUBCHARTS = (
    "alertmanager",
    "kube-state-metrics",
    "prometheus-node-exporter",
    "prometheus-pushgateway",
)


def prometheus_name(manifest: Temporal) -> str:
    return f"{manifest.name}-prometheus"


def _grafana_name(manifest: Temporal) -> str:
    return f"{manifest.name}-grafana"


def releases(manifest: Temporal) -> list[str]:
    return [prometheus_name(manifest), _grafana_name(manifest)]


def _pod_values(manifest: Temporal, user: int, annotations: Json | None = None) -> Json:
    """Both charts spell these as the temporal chart does."""
    spec = manifest.spec
    own = pod_values.for_pods(manifest, user, annotations) | pod_values.for_containers(manifest)
    priority = compact({"priorityClassName": spec.pods.priority_class_name})
    return own | priority | spec.placement.pod_fields()


def _account(manifest: Temporal) -> Json:
    name = pods.account_name(manifest, manifest.spec.pods)
    return {"create": False, "name": name} if name else {}


def _prometheus_address(manifest: Temporal) -> str:
    return f"{common.service_host(manifest, prometheus_name(manifest))}:{_PROMETHEUS_PORT}"


def grafana_password(manifest: Temporal) -> BoundSecret:
    """Grafana has no volume and reads this at each start, so it can be rotated."""
    name = f"{_grafana_name(manifest)}-admin"
    secret = ManagedSecret(
        common.metadata(manifest, name), {"user": "admin", "password": Generated()}
    )
    return BoundSecret(name, "password", secret)


def resources(manifest: Temporal) -> list[Resource]:
    settings, namespace = manifest.spec.monitoring_stack, manifest.namespace
    claim = common.kube_object(
        "v1",
        "PersistentVolumeClaim",
        common.metadata(manifest, prometheus_name(manifest)),
        spec=common.claim_spec(settings.disk_size, settings.storage_class),
    )
    panels = metrics.panels(metrics.in_own_stack(manifest))
    board = common.kube_object(
        "v1",
        "ConfigMap",
        common.metadata(manifest, f"{manifest.name}-dashboards"),
        data={"temporal.json": alerts.dashboard("temporal", "Temporal", panels, _DATA_SOURCE)},
    )
    return [
        KubeObject(claim.body, keep=True),
        board,
        HelmRelease(
            prometheus_name(manifest),
            namespace,
            PROMETHEUS,
            _prometheus_values(manifest),
            settings.prometheus_helm_values,
            "spec.monitoringStack.prometheusHelmValues",
        ),
        HelmRelease(
            _grafana_name(manifest),
            namespace,
            GRAFANA,
            _grafana_values(manifest, board.ref.name),
            settings.grafana_helm_values,
            "spec.monitoringStack.grafanaHelmValues",
        ),
    ]


def for_operator(manifest: Temporal) -> list[KubeObject]:
    """The alerts and the dashboard for a Prometheus and a Grafana of the user's own."""
    if not manifest.spec.monitors.enabled:
        return []
    scope, monitors = metrics.in_operator(manifest), manifest.spec.monitors
    jobs = jobs_of(manifest)
    rules = metrics.alerts(scope) + (backup_checks.alerts(jobs, "Temporal") if jobs else [])
    return list(alerts.objects(manifest, monitors, "Temporal", rules, metrics.panels(scope)))


def _scrape_job(manifest: Temporal, server: str) -> Json:
    """A headless Service resolves to each of its pods, so finding them needs no API rights."""
    host = common.service_host(manifest, layout.chart_object(manifest, f"{server}-headless"))
    return {"dns_sd_configs": [{"names": [host], "type": "A", "port": layout.METRICS_PORT}]}


def _prometheus_values(manifest: Temporal) -> Json:
    spec, name = manifest.spec, prometheus_name(manifest)
    reloader = layout.image(manifest, "prometheus-operator/prometheus-config-reloader", "quay.io")
    rules = alerts.rule_group(manifest, metrics.alerts(metrics.in_own_stack(manifest)))
    jobs = {server: _scrape_job(manifest, server) for server in layout.servers(spec)}
    values = {
        **{subchart: {"enabled": False} for subchart in _SUBCHARTS},
        "rbac": {"create": False},
        "commonMetaLabels": common.chart_labels(manifest),
        "imagePullSecrets": common.name_list(spec.image_pull_secrets),
        "serviceAccounts": compact({"server": _account(manifest)}),
        "configmapReload": {
            "prometheus": {"image": {"repository": reloader}, **pod_values.for_containers(manifest)}
        },
        "scrapeConfigs": {job: {"enabled": False} for job in _CLUSTER_JOBS} | jobs,
        "serverFiles": {"alerting_rules.yml": {"groups": [rules]}},
        "server": {
            "fullnameOverride": name,
            "image": {"repository": layout.image(manifest, "prometheus/prometheus", "quay.io")},
            "global": {"scrape_interval": _SCRAPE_INTERVAL},
            "retention": spec.monitoring_stack.retention,
            "persistentVolume": {"existingClaim": name},
            "service": {"servicePort": _PROMETHEUS_PORT},
            **_pod_values(manifest, _PROMETHEUS_USER),
        },
    }
    return compact(values)


def _grafana_values(manifest: Temporal, dashboards: str) -> Json:
    spec, password = manifest.spec, grafana_password(manifest)
    source = _DATA_SOURCE | {
        "name": "Prometheus",
        "access": "proxy",
        "url": f"http://{_prometheus_address(manifest)}",
        "isDefault": True,
        "jsonData": {"timeInterval": _SCRAPE_INTERVAL},
    }
    folder = {"path": "/var/lib/grafana/dashboards/temporal"}
    provider = {"name": "temporal", "type": "file", "options": folder}
    values = {
        "fullnameOverride": _grafana_name(manifest),
        "rbac": {"create": False},
        "testFramework": {"enabled": False},
        "extraLabels": common.chart_labels(manifest),
        "image": compact({"registry": spec.image_registry, "pullSecrets": spec.image_pull_secrets}),
        "admin": {"existingSecret": password.name, "userKey": "user", "passwordKey": password.key},
        "serviceAccount": _account(manifest),
        "service": {"port": _GRAFANA_PORT},
        "datasources": {"datasources.yaml": {"apiVersion": 1, "datasources": [source]}},
        "dashboardProviders": {
            "dashboardproviders.yaml": {"apiVersion": 1, "providers": [provider]}
        },
        "dashboardsConfigMaps": {"temporal": dashboards},
        **_pod_values(manifest, _GRAFANA_USER, revision_annotation(password)),
    }
    return compact(values)


def outputs(manifest: Temporal) -> dict[str, Output]:
    grafana, password = _grafana_name(manifest), grafana_password(manifest)
    return {
        "prometheus_endpoint": _prometheus_address(manifest),
        "grafana_endpoint": f"{common.service_host(manifest, grafana)}:{_GRAFANA_PORT}",
        "grafana_username": "admin",
        "grafana_password_command": common.read_secret_command(
            manifest, password.name, password.key
        ),
        "port_forward_grafana_command": common.port_forward_command(
            manifest, grafana, _GRAFANA_PORT
        ),
    }
