"""The ClickHouseInstallation."""

from __future__ import annotations

import contextlib

from moorage.base.objects import Json, compact
from moorage.blueprint import KubeObject
from moorage.components.clickhouse.crds import INSTALLATION, owner_label
from moorage.components.clickhouse.server.backups import access
from moorage.components.clickhouse.server.build import (
    interserver,
    logins,
    monitors,
    pods,
    secrets,
    storage,
    tls,
)
from moorage.components.clickhouse.server.build.secrets import Bound, reference
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.object_kinds.tasks import with_task_id
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.observed.mounts import with_data_mount
from moorage.components.clickhouse.server.settings import stock_results, system_logs
from moorage.components.clickhouse.server.settings.spelling import escaped, spelt_as
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.values import Settings
from moorage.components.shared import common
from moorage.components.shared.patches import patched_copy

RESOURCES = {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "4Gi"}}


def typed_settings(spec: ClickHouseSpec) -> dict[str, Settings]:
    """By the field that makes them."""
    return {
        "spec.storage": storage.settings(spec.storage),
        "spec.tls": tls.SETTINGS if spec.tls else {},
        "spec.monitors": monitors.SETTINGS if spec.monitors.enabled else {},
    }


def _by_name(groups: dict[str, Settings]) -> Json:
    return {k: v for name, one in groups.items() for k, v in escaped(one, f"{name}/").items()}


def _configuration(spec: ClickHouseSpec, layout: Layout, bound: Bound, stock: Json) -> Json:
    secret = bound.cluster.get("secret")
    cluster = {
        "name": layout.cluster,
        "layout": {"shardsCount": layout.shards, "replicasCount": layout.replicas},
        # Without one, a password on `default` breaks distributed queries.
        "secret": reference(secret) if secret else {"auto": "true"},
        **tls.cluster_fields(spec),
    }
    typed = {key: value for made in typed_settings(spec).values() for key, value in made.items()}
    nodes = [{"host": host, "port": port} for host, port in layout.nodes]
    return compact(
        {
            "clusters": [cluster],
            "users": logins.users(spec, bound),
            "profiles": stock | _by_name(spec.profiles),
            "quotas": _by_name(spec.quotas),
            "settings": escaped(system_logs.retention(spec) | typed | spec.settings)
            | {key: reference(secret) for key, secret in bound.settings.items()}
            | {"logger/level": spec.logging.level},
            "files": spec.files
            | tls.files(spec)
            | interserver.files(spec)
            | ({access.FILE: access.configuration(spec.backup)} if spec.backup else {}),
            "zookeeper": compact({"nodes": nodes, "root": layout.root}),
        }
    )


def _pod_template(manifest: ClickHouse, layout: Layout, bound: Bound) -> Json:
    spec = manifest.spec
    mounts = (spec.tls and tls.MOUNT, spec.container.log_volume and storage.LOG_MOUNT)
    extras = {
        "env": [
            *({"name": name, **reference(one)} for name, one in bound.variables.items()),
            *access.environment(bound.bucket),
        ],
        "ports": [monitors.PORT] if spec.monitors.enabled else None,
        "volumeMounts": [*filter(None, mounts), *access.mounts(bound.bucket)],
    }
    container = {
        "name": spec.container.name,
        "image": pods.image(manifest, spec.image_repository, spec.version),
        "resources": spec.container.resources.over(RESOURCES),
    }
    # The operator fills in {shard} for each server.
    peers = owner_label(INSTALLATION, layout.installation)
    peers[f"{INSTALLATION.group}/shard"] = "{shard}"
    pod = {
        "containers": [compact(container | extras)],
        "affinity": pods.anti_affinity(manifest, peers),
        "volumes": tls.volumes(spec) + access.volumes(bound.bucket),
    }
    name = spec.container.pod_template
    return pods.template(manifest, name, pod, secrets.pod_annotations(spec, bound))


def installation(
    manifest: ClickHouse, layout: Layout, bound: Bound, stock: Json | None = None
) -> KubeObject:
    """`stock` has the entries of `profiles` that undo the operator's."""
    spec, container = manifest.spec, manifest.spec.container
    claim = {
        "name": container.claim_template,
        "spec": common.claim_spec(container.disk_size, container.storage_class),
    }
    wanted = pods.custom_resource(
        manifest,
        INSTALLATION,
        layout.installation,
        configuration=_configuration(spec, layout, bound, stock or {}),
        in_use={
            "podTemplate": _pod_template(manifest, layout, bound),
            "dataVolumeClaimTemplate": claim if container.persistence_enabled else None,
            "serviceTemplate": tls.service_template(spec),
        },
        mounted=storage.log_claim(spec),
    )

    def settle(body: Json, live: Json | None) -> Json:
        body = system_logs.without_new_default(spec, with_data_mount(body), live)
        body = stock_results.without_restart(spec, body, live)
        return spelt_as(live, with_task_id(body, live))

    return KubeObject(wanted, settle=settle)


def as_patched(manifest: ClickHouse, servers: KubeObject) -> Observed:
    body = patched_copy(servers.body, servers.ref, manifest.spec.patches)
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
        final = Observed(body)
        final.section("users")  # raises unless it is a mapping
        if final.hosts and final.ref == servers.ref:
            return final
    return Observed(servers.body)  # the patch is malformed, which is for later checks to say
