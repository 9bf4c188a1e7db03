"""The values of the operator's chart and of the CSI drivers' chart."""

from __future__ import annotations

from moorage.base.objects import Json, compact, merge
from moorage.components.ceph import rook, versions
from moorage.components.ceph.operator.build import csi_resources, images
from moorage.components.ceph.operator.spec import OperatorManifest, RookOperatorSpec
from moorage.components.ceph.pod_settings import pod_labels
from moorage.components.shared import common
from moorage.components.shared.version_line import minor

RESOURCES = {
    "requests": {"cpu": "200m", "memory": "128Mi"},
    "limits": {"cpu": "500m", "memory": "512Mi"},
}
_CHARTS_RESOURCES = {"requests": RESOURCES["requests"], "limits": {"memory": "512Mi"}}


def has_drivers_chart(spec: RookOperatorSpec) -> bool:
    return minor(spec.operator_version) >= versions.DRIVERS_CHART_SINCE


def operator_values(manifest: OperatorManifest) -> Json:
    spec = manifest.spec
    priority = spec.pods.priority_class_name
    pull_secrets = common.name_list(spec.image_pull_secrets)
    values: Json = {
        "crds": {"enabled": spec.crds_enabled},
        "resources": spec.container.resources.over_chart(RESOURCES, _CHARTS_RESOURCES),
        # Only grants rights. A cluster in this namespace cannot be monitored without them.
        "monitoring": {"enabled": True},
        "imagePullSecrets": pull_secrets,
        "operatorPodLabels": pod_labels(manifest, spec.pods),
        "annotations": manifest.metadata.annotations | spec.pods.annotations,
        "priorityClassName": priority,
        "discover": compact(
            {"podLabels": _comma_separated(spec.pods.labels), "priorityClassName": priority}
        ),
        **spec.placement.pod_fields(),
    }
    csi_operator: Json = {"imagePullSecrets": pull_secrets}
    if minor(spec.operator_version) >= (1, 20):
        # Rook would delete every rule that no pool uses at the moment, whoever made it.
        values["deleteUnusedCrushRules"] = False
    if has_drivers_chart(spec):
        csi_operator["controllerManager"] = compact(
            spec.placement.pod_fields() | {"priorityClassName": priority}
        )
    else:
        values["csi"] = _csi_settings(manifest)
    if minor(spec.operator_version) >= versions.CSI_OPERATOR_SINCE:
        values["ceph-csi-operator"] = compact(csi_operator)
    return merge(compact(values), images.mirror_values(spec))


def _comma_separated(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def _csi_settings(manifest: OperatorManifest) -> Json:
    spec, csi = manifest.spec, manifest.spec.csi
    labels = _comma_separated(pod_labels(manifest, spec.pods))
    return compact(
        {
            "enableRbdDriver": csi.enable_rbd_driver,
            "enableCephfsDriver": csi.enable_cephfs_driver,
            "nfs": {"enabled": csi.enable_nfs_driver},
            "disableCsiDriver": str(csi.disable_csi_driver).lower(),
            "enableCSIHostNetwork": csi.enable_csi_host_network,
            "provisionerReplicas": csi.provisioner_replicas,
            "csiAddons": {"enabled": csi.enable_csi_addons},
            "kubeletDirPath": csi.kubelet_dir_path,
            "pluginTolerations": [item.as_written() for item in csi.plugin_tolerations],
            "provisionerTolerations": spec.placement.pod_fields().get("tolerations"),
            "pluginPriorityClassName": spec.pods.priority_class_name,
            "provisionerPriorityClassName": spec.pods.priority_class_name,
            **csi_resources.as_settings(csi.resources),
            **{f"{driver_type}PodLabels": labels for driver_type in rook.DRIVER_TYPES},
        }
    )


def drivers_values(manifest: OperatorManifest) -> Json:
    spec, csi = manifest.spec, manifest.spec.csi
    node_plugin = {
        "labels": pod_labels(manifest, spec.pods),
        "annotations": spec.pods.annotations,
        "resources": csi_resources.of_node_plugin(csi.resources),
        "kubeletDirPath": csi.kubelet_dir_path,
        "tolerations": [item.as_written() for item in csi.plugin_tolerations],
    }
    controller_plugin = {
        "hostNetwork": csi.enable_csi_host_network,
        "replicas": csi.provisioner_replicas,
        "resources": csi_resources.of_controller_plugin(csi.resources),
        "tolerations": spec.placement.pod_fields().get("tolerations"),
    }
    # The chart writes its own defaults on every Driver, where they shadow driverSpecDefaults.
    settings = {
        "deployCsiAddons": csi.enable_csi_addons,
        "nodePlugin": compact(node_plugin),
        "controllerPlugin": compact(controller_plugin),
    }
    drivers = {
        name: {"enabled": enabled, "name": rook.driver_name(manifest.namespace, name)}
        | compact(settings)
        for name, enabled in csi.enabled.items()
    }
    drivers["rbd"]["snapshotPolicy"] = "volumeSnapshot"
    priority = spec.pods.priority_class_name
    defaults = {
        "imageSet": {"name": images.IMAGE_SET},
        "nodePlugin": {"priorityClassName": priority or "system-node-critical"},
        "controllerPlugin": {"priorityClassName": priority or "system-cluster-critical"},
    }
    return compact(
        {
            "operatorConfig": {"namespace": manifest.namespace, "driverSpecDefaults": defaults},
            "drivers": drivers | {"nvmeof": {"enabled": False}},
            "imagePullSecrets": common.name_list(spec.image_pull_secrets),
        }
    )
