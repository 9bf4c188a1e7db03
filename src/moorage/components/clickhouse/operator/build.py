"""The operator's release and its login."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice
from moorage.base.objects import Json, Query, Ref, compact, dig, json_text, merge
from moorage.blueprint import Blueprint, Chart, Fact, Facts, Generated, ManagedSecret
from moorage.components.clickhouse import default_profile, watching
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.operator.hazards import dependants
from moorage.components.clickhouse.operator.spec import VERSIONS, AltinityOperatorSpec
from moorage.components.shared import common, exposure, pods
from moorage.components.shared.patches import patched_release
from moorage.components.shared.secret_fields import BoundSecret, revision_annotation
from moorage.manifest.envelope import Manifest

Operator = Manifest[AltinityOperatorSpec]

CHART = "altinity-clickhouse-operator"
REPOSITORY = "https://helm.altinity.com"
RESOURCES = {
    "requests": {"cpu": "100m", "memory": "256Mi"},
    "limits": {"cpu": "1", "memory": "1Gi"},
}
EXPORTER_RESOURCES = {"requests": {"cpu": "50m", "memory": "64Mi"}}
NOBODY = 65534  # the images name this user, and a kubelet can check only a number


def check(manifest: Operator) -> Iterator[Notice]:
    spec = manifest.spec
    yield from VERSIONS.check("spec.helmChartVersion", spec.helm_chart_version)
    yield from common.check_chart_overrides(manifest, spec.helm_values)
    yield from common.check_monitors(manifest, "spec.monitors", spec.monitors)
    yield from exposure.check_service_name(f"{manifest.name}-metrics")
    yield from pods.check(spec.pods)
    if "secret" in spec.helm_values:
        yield from common.unused(manifest, "beside helmValues.secret", "spec.username")


def build(manifest: Operator, facts: Facts) -> Blueprint:
    spec = manifest.spec
    chart = Chart(CHART, spec.helm_chart_version, REPOSITORY)
    name = str(spec.helm_values.get("fullnameOverride") or manifest.name)
    values, login = _values(manifest), None
    if "secret" not in spec.helm_values:
        # The chart's own login has a published password, and would sit in the Helm release.
        login = ManagedSecret(
            common.metadata(manifest, name),
            {"username": spec.username, "password": Generated()},
        )
        annotations = revision_annotation(BoundSecret(name, "password"))
        values = merge(values, {"secret": {"create": False}, "podAnnotations": annotations})
    release = common.release(manifest, chart, values, spec.helm_values, "spec.helmChartVersion")
    monitors = [common.SERVICE_MONITOR] if spec.monitors.enabled else []
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=common.namespaces(manifest),
        stages=common.stages(login=[login], operator=[release]),
        outputs={
            "namespace": manifest.namespace,
            "release_name": manifest.name,
            "chart_version": chart.version,
            "deployment_name": name,
            "metrics_service": f"{name}-metrics",
        },
        needs=(
            *monitors,
            *common.needed_pull_secrets(manifest, spec.image_pull_secrets),
            *pods.needs(manifest, spec.pods),
        ),
        provides=(INSTALLATION, KEEPER),
        resource_fields={Query("apps/v1", "Deployment"): "spec.container.resources"},
        rules=(dependants,),
    )


def offers(manifest: Operator) -> Iterator[Fact]:
    blueprint = build(manifest, Facts())
    (release,) = blueprint.releases()
    configs = patched_release(release, manifest.spec.patches).merged_values.get("configs")
    ref = Ref(
        "apps/v1", "Deployment", str(blueprint.outputs["deployment_name"]), manifest.namespace
    )
    config = dig(configs, "files", "config.yaml")
    patterns = watching.patterns_in(config if isinstance(config, str) else json_text(config))
    files = dig(configs, "usersdFiles")
    is_replaced = isinstance(files, dict) and default_profile.FILE in files
    departures = default_profile.departures(files) if is_replaced else default_profile.CHARTS
    yield default_profile.fact(watching.Operator(ref, patterns), departures)


def _values(manifest: Operator) -> Json:
    spec = manifest.spec
    # Entries are unanchored patterns, and none would mean the operator's own namespace only.
    watched = [f"^{namespace}$" for namespace in spec.watch_namespaces] or [".*"]
    values = spec.placement.pod_fields() | {
        "fullnameOverride": manifest.name,  # the default makes long names invalid
        "crdHook": {"enabled": False},  # we apply the CRDs; the hook runs a floating image
        "commonLabels": common.chart_labels(manifest),
        "commonAnnotations": manifest.metadata.annotations,
        "configs": {
            "files": {"config.yaml": {"watch": {"namespaces": watched}}},
            "usersdFiles": {default_profile.FILE: default_profile.OURS},
        },
        "operator": {"resources": spec.container.resources.over(RESOURCES)},
        "metrics": {"resources": EXPORTER_RESOURCES},
        "imagePullSecrets": common.name_list(spec.image_pull_secrets),
    }
    if registry := spec.image_registry:
        for key, image in (("operator", "clickhouse-operator"), ("metrics", "metrics-exporter")):
            values = merge(values, {key: {"image": {"repository": f"{registry}/altinity/{image}"}}})
    if spec.monitors.enabled:
        values["serviceMonitor"] = {
            "enabled": True,
            "additionalLabels": spec.monitors.labels,
            "clickhouseMetrics": {"interval": spec.monitors.interval},
            "operatorMetrics": {"interval": spec.monitors.interval},
        }
    return merge(compact(values), _pod_values(spec.pods))


def _pod_values(wanted: pods.Pods) -> Json:
    container = compact({"containerSecurityContext": wanted.container_security()})
    account = wanted.service_account
    is_theirs = account.name and not account.is_ours
    return compact(
        {
            "podLabels": wanted.labels,
            "podAnnotations": wanted.annotations,
            "podSecurityContext": wanted.pod_security(NOBODY),
            "operator": compact(container | {"priorityClassName": wanted.priority_class_name}),
            "metrics": container,
            "serviceAccount": compact(
                {
                    "name": account.name,
                    "create": False if is_theirs else account.create,
                    "annotations": account.annotations,
                }
            ),
        }
    )
