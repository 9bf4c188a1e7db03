"""The model of KubernetesAltinityOperator."""

from __future__ import annotations

from typing import Annotated

from moorage.components.shared.specs import ChartSpec, PlacedSpec
from moorage.components.shared.version_line import Series, VersionLine
from moorage.manifest.fields import (
    ChartVersion,
    DnsLabel,
    Monitors,
    Resources,
    matches,
)
from moorage.manifest.model import Model, all_defaults, also_called

VERSIONS = VersionLine((Series("0.25.6"),))
CHART_VERSIONS = VERSIONS.tested
Username = Annotated[str, matches(r"[A-Za-z_][-\w.]*", "a user name such as clickhouse_operator")]


class Container(Model):
    resources: Resources = all_defaults()
    """Defaults: requests 100m and 256Mi, limits 1 and 1Gi."""


class AltinityOperatorSpec(PlacedSpec, ChartSpec):
    """The Altinity operator, which runs ClickHouse servers and Keepers."""

    helm_chart_version: ChartVersion = also_called("helmChartVersion", "version", CHART_VERSIONS[0])
    """The version of the chart and of the operator."""
    container: Container = all_defaults()
    """The operator's container."""
    watch_namespaces: list[DnsLabel] = []
    """The only namespaces whose installations it runs. All of them if left out."""
    username: Username = "clickhouse_operator"
    """The user as which it logs in to the servers. The password is generated."""
    monitors: Monitors = all_defaults()
    """A ServiceMonitor for the operator and for the ClickHouse servers that it runs."""

    inherited_help = {
        "placement": "Which nodes the operator runs on.",
        "pods": "For the operator's pod. Its account is made unless `serviceAccount` names one of "
        "yours.",
        "imageRegistry": "A mirror that holds altinity/clickhouse-operator and "
        "altinity/metrics-exporter.",
    }
