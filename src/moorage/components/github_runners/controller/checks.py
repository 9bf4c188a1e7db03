"""Rules that span several fields."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, no_effect, warning
from moorage.components.github_runners import arc
from moorage.components.github_runners.controller.spec import ControllerManifest
from moorage.components.shared import alerts, common, exposure, pods
from moorage.components.shared.version_line import minor

# The controller finds its listeners and runners by these, and our PodMonitor finds listeners.
_SELECTED_BY = (
    "app.kubernetes.io/component",
    "app.kubernetes.io/part-of",
    "actions.github.com/scale-set-name",
)


def check(manifest: ControllerManifest) -> Iterator[Notice]:
    spec = manifest.spec
    version, flags, metrics = spec.helm_chart_version, spec.flags, spec.served_metrics
    yield from arc.VERSIONS.check("spec.helmChartVersion", version)
    yield from common.check_chart_overrides(manifest, spec.helm_values)
    yield from alerts.check(manifest, spec.monitors)
    if metrics:
        yield from exposure.check_service_name(manifest.name)
    tag = spec.container.image.tag
    if minor(arc.build_version(tag, version)) != minor(version):
        yield warning(
            "spec.container.image.tag",
            f"is of another minor version than chart {version}. The controller deletes every scale "
            f"set that is not of the image's minor version",
        )
    if flags.health_probe_bind_address:
        path = "spec.flags.healthProbeBindAddress"
        if minor(version) < (0, 14):
            yield no_effect(path, f"on chart {version}: it needs 0.14")
        elif metrics and flags.health_probe_bind_address == metrics.controller_manager_addr:
            yield error(path, "is the port that the controller serves metrics on")
    for index, prefix in enumerate(flags.exclude_label_propagation_prefixes):
        if stripped := [label for label in _SELECTED_BY if label.startswith(prefix)]:
            yield warning(
                f"spec.flags.excludeLabelPropagationPrefixes[{index}]",
                f"also strips {stripped[0]} from listener and runner pods, which breaks selectors",
            )
    for key in spec.pod_labels.keys() & common.CHART_LABELS:
        yield error(f'spec.podLabels["{key}"]', "is set by the chart, which selects pods by it")
    yield from _pods(manifest)


def _pods(manifest: ControllerManifest) -> Iterator[Notice]:
    spec, wanted = manifest.spec, manifest.spec.pods
    yield from pods.check(wanted)
    yield from arc.disagreement("podLabels", spec.pod_labels, "labels", wanted.labels)
    yield from arc.disagreement(
        "priorityClassName",
        spec.priority_class_name,
        "priorityClassName",
        wanted.priority_class_name,
    )
    account = wanted.service_account
    if account.name == "default" or (account.create is False and not account.name):
        cause = "must name an account for the controller alone, since it gets wide rights"
        yield error("spec.pods.serviceAccount.name", cause)
