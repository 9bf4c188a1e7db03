"""The model of KubernetesGhaRunnerScaleSetController."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from moorage.components.github_runners.arc import CHART_VERSIONS
from moorage.components.shared.alerts import AlertingMonitors
from moorage.components.shared.specs import ChartSpec, PlacedSpec
from moorage.manifest.envelope import Manifest
from moorage.manifest.fields import (
    ChartVersion,
    DnsLabel,
    ImageRepository,
    ImageTag,
    Labels,
    ObjectName,
    PullPolicy,
    Resources,
    matches,
    numbered,
)
from moorage.manifest.model import Model, all_defaults, also_called


def _address(text: str) -> str:
    # Chart 0.13 makes a broken port of anything but `:PORT`.
    host, _, port = text.rpartition(":")
    if host not in ("", "0.0.0.0") or not port.isdecimal() or not 0 < int(port[:6]) < 65536:
        raise ValueError(f"{text!r} is not an address such as ':8080'")
    return f":{int(port)}"


Address = Annotated[str, AfterValidator(_address)]
# Helm prints a million and more in exponent form, which the controller cannot parse.
Positive = Annotated[int, Field(ge=1, le=999_999)]
LabelPrefix = Annotated[str, matches(r"[-\w./]+", "the start of a label key")]


class Image(Model):
    repository: ImageRepository | None = None
    """Also the listeners' image. Defaults to ghcr.io/actions/gha-runner-scale-set-controller."""
    tag: ImageTag | None = None
    """Defaults to the chart's version. Its minor version must be that of the scale sets."""
    pull_policy: PullPolicy | None = None
    """Defaults to IfNotPresent."""


class Container(Model):
    resources: Resources = all_defaults()
    """Defaults: requests 100m and 128Mi, limits 500m and 512Mi."""
    image: Image = all_defaults()
    """The controller's image."""


class Flags(Model):
    log_level: Annotated[
        Literal["debug", "info", "warn", "error"],
        numbered("debug", "debug", "info", "warn", "error", unspecified="log_level_unspecified"),
    ] = "info"
    """For the controller and its listeners."""
    log_format: Annotated[
        Literal["text", "json"],
        numbered("text", "text", "json", unspecified="log_format_unspecified"),
    ] = "text"
    """For the controller and its listeners."""
    watch_single_namespace: DnsLabel | None = None
    """Serve only the scale sets of this namespace. createNamespace creates it too."""
    runner_max_concurrent_reconciles: Positive = 2
    """How many runners the controller works on at once."""
    update_strategy: Annotated[
        Literal["immediate", "eventual"],
        numbered("immediate", "immediate", "eventual", unspecified="update_strategy_unspecified"),
    ] = "immediate"
    """`eventual` lets running jobs finish before a changed set starts new runners. A set with
    `minRunners` then needs an `apply` that waits, to remove its idle runners."""
    exclude_label_propagation_prefixes: list[LabelPrefix] = []
    """Labels of a scale set that are not copied to its pods."""
    k8s_client_rate_limiter_qps: Positive | None = None
    """Requests a second to the API server. The controller's default is 20."""
    k8s_client_rate_limiter_burst: Positive | None = None
    """The burst allowed above that rate. The controller's default is 30."""
    health_probe_bind_address: Address | None = None
    """Turns on liveness and readiness probes at this address. Needs chart 0.14."""


class Metrics(Model):
    controller_manager_addr: Address = ":8080"
    """Where the controller serves metrics."""
    listener_addr: Address = ":8080"
    """Where each listener serves metrics."""
    listener_endpoint: Annotated[str, matches(r"/[-\w./]*", "a path such as /metrics")] = "/metrics"
    """The path of the listeners' metrics."""


class RunnerControllerSpec(PlacedSpec, ChartSpec):
    """GitHub's Actions Runner Controller, which runs the scale sets."""

    helm_chart_version: ChartVersion = also_called("helmChartVersion", "version", CHART_VERSIONS[0])
    """The version of the chart and of the controller."""
    replica_count: Positive = 1
    """With more than one, a leader is elected and the others stand by."""
    container: Container = all_defaults()
    """The controller's container."""
    flags: Flags = all_defaults()
    """The controller's command-line flags."""
    metrics: Metrics | None = None
    """Serve Prometheus metrics. `{}` turns them on with the defaults."""
    monitors: AlertingMonitors = all_defaults()
    """PodMonitors for the controller and the listeners, and alerts. They turn metrics on."""
    priority_class_name: ObjectName | None = None
    """The same as pods.priorityClassName."""
    pod_labels: Labels = {}
    """The same as pods.labels."""

    inherited_help = {
        "pods": "For the controller's pods. `security` also holds for the listeners of its scale "
        "sets. The account keeps the chart's name, unless it is given one.",
        "imageRegistry": "A mirror that holds actions/gha-runner-scale-set-controller, which "
        "listeners run too.",
        "placement": "Which nodes the controller runs on.",
    }

    @property
    def served_metrics(self) -> Metrics | None:
        return self.metrics or (Metrics() if self.monitors.enabled else None)


ControllerManifest = Manifest[RunnerControllerSpec]
