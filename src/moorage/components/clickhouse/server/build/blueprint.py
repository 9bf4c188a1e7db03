"""Puts the blueprint together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.blueprint import Blueprint, Facts, KubeObject, Need, Output, Resource, Rule
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server import alerts as metrics
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.backups.jobs import restoring, system
from moorage.components.clickhouse.server.build import (
    interserver,
    keeper,
    monitors,
    network,
    secrets,
    tls,
)
from moorage.components.clickhouse.server.build.installation import as_patched, installation
from moorage.components.clickhouse.server.build.secrets import ADMIN, Bound
from moorage.components.clickhouse.server.checks.openings import openings
from moorage.components.clickhouse.server.hazards import credentials, reach, root, topology, volumes
from moorage.components.clickhouse.server.hazards.configuration import configuration
from moorage.components.clickhouse.server.hazards.data import stores
from moorage.components.clickhouse.server.hazards.guards import GUARDS
from moorage.components.clickhouse.server.hazards.keeper_path import keeper_path
from moorage.components.clickhouse.server.layout import ClickHouse, Layout, layout_of
from moorage.components.clickhouse.server.object_kinds import KINDS, UPKEEP, keeper_roll
from moorage.components.clickhouse.server.observed import Observed, made_for
from moorage.components.clickhouse.server.operations import upgrade, verify
from moorage.components.clickhouse.server.settings import stock_results
from moorage.components.clickhouse.server.settings.system_logs import lifetimes, unbounded_logs
from moorage.components.shared import alerts, common, exposure, pods
from moorage.components.shared.backups.checks import same_ceph
from moorage.components.shared.backups.jobs import retention
from moorage.components.shared.secret_fields import BoundSecret


def build(manifest: ClickHouse, facts: Facts) -> Blueprint:
    layout = layout_of(manifest)
    bound = secrets.bind(manifest)
    stock = stock_results.entries(manifest, facts)
    servers = installation(manifest, layout, bound, stock)
    final = as_patched(manifest, servers)
    keepers = keeper.keeper(manifest, layout) if layout.keepers else None
    policies = _policies(manifest, layout, facts, final, keepers)
    owners = [
        (INSTALLATION, layout.installation),
        *([(KEEPER, layout.keeper)] if layout.keepers else []),
    ]
    rules: list[Rule] = [
        topology.servers,
        topology.keepers,
        upgrade.wide_gap,
        volumes.changes,
        keeper_roll.keeper_restarts,
        reach.shared_keeper,
        reach.closed_keeper,
        keeper_path,
        volumes.kept_volumes,
        root.changed_root,
        configuration,
        credentials.skipped_step,
        credentials.revoked_rights,
        partial(unbounded_logs, manifest.spec),
        partial(stock_results.held_back, stock),
        volumes.destruction,
        topology.operator_watches,
    ]
    if not manifest.gives("spec.version"):
        rules.append(topology.omitted_version)
    passwords = [secret.managed for secret in bound.all()]
    for_jobs: list[Resource | None] = []
    cron_jobs: list[KubeObject] = []
    if (jobs := access.jobs_of(manifest)) and manifest.spec.backup:
        ours = system(manifest, manifest.spec.backup, final, bound)
        for_jobs = [one for one in jobs.first_stage(ours) if one not in passwords]
        cron_jobs = jobs.last_stage(ours)
        if manifest.spec.container.persistence_enabled:
            rules.append(partial(same_ceph, jobs, manifest.spec.container.storage_class))
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=common.namespaces(manifest),
        stages=common.stages(
            passwords=passwords,
            access=[
                pods.account(manifest, manifest.spec.pods),
                *policies,
                *for_jobs,
            ],
            keeper=[keepers],
            servers=[servers],
            monitors=[
                *monitors.pod_monitors(manifest, layout),
                *metrics.objects(manifest, layout, final),
            ],
            ingress=[_load_balancer(manifest, layout)],
            backups=cron_jobs,
        ),
        outputs=_outputs(manifest, layout, bound.passwords),
        needs=(*(crd for crd, _ in owners), *_needs(manifest, layout, bound)),
        data_holders=(INSTALLATION.query(), KEEPER.query()),
        volumes=tuple(
            made_for(crd, manifest.namespace, name, "PersistentVolumeClaim") for crd, name in owners
        ),
        stores=stores,
        retentions=(retention, partial(lifetimes, manifest.spec)),
        defaults=(
            *root.defaults(layout),
            *credentials.defaults(manifest.spec),
            *reach.defaults(manifest.spec, layout),
        ),
        manifest_errors=tuple(interserver.manifest_errors(final)),
        openings=tuple(openings(manifest.spec, final, _load_balancer(manifest, layout))),
        first_export_errors=(
            *root.first_export_errors(layout),
            *credentials.first_export_errors(manifest.spec),
            *reach.first_export_errors(manifest.spec),
        ),
        object_kinds=KINDS,
        resource_fields={
            INSTALLATION.query(): "spec.container.resources",
            KEEPER.query(): "spec.coordination.keeperConfig.resources",
        },
        rules=tuple(rules),
        guards=GUARDS,
        upkeep=UPKEEP,
        verification=partial(verify.checks, manifest, layout, final, policies[-1].body),
        backups=jobs.for_blueprint(restoring(final)) if jobs else None,
    )


def _policies(
    manifest: ClickHouse,
    layout: Layout,
    facts: Facts,
    servers: Observed,
    keepers: KubeObject | None,
) -> list[KubeObject]:
    """The servers', then perhaps the Keepers'."""
    homes = network.operator_namespaces(manifest, facts)
    policies = [network.servers_policy(manifest, layout, servers, homes)]
    if keepers:
        if facts.required and not homes:
            network.require_operator(manifest, servers)
        final = as_patched(manifest, keepers)
        policies.append(network.keeper_policy(manifest, layout, final, homes))
    return policies


def _load_balancer(manifest: ClickHouse, layout: Layout) -> KubeObject | None:
    ingress = manifest.spec.ingress
    if not (ingress.enabled and ingress.hostname):
        return None
    # `ready` keeps traffic off a server that the operator is draining.
    selector = {"chi": layout.installation, "cluster": layout.cluster, "ready": "yes"}
    ports = tls.client_ports(manifest.spec)
    return exposure.load_balancer(
        manifest,
        f"{manifest.name}-external-lb",
        hostname=ingress.hostname,
        selector={f"{INSTALLATION.group}/{key}": value for key, value in selector.items()},
        ports=[{"name": name, "port": port, "targetPort": name} for name, port in ports.items()],
        annotations=ingress.annotations,
        source_ranges=ingress.source_ranges,
    )


def _needs(manifest: ClickHouse, layout: Layout, bound: Bound) -> Iterator[Need]:
    spec = manifest.spec
    own = [secret for secret in bound.all() if secret not in bound.bucket.values()]
    yield from (secret.needed for secret in own if secret.needed)
    yield from tls.needs(manifest)
    if jobs := access.jobs_of(manifest):
        yield from jobs.needs()
    yield from pods.needs(manifest, spec.pods)
    if spec.monitors.enabled:
        yield common.POD_MONITOR
    yield from alerts.needs(spec.monitors)
    if log := spec.container.log_volume:
        path = "spec.container.logVolume.storageClass"
        yield from common.needed_storage_class(log.storage_class, path)
    yield from common.needed_pull_secrets(manifest, spec.image_pull_secrets)
    keeper_class = layout.keeper_config.storage_class if layout.keepers else None
    if spec.container.persistence_enabled or (layout.keepers and not keeper_class):
        yield from common.needed_storage_class(
            spec.container.storage_class, "spec.container.storageClass"
        )
    yield from common.needed_storage_class(
        keeper_class, "spec.coordination.keeperConfig.storageClass"
    )


def _admin_outputs(manifest: ClickHouse, admin: BoundSecret | None) -> dict[str, Output]:
    """A hash is of no use to a client."""
    if admin is None or manifest.spec.default_user.password_type != "plain":
        return {}
    return {
        "password_secret.name": admin.name,
        "password_secret.key": admin.key,
        "password_command": common.read_secret_command(manifest, admin.name, admin.key),
    }


def _outputs(
    manifest: ClickHouse, layout: Layout, bound: dict[str, BoundSecret]
) -> dict[str, Output]:
    ingress = manifest.spec.ingress
    http, native, *_ = tls.client_ports(manifest.spec).values()
    # The certificate does not name localhost, which is where the client connects.
    secure = " --secure --accept-invalid-certificate" if manifest.spec.tls else ""
    host = common.service_host(manifest, layout.service)
    first_pod = f"chi-{layout.installation}-{layout.cluster}-0-0-0"
    outputs: dict[str, Output] = {
        "namespace": manifest.namespace,
        "cluster_name": layout.cluster,
        "service": layout.service,
        "kube_endpoint": f"{host}:{http}",
        "native_endpoint": f"{host}:{native}",
        "username": ADMIN,
        **_admin_outputs(manifest, bound.get(ADMIN)),
        "connect_command": f"kubectl exec -it -n {manifest.namespace} {first_pod} "
        f"-c {manifest.spec.container.name} -- clickhouse-client --user {ADMIN} "
        f"--ask-password{secure}",
        "port_forward_command": common.port_forward_command(manifest, layout.service, http),
    }
    if ingress.enabled and ingress.hostname:
        outputs["external_hostname"] = ingress.hostname
    for name in (user.name for user in manifest.spec.users if user.password_type == "plain"):
        secret = bound[name]
        outputs[f"users.{name}.password_secret.name"] = secret.name
        outputs[f"users.{name}.password_secret.key"] = secret.key
    return outputs
