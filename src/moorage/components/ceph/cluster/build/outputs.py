"""The outputs, read from the merged chart values so that they stay true under helmValues."""

from __future__ import annotations

from moorage.base.objects import Json, dig
from moorage.blueprint import Output
from moorage.components.ceph.cluster.spec import ClusterManifest
from moorage.components.shared import common

# By the chart's list: the output keys of its items' names and of their classes' names.
LISTS = {
    "cephBlockPools": ("block_pool_names", "block_storage_class_names"),
    "cephFileSystems": ("filesystem_names", "filesystem_storage_class_names"),
    "cephObjectStores": ("object_store_names", "object_storage_class_names"),
}


def items(values: Json, key: str) -> list[Json]:
    return values.get(key) or []


def class_names(values: Json, key: str) -> list[str]:
    return [
        str(dig(item, "storageClass", "name"))
        for item in items(values, key)
        if dig(item, "storageClass", "enabled")
    ]


def outputs(manifest: ClusterManifest, values: Json) -> dict[str, Output]:
    found: dict[str, Output] = {
        "namespace": manifest.namespace,
        "helm_release_name": manifest.name,
        "ceph_cluster_name": str(values.get("clusterName") or manifest.namespace),
    }
    for key, (names, classes) in LISTS.items():
        found[names] = [str(item.get("name")) for item in items(values, key)]
        found[classes] = class_names(values, key)
    found["object_store_endpoints"] = [
        f"http://{common.service_host(manifest, 'rook-ceph-rgw-' + str(store.get('name')))}:{port}"
        for store in items(values, "cephObjectStores")
        if (port := dig(store, "spec", "gateway", "port"))
    ]
    if dig(values, "cephClusterSpec", "dashboard", "enabled"):
        found |= _dashboard(manifest, values["cephClusterSpec"]["dashboard"])
    if dig(values, "toolbox", "enabled"):
        found["toolbox_exec_command"] = (
            f"kubectl exec -it -n {manifest.namespace} deploy/rook-ceph-tools -- bash"
        )
    return found


def _dashboard(manifest: ClusterManifest, dashboard: Json) -> dict[str, Output]:
    scheme, usual_port = ("https", 8443) if dashboard.get("ssl") else ("http", 7000)
    port = dashboard.get("port") or usual_port
    return {
        "dashboard_port_forward_command": common.port_forward_command(
            manifest, "rook-ceph-mgr-dashboard", port
        ),
        "dashboard_url": f"{scheme}://localhost:{port}{dashboard.get('urlPrefix') or ''}",
        "dashboard_password_command": common.read_secret_command(
            manifest, "rook-ceph-dashboard-password", "password"
        ),
    }
