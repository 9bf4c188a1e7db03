"""The model of KubernetesAltinityOperator."""

from __future__ import annotations

from typing import Annotated

from moorage.components.shared.patches import Patch
from moorage.components.shared.pods import Pods
from moorage.components.shared.version_line import Series, VersionLine
from moorage.manifest.fields import (
    ChartRepository,
    ChartVersion,
    DnsLabel,
    HelmValues,
    ImageRegistry,
    KubernetesSpec,
    Monitors,
    ObjectName,
    Placement,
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


class AltinityOperatorSpec(KubernetesSpec):
    """The Altinity operator, which runs ClickHouse servers and Keepers."""

    helm_chart_version: ChartVersion = also_called("helmChartVersion", "version", CHART_VERSIONS[0])
    """The version of the chart and of the operator."""
    container: Container = all_defaults()
    """The operator's container."""
    watch_namespaces: list[DnsLabel] = []
    """The only namespaces whose installations it runs. All of them if left out."""
    placement: Placement = all_defaults()
    """Which nodes the operator runs on."""
    pods: Pods = all_defaults()
    """For the operator's pod. Its account is made unless `serviceAccount` names one of yours."""
    username: Username = "clickhouse_operator"
    """The user as which it logs in to the servers. The password is generated."""
    image_registry: ImageRegistry | None = None
    """A mirror that holds altinity/clickhouse-operator and altinity/metrics-exporter."""
    image_pull_secrets: list[ObjectName] = []
    """Secrets in the namespace that open the registry."""
    monitors: Monitors = all_defaults()
    """A ServiceMonitor for the operator and for the ClickHouse servers that it runs."""
    helm_values: HelmValues = {}
    """Chart values, merged last. Helm stores them readably, so put no secret here."""
    chart_repository: ChartRepository | None = None
    """A mirror that holds the charts under their usual names. For OCI, Helm's logins are used."""
    patches: list[Patch] = []
    """Changes to anything that moorage makes, for what no field says. They come last."""
