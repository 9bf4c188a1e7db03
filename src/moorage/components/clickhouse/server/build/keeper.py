"""The managed ClickHouse Keeper."""

from __future__ import annotations

from moorage.base.objects import compact
from moorage.blueprint import KubeObject
from moorage.components.clickhouse.crds import KEEPER, owner_label
from moorage.components.clickhouse.server.build import monitors, pods
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.object_kinds import keeper_roll
from moorage.components.shared import common

RESOURCES = {
    "requests": {"cpu": "100m", "memory": "256Mi"},
    "limits": {"cpu": "500m", "memory": "1Gi"},
}


def tag(manifest: ClickHouse, layout: Layout) -> str:
    # A digest pins the server's image, which is another image than the Keeper's.
    return layout.keeper_config.version or manifest.spec.version.partition("@")[0]


def keeper(manifest: ClickHouse, layout: Layout) -> KubeObject:
    config = layout.keeper_config
    is_scraped = monitors.covers_keepers(manifest, layout)
    container = {
        "name": "clickhouse-keeper",  # under any other name the operator adds a second one
        "image": pods.image(manifest, config.image_repository, tag(manifest, layout)),
        "env": [{"name": "CLICKHOUSE_DATA_DIR", "value": "/var/lib/clickhouse-keeper"}],
        "resources": config.resources.over(RESOURCES),
        "ports": [monitors.PORT] if is_scraped else None,
    }
    affinity = pods.anti_affinity(manifest, owner_label(KEEPER, layout.keeper))
    pod = {"containers": [compact(container)], "affinity": affinity}
    storage_class = config.storage_class or manifest.spec.container.storage_class
    claim = common.claim_spec(config.disk_size, storage_class)
    cluster = {"name": config.cluster_name, "layout": {"replicasCount": layout.keepers}}
    body = pods.custom_resource(
        manifest,
        KEEPER,
        layout.keeper,
        configuration={"clusters": [cluster]}
        | ({"settings": monitors.SETTINGS} if is_scraped else {}),
        in_use={
            "podTemplate": pods.template(manifest, config.pod_template, pod),
            "dataVolumeClaimTemplate": {"name": config.claim_template, "spec": claim},
        },
    )
    return KubeObject(body, settle=keeper_roll.settle, next_step=keeper_roll.next_step)
