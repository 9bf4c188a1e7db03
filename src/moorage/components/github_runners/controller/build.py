"""Puts the blueprint together."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, Ref, compact, dig
from moorage.blueprint import (
    Blueprint,
    Chart,
    Fact,
    Facts,
    HelmRelease,
    KubeObject,
    Need,
    NeededObject,
    Output,
)
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.controller import alerts as queries
from moorage.components.github_runners.controller import hazards
from moorage.components.github_runners.controller.spec import (
    ControllerManifest,
    Metrics,
)
from moorage.components.shared import alerts, common, patches, pods
from moorage.components.shared.version_line import minor


def _chart_name(manifest: ControllerManifest) -> str:
    return str(manifest.spec.helm_values.get("nameOverride") or "gha-rs-controller")


def _release(manifest: ControllerManifest) -> HelmRelease:
    spec = manifest.spec
    chart = Chart("gha-runner-scale-set-controller", spec.helm_chart_version, arc.REPOSITORY)
    values = chart_values(manifest)
    return common.release(manifest, chart, values, spec.helm_values, "spec.helmChartVersion")


def planned_controller(manifest: ControllerManifest) -> arc.Controller:
    """Named as the chart names it, so that outputs stay true under helmValues and patches."""
    values = patches.patched_release(_release(manifest), manifest.spec.patches).merged_values
    base = _chart_name(manifest)
    name = manifest.name if base in manifest.name else f"{manifest.name}-{base}"
    name = str(values.get("fullnameOverride") or name)[:63].removesuffix("-")
    tag = str(dig(values, "image", "tag", default=""))
    repository = dig(values, "image", "repository") or IMAGE
    return arc.Controller(
        namespace=manifest.namespace,
        deployment=name,
        service_account=str(dig(values, "serviceAccount", "name") or name),
        version=arc.build_version(tag, manifest.spec.helm_chart_version),
        watched_namespace=str(dig(values, "flags", "watchSingleNamespace", default="")),
        image=f"{repository}:{tag or manifest.spec.helm_chart_version}",
        is_restricted=manifest.spec.pods.is_restricted,
    )


def offers(manifest: ControllerManifest) -> list[Fact]:
    return [planned_controller(manifest).fact()]


def build(manifest: ControllerManifest, facts: Facts) -> Blueprint:
    spec, controller = manifest.spec, planned_controller(manifest)
    namespaces = common.namespaces(manifest)
    if namespaces and controller.watched_namespace not in ("", manifest.namespace):
        namespaces += (common.namespace_object(manifest, controller.watched_namespace),)
    outputs: dict[str, Output] = {
        "namespace": manifest.namespace,
        "release_name": manifest.name,
        "chart_version": spec.helm_chart_version,
        "deployment_name": controller.deployment,
        "service_account_name": controller.service_account,
    }
    if metrics := spec.served_metrics:
        host = common.service_host(manifest, manifest.name)
        outputs["metrics_endpoint"] = host + metrics.controller_manager_addr
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=namespaces,
        stages=common.stages(
            controller=[_release(manifest)],
            monitoring=monitoring(manifest, metrics, _chart_name(manifest)) if metrics else [],
        ),
        outputs=outputs,
        needs=tuple(_needs(manifest, controller)),
        provides=crds.ALL,
        rules=(hazards.scale_sets, hazards.stale_listeners, hazards.changed_account),
        resource_fields={arc.CONTROLLERS: "spec.container.resources"},
    )


def _needs(manifest: ControllerManifest, controller: arc.Controller) -> Iterator[Need]:
    spec = manifest.spec
    yield from common.needed_pull_secrets(manifest, spec.image_pull_secrets)
    yield from pods.needs(manifest, spec.pods)
    if spec.monitors.enabled:
        yield from (common.POD_MONITOR, *alerts.needs(spec.monitors))
    if name := spec.priority_class_name:
        yield NeededObject(
            Ref("scheduling.k8s.io/v1", "PriorityClass", name), "spec.priorityClassName"
        )
    if name := controller.watched_namespace:
        advice = "Create it, or set spec.createNamespace: true"
        yield NeededObject(
            Ref("v1", "Namespace", name), "spec.flags.watchSingleNamespace", advice=advice
        )


IMAGE = "ghcr.io/actions/gha-runner-scale-set-controller"
RESOURCES = {
    "requests": {"cpu": "100m", "memory": "128Mi"},
    "limits": {"cpu": "500m", "memory": "512Mi"},
}


def chart_values(manifest: ControllerManifest) -> Json:
    spec = manifest.spec
    flags = spec.flags.as_written()
    flags["k8sClientRateLimiterQPS"] = flags.pop("k8sClientRateLimiterQps", None)
    if minor(spec.helm_chart_version) < (0, 14):
        flags.pop("healthProbeBindAddress", None)
    metrics = spec.served_metrics
    labels = common.chart_labels(manifest)
    pods, account, image = spec.pods, spec.pods.service_account, spec.container.image.as_written()
    if spec.image_registry:
        image["repository"] = arc.chosen_image(
            image.get("repository", IMAGE), IMAGE, spec.image_registry
        )
    is_theirs = account.name and not account.is_ours
    return compact(
        {
            "replicaCount": spec.replica_count,
            "image": image,
            "resources": spec.container.resources.over(RESOURCES),
            "flags": compact(flags),
            "metrics": metrics.as_written() if metrics else None,
            "imagePullSecrets": common.name_list(spec.image_pull_secrets),
            "priorityClassName": spec.priority_class_name or pods.priority_class_name,
            "labels": labels | compact({arc.SECURITY_LABEL: pods.security}),
            "podLabels": labels | spec.pod_labels | pods.labels,
            "podAnnotations": manifest.metadata.annotations | pods.annotations,
            "podSecurityContext": pods.pod_security(arc.USER),
            "securityContext": pods.container_security(),
            "serviceAccount": compact(
                account.as_written() | {"create": False if is_theirs else None}
            ),
            **spec.placement.pod_fields(),
        }
    )


_LISTENERS = {
    "app.kubernetes.io/component": "runner-scale-set-listener",
    "app.kubernetes.io/part-of": "gha-runner-scale-set",
}


def monitoring(manifest: ControllerManifest, metrics: Metrics, chart_name: str) -> list[KubeObject]:
    pods = {"app.kubernetes.io/name": chart_name, "app.kubernetes.io/instance": manifest.name}
    port = {
        "name": "metrics",
        "port": int(metrics.controller_manager_addr[1:]),
        "targetPort": "metrics",
    }
    spec = {"selector": pods, "ports": [port | {"protocol": "TCP"}]}
    objects = [
        common.kube_object("v1", "Service", common.metadata(manifest, manifest.name), spec=spec)
    ]
    if manifest.spec.monitors.enabled:
        objects += [
            _pod_monitor(manifest, "controller", pods, "/metrics"),
            _pod_monitor(manifest, "listeners", _LISTENERS, metrics.listener_endpoint),
            *alerts.objects(
                manifest,
                manifest.spec.monitors,
                "Runners",
                queries.alerts(manifest),
                queries.panels(manifest),
            ),
        ]
    return objects


def _pod_monitor(
    manifest: ControllerManifest, role: str, pods: dict[str, str], path: str
) -> KubeObject:
    name, selected = f"{manifest.name}-{role}", {"selector": {"matchLabels": pods}}
    monitors = manifest.spec.monitors
    return common.pod_monitor(manifest, monitors, name, selected, port="metrics", path=path)
