"""Puts the blueprint together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.objects import Query
from moorage.blueprint import Blueprint, Chart, Facts, KubeObject, Need, Output, Resource
from moorage.components.shared import alerts, common, pods
from moorage.components.shared.backups.checks import same_ceph
from moorage.components.shared.backups.jobs import retention
from moorage.components.shared.secret_fields import BoundSecret
from moorage.components.temporal import layout, versions
from moorage.components.temporal.backups.jobs import jobs_of, system
from moorage.components.temporal.backups.restoring import restoring
from moorage.components.temporal.build import (
    ingress,
    monitoring,
    network,
    pod_values,
    registration,
    security,
)
from moorage.components.temporal.build.values import chart_values
from moorage.components.temporal.checks import doors
from moorage.components.temporal.hazards import data, servers
from moorage.components.temporal.hazards import stores as store_hazards
from moorage.components.temporal.hazards.guards import GUARDS
from moorage.components.temporal.layout import GRPC_PORT, UI_PORT, Temporal
from moorage.components.temporal.object_kinds import KINDS
from moorage.components.temporal.operations import verify
from moorage.components.temporal.storage import embedded, encryption
from moorage.components.temporal.storage.stores import embedded_kinds, settings_of, stores_of


def build(manifest: Temporal, facts: Facts) -> Blueprint:
    spec, stores = manifest.spec, stores_of(manifest)
    by_kind = {store.kind: store for store in (stores.visibility, stores.default)}
    kinds, is_monitored = embedded_kinds(spec), layout.has_monitoring_stack(spec)
    others = (
        security.ui_secret(manifest),
        monitoring.grafana_password(manifest) if is_monitored else None,
    )
    variables = (
        *pod_values.server_secrets(manifest).values(),
        *pod_values.ui_secrets(manifest).values(),
    )
    secrets = [*stores.secrets(), *filter(None, others), *variables]
    chart = Chart("temporal", spec.version, versions.REPOSITORY)
    values = chart_values(manifest, stores)
    rules = [*servers.RULES, *store_hazards.RULES]
    if spec.database.disable_auto_schema_setup:
        rules.append(servers.unmigrated_schema)
    for_jobs: list[Resource | None] = []
    cron_jobs: list[KubeObject] = []
    if jobs := jobs_of(manifest):
        ours = system(manifest)
        for_jobs, cron_jobs = jobs.first_stage(ours), jobs.last_stage(ours)
        if not spec.database.external_database:
            rules.append(partial(same_ceph, jobs, spec.database.embedded.storage_class))
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=common.namespaces(manifest),
        stages=common.stages(
            secrets=[
                *(secret.managed for secret in secrets),
                pods.account(manifest, spec.pods),
                *for_jobs,
            ],
            stores=[obj for kind in kinds for obj in embedded.objects(manifest, by_kind[kind])],
            network=network.policies(manifest),
            temporal=[common.release(manifest, chart, values, spec.helm_values, "spec.version")],
            temporal_namespaces=[registration.job(manifest, stores.default)],
            monitoring=monitoring.resources(manifest) if is_monitored else [],
            alerts=monitoring.for_operator(manifest),
            ingress=ingress.objects(
                manifest, keep_addresses=network.needs_client_addresses(manifest)
            ),
            backups=cron_jobs,
        ),
        outputs=_outputs(manifest) | (monitoring.outputs(manifest) if is_monitored else {}),
        needs=(*_needs(manifest, secrets), *(jobs.needs() if jobs else ())),
        data_holders=(embedded.STATEFUL_SETS,),
        remembered=_remembered(manifest),
        volumes=tuple(embedded.claims(manifest, kind) for kind in kinds),
        stores=partial(data.stores, manifest),
        retentions=(registration.retentions, partial(data.kept_samples, manifest), retention),
        defaults=(
            *data.defaults(manifest),
            *network.defaults(manifest),
            *encryption.defaults(spec),
        ),
        openings=tuple(doors.openings(manifest)),
        hints=encryption.hints(spec),
        replaceable=embedded.REPLACEABLE,
        resource_fields=_resource_fields(manifest),
        rules=tuple(rules),
        object_kinds=KINDS,
        verification=partial(verify.checks, manifest),
        guards=GUARDS,
        backups=jobs.for_blueprint(restoring(manifest)) if jobs else None,
    )


def _remembered(manifest: Temporal) -> tuple[Query, ...]:
    """The config, whose name varies with the chart, the image, Prometheus and the policies."""
    history = layout.selector(manifest, "history")
    release = {key: history[key] for key in (layout.NAME, layout.INSTANCE)}
    server = Query("apps/v1", "Deployment", labels=history)
    return (
        Query("v1", "ConfigMap", labels=release),
        server,
        data.prometheus(manifest),
        network.POLICIES,
    )


def _resource_fields(manifest: Temporal) -> dict[Query, str]:
    def deployment(component: str) -> Query:
        return Query("apps/v1", "Deployment", labels=layout.selector(manifest, component))

    services = {name: name for name in ("frontend", "history", "matching", "worker")}
    services |= {layout.INTERNAL_FRONTEND: "frontend", "web": "webUi", "admintools": "adminTools"}
    fields = {deployment(one): f"spec.services.{key}.resources" for one, key in services.items()}
    fields[Query("batch/v1", "Job")] = "spec.services.adminTools.resources"
    fields[Query("batch/v1", "CronJob")] = "spec.backup.resources"
    for kind in embedded_kinds(manifest.spec):
        store = Query("apps/v1", "StatefulSet", labels={embedded.STORE_LABEL: kind})
        fields[store] = f"{settings_of(manifest, kind)[0]}.resources"
    paths = ("prometheusHelmValues.server", "grafanaHelmValues")
    for name, path in zip(monitoring.releases(manifest), paths, strict=True):
        fields[Query("apps/v1", "Deployment", name=name)] = f"spec.monitoringStack.{path}.resources"
    return fields


def _needs(manifest: Temporal, secrets: list[BoundSecret]) -> Iterator[Need]:
    spec = manifest.spec
    yield from (secret.needed for secret in secrets if secret.needed)
    yield from security.needs(manifest)
    yield from ingress.needs(manifest)
    yield from pods.needs(manifest, spec.pods)
    yield from common.needed_pull_secrets(manifest, spec.image_pull_secrets)
    for path, settings in (settings_of(manifest, kind) for kind in embedded_kinds(spec)):
        yield from common.needed_storage_class(settings.storage_class, f"{path}.storageClass")
    if layout.has_monitoring_stack(spec):
        path = "spec.monitoringStack.storageClass"
        yield from common.needed_storage_class(spec.monitoring_stack.storage_class, path)
    if spec.monitors.enabled:
        yield from (common.SERVICE_MONITOR, *alerts.needs(spec.monitors))


def _outputs(manifest: Temporal) -> dict[str, Output]:
    spec = manifest.spec
    frontend, web = (layout.chart_object(manifest, name) for name in ("frontend", "web"))
    outputs: dict[str, Output] = {
        "namespace": manifest.namespace,
        "frontend_service_name": frontend,
        "frontend_service": frontend,
        "frontend_endpoint": f"{common.service_host(manifest, frontend)}:{GRPC_PORT}",
        "port_forward_frontend_command": common.port_forward_command(manifest, frontend, GRPC_PORT),
    }
    if not spec.disable_web_ui:
        endpoint = f"{common.service_host(manifest, web)}:{UI_PORT}"
        outputs |= {
            "ui_service_name": web,
            "ui_service": web,
            "web_ui_endpoint": endpoint,
            "ui_endpoint": endpoint,
            "port_forward_ui_command": common.port_forward_command(manifest, web, UI_PORT),
        }
    if spec.ingress.frontend.enabled and spec.ingress.frontend.grpc_hostname:
        outputs["external_frontend_hostname"] = spec.ingress.frontend.grpc_hostname
    if not spec.disable_web_ui and ingress.classic_values(spec, "web"):
        outputs["external_ui_hostname"] = str(spec.ingress.web_ui.hostname)
    for site in ingress.sites(spec):
        key = "external_ui_hostname" if site.component == "web" else "external_http_hostname"
        outputs[key] = site.hostname
    return outputs | network.outputs(manifest)
