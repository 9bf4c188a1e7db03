"""Rules that span several fields."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error
from moorage.base.objects import dig
from moorage.blueprint.secrets import Decoder as Decoder
from moorage.components.shared import alerts, common, exposure
from moorage.components.temporal import layout, versions
from moorage.components.temporal.build import chart_lines, pod_values
from moorage.components.temporal.checks import access as access_checks
from moorage.components.temporal.checks import backups as backup_checks
from moorage.components.temporal.checks import storage as store_checks
from moorage.components.temporal.dynamic import advisories, dynamic_config
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec.text import misread
from moorage.components.temporal.storage import archival, connections
from moorage.components.temporal.storage import logins as logins
from moorage.components.temporal.storage.stores import embedded_kinds
from moorage.manifest.envelope import HELM_NAME_LIMIT
from moorage.manifest.fields import is_misread

_NAME_LIMIT = 45
# Its pods get a label of this name and eleven more characters.
_STATEFUL_SET_NAME_LIMIT = 52
_WIRED_VALUES = (
    "prometheusHelmValues.forceNamespace",
    "prometheusHelmValues.server.fullnameOverride",
    "grafanaHelmValues.namespaceOverride",
    "grafanaHelmValues.fullnameOverride",
)


def check(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    yield from versions.check_version(spec.version)
    yield from chart_lines.check(spec)
    yield from common.check_chart_overrides(manifest, spec.helm_values)
    yield from alerts.check(manifest, spec.monitors)
    yield from _name(manifest)
    yield from store_checks.check(manifest)
    yield from access_checks.check(manifest)
    yield from archival.check(manifest)
    yield from backup_checks.check(manifest)
    yield from pod_values.check(manifest)
    yield from connections.check(spec)
    yield from dynamic_config.check(spec.dynamic_config)
    yield from dynamic_config.check_against_server(manifest)
    yield from advisories.check(manifest)
    yield from _without_effect(manifest)
    yield from _monitoring_overrides(manifest)
    for section in ("labels", "annotations"):
        for key in filter(is_misread, getattr(manifest.metadata, section)):
            yield error(f'metadata.{section}["{key}"]', misread(key), "Choose another key")
    for index, one in enumerate(spec.temporal_namespaces):
        if one.name == "temporal-system":
            yield error(f"spec.temporalNamespaces[{index}].name", "is Temporal's own namespace")


def _name(manifest: Temporal) -> Iterator[Notice]:
    limits = {"the Services": _NAME_LIMIT}
    for kind in embedded_kinds(manifest.spec):
        limits[f"the {kind} pods"] = _STATEFUL_SET_NAME_LIMIT - len(f"-{kind}")
    if layout.has_monitoring_stack(manifest.spec):
        limits["the Prometheus release"] = HELM_NAME_LIMIT - len("-prometheus")
    what, limit = min(limits.items(), key=lambda item: item[1])
    if len(manifest.name) > limit:
        yield error(
            "metadata.name", f"is too long to name {what}", f"Keep it to {limit} characters"
        )
    else:
        yield from exposure.check_service_name(f"{manifest.name}-frontend")


def _monitoring_overrides(manifest: Temporal) -> Iterator[Notice]:
    written = manifest.spec.monitoring_stack.as_written()
    for path in _WIRED_VALUES:
        if dig(written, *path.split(".")):
            cause = "would part Prometheus and Grafana from each other, and from their objects"
            yield error(f"spec.monitoringStack.{path}", cause, "Remove it")


def _without_effect(manifest: Temporal) -> Iterator[Notice]:
    spec = manifest.spec
    if spec.disable_web_ui:
        ui = ("spec.services.webUi", "spec.ingress.webUi", "spec.authorization.uiLogin")
        yield from common.unused(manifest, "while disableWebUi is true", *ui)
    if not layout.has_monitoring_stack(spec):
        yield from common.unused(manifest, "without enableMonitoringStack", "spec.monitoringStack")
    if spec.spread.mode == "none":
        yield from common.unused(manifest, "while spread.mode is none", "spec.spread.topologyKey")
    services = spec.services
    servers = (services.frontend, services.history, services.matching, services.worker)
    budget = "spec.disruptionBudgets.maxUnavailable"
    if not spec.disruption_budgets.enabled:
        yield from common.unused(manifest, "while disruptionBudgets.enabled is false", budget)
    elif all(server.replicas == 1 for server in servers):
        yield from common.unused(manifest, "while every server has one replica", budget)
