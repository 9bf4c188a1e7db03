"""The values of the temporal chart."""

from __future__ import annotations

from moorage.base.objects import Json, compact, merge
from moorage.components.shared import common, variables
from moorage.components.shared.secret_fields import revision_annotation
from moorage.components.temporal import layout
from moorage.components.temporal.build import chart_lines, ingress, pod_values, security
from moorage.components.temporal.dynamic import advisories, dynamic_config
from moorage.components.temporal.layout import INTERNAL_FRONTEND, Temporal
from moorage.components.temporal.spec import Service
from moorage.components.temporal.storage import archival
from moorage.components.temporal.storage.stores import Stores


def chart_values(manifest: Temporal, stores: Stores) -> Json:
    values = {
        "fullnameOverride": manifest.name,
        "additionalLabels": common.chart_labels(manifest),
        "additionalAnnotations": manifest.metadata.annotations,
        "imagePullSecrets": common.name_list(manifest.spec.image_pull_secrets),
        "serviceAccount": pod_values.account(manifest),
        "schema": _tools(manifest),
        "server": _servers(manifest, stores),
        "admintools": _admin_tools(manifest, stores),
        "web": {"enabled": False} if manifest.spec.disable_web_ui else web(manifest),
        **chart_lines.shims(manifest),
    }
    return merge(compact(values), chart_lines.persistence(manifest.spec, stores))


def _pods(manifest: Temporal, image: str) -> Json:
    repository = layout.image(manifest, f"temporalio/{image}")
    return {"image": {"repository": repository}, **manifest.spec.placement.pod_fields()}


def _sized(manifest: Temporal, component: str, service: Service) -> Json:
    size = {"replicaCount": service.replicas, "resources": service.resources.over({})}
    spread = layout.spread(manifest.spec, layout.selector(manifest, component))
    return compact(size) | spread | pod_values.for_containers(manifest)


def _server(manifest: Temporal, name: str) -> Json:
    is_internal, budgets = name == INTERNAL_FRONTEND, manifest.spec.disruption_budgets
    service = layout.service(manifest.spec, name)
    values = _sized(manifest, name, service) | chart_lines.probe(manifest.spec, name)
    if budgets.enabled and service.replicas > 1:
        values["podDisruptionBudget"] = {"maxUnavailable": budgets.max_unavailable}
    if name == "frontend":
        values |= ingress.classic_values(manifest.spec, name)
    return values | {"enabled": True} if is_internal else values


def _servers(manifest: Temporal, stores: Stores) -> Json:
    spec, secrets = manifest.spec, pod_values.server_secrets(manifest)
    revision = revision_annotation(*stores.secrets(), *secrets.values())
    values = {
        **_pods(manifest, "server"),
        **pod_values.for_pods(manifest, pod_values.SERVER_USER, revision),
        **archival.chart_values(spec),
        **pod_values.chart_values([*stores.mounts(), *security.server_mounts(spec.tls)]),
        "additionalEnv": variables.environment(spec.env, secrets),
        "config": security.server_config(manifest) | compact({"logLevel": spec.log_level}),
        "dynamicConfig": advisories.closed(manifest, dynamic_config.settings(spec.dynamic_config)),
    }
    for name in layout.servers(spec):
        values[chart_lines.server_key(spec, name)] = _server(manifest, name)
    if (monitors := spec.monitors).enabled:
        monitor = {"interval": monitors.interval, "additionalLabels": monitors.labels}
        values["metrics"] = {"serviceMonitor": {"enabled": True, **compact(monitor)}}
    return compact(values)


def _tools(manifest: Temporal) -> Json:
    """What the admin pod and the schema Job each have values of their own for."""
    resources = manifest.spec.services.admin_tools.resources.over({})
    own = pod_values.for_pods(manifest, pod_values.TOOLS_USER) | pod_values.for_containers(manifest)
    return own | compact({"resources": resources})


def _admin_tools(manifest: Temporal, stores: Stores) -> Json:
    """The schema Job takes its image, volumes and placement from here too."""
    client = security.admin_client(manifest.spec)
    return compact(
        {
            "enabled": None if manifest.spec.services.admin_tools.enabled else False,
            **_pods(manifest, "admin-tools"),
            **_tools(manifest),
            **pod_values.chart_values([*stores.mounts(), *client.mounts]),
            "additionalEnv": layout.environment(client.variables),
        }
    )


def web(manifest: Temporal) -> Json:
    client, secret = security.ui_client(manifest.spec), security.ui_secret(manifest)
    login, secrets = security.ui_login_environment(manifest), pod_values.ui_secrets(manifest)
    own = [*layout.environment(client.variables), *login]
    extra = variables.environment(manifest.spec.services.web_ui.env, secrets)
    revision = revision_annotation(*filter(None, [secret]), *secrets.values())
    return compact(
        {
            **_pods(manifest, "ui"),
            **_sized(manifest, "web", manifest.spec.services.web_ui),
            **pod_values.chart_values(client.mounts),
            "additionalEnv": list({entry["name"]: entry for entry in (*own, *extra)}.values()),
            **pod_values.for_pods(manifest, pod_values.UI_USER, revision),
            **ingress.classic_values(manifest.spec, "web"),
        }
    )
