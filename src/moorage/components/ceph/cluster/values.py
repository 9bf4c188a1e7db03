"""The cluster chart's values."""

from __future__ import annotations

from moorage.components.ceph import versions
from moorage.components.ceph.cluster.daemon_values import daemon_values, rook_placement
from moorage.components.ceph.cluster.pool_values import object_metadata, pool_values
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.objects import Json, compact, merge


def _is_modern(spec: CephClusterSpec) -> bool:
    """From 1.19 the chart has `cephImage` and `cephClusterMetadata`."""
    return versions.minor(spec.helm_chart_version) >= (1, 19)


def chart_values(manifest: ClusterManifest, operator_namespace: str) -> Json:
    spec = manifest.spec
    values = {
        "clusterName": manifest.name,
        "operatorNamespace": operator_namespace,
        "cephClusterSpec": daemon_values(spec),
        "toolbox": _toolbox(spec),
        **pool_values(manifest),
    }
    if _is_modern(spec):
        # So that a stray `helm uninstall` leaves the mons and OSDs running.
        keep = {"annotations": {"helm.sh/resource-policy": "keep"}}
        values["cephClusterMetadata"] = merge(object_metadata(manifest), keep)
    return merge(merge(values, _image(spec)), _monitoring(spec))


def _image(spec: CephClusterSpec) -> Json:
    """In exactly one form: given both, the daemons follow one and the toolbox the other."""
    repository, allowed = spec.ceph_image.repository, spec.ceph_image.allow_unsupported
    if _is_modern(spec):
        image = {"repository": repository, "tag": spec.ceph_tag, "allowUnsupported": allowed}
        return {"cephImage": image}
    image = {"image": f"{repository}:{spec.ceph_tag}", "allowUnsupported": allowed}
    return {"cephClusterSpec": {"cephVersion": image}}


def _toolbox(spec: CephClusterSpec) -> Json:
    if not spec.enable_toolbox:
        return {"enabled": False}
    placement = rook_placement(spec.cluster.placement.all)
    affinity = compact({"nodeAffinity": placement.pop("nodeAffinity", None)})
    return compact({"enabled": True, "affinity": affinity, **placement})


def _monitoring(spec: CephClusterSpec) -> Json:
    if not spec.enable_monitoring:
        return {"monitoring": {"enabled": False}}
    settings = spec.monitoring
    values: Json = {"enabled": True, "createPrometheusRules": settings.alert_rules}
    values |= compact({"interval": settings.interval})
    if not settings.labels:
        return {"monitoring": values}
    return {
        "monitoring": values | {"prometheusRule": {"labels": settings.labels}},
        "cephClusterSpec": {"labels": {"monitoring": settings.labels}},
    }
