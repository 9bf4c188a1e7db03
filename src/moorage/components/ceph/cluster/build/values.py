"""The cluster chart's values."""

from __future__ import annotations

from moorage.base.objects import Json, compact, dig, merge
from moorage.components.ceph import versions
from moorage.components.ceph.cluster.build.daemons import daemon_values, rook_placement
from moorage.components.ceph.cluster.build.pools import object_metadata, pool_values
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.components.ceph.pod_settings import pod_labels
from moorage.components.shared import common
from moorage.components.shared.version_line import minor

_RULE_LABELS = ("prometheus", "role")  # the chart sets these, and a Prometheus may select by them


def chart_values(manifest: ClusterManifest, operator_namespace: str) -> Json:
    spec = manifest.spec
    values = {
        "clusterName": manifest.name,
        "operatorNamespace": operator_namespace,
        "cephClusterSpec": daemon_values(spec) | {"labels": _daemon_labels(manifest)},
        "toolbox": _toolbox(manifest),
        **pool_values(manifest),
    }
    if minor(spec.helm_chart_version) >= (1, 19):  # an older chart has no such value
        # So that a stray `helm uninstall` leaves the mons and OSDs running.
        keep = {"annotations": {"helm.sh/resource-policy": "keep"}}
        values["cephClusterMetadata"] = merge(object_metadata(manifest), keep)
    return merge(merge(values, _image(spec)), _monitoring(manifest))


def _image(spec: CephClusterSpec) -> Json:
    """In exactly one form: given both, the daemons follow one and the toolbox the other."""
    repository = common.mirrored(spec.ceph_image.repository, spec.image_registry)
    allowed = spec.ceph_image.allow_unsupported
    if versions.has_image_value(spec.helm_chart_version):
        image = {"repository": repository, "tag": spec.ceph_tag, "allowUnsupported": allowed}
        return {"cephImage": image}
    image = {"image": f"{repository}:{spec.ceph_tag}", "allowUnsupported": allowed}
    return {"cephClusterSpec": {"cephVersion": image}}


def image_in(values: Json, chart: str) -> str:
    """The image that the daemons get from these values of that chart."""
    own = dig(values, "cephClusterSpec", "cephVersion", "image", default="")
    if own or not versions.has_image_value(chart):
        return str(own)
    return f"{dig(values, 'cephImage', 'repository')}:{dig(values, 'cephImage', 'tag')}"


def _daemon_labels(manifest: ClusterManifest) -> Json:
    """In Rook `all` wins over `monitoring`, so it leaves out what the monitors need otherwise."""
    spec = manifest.spec
    monitoring = spec.monitoring.labels if spec.enable_monitoring else {}
    everywhere = {
        key: value
        for key, value in pod_labels(manifest, spec.pods).items()
        if monitoring.get(key, value) == value
    }
    return compact({"all": everywhere, "monitoring": monitoring})


def _toolbox(manifest: ClusterManifest) -> Json:
    spec = manifest.spec
    if not spec.enable_toolbox:
        return {"enabled": False}
    placement = rook_placement(spec.cluster.placement.all)
    affinity = compact({"nodeAffinity": placement.pop("nodeAffinity", None)})
    pod = {
        "labels": pod_labels(manifest, spec.pods),
        "priorityClassName": spec.pods.priority_class_name,
        "affinity": affinity,
    }
    return compact({"enabled": True, **pod, **placement})


def _monitoring(manifest: ClusterManifest) -> Json:
    if not manifest.spec.enable_monitoring:
        return {"monitoring": {"enabled": False}}
    settings = manifest.spec.monitoring
    labels = {
        key: value
        for key, value in common.chart_labels(manifest).items()
        if key not in _RULE_LABELS
    }
    values = {
        "enabled": True,
        "createPrometheusRules": settings.alert_rules,
        "interval": settings.interval,
        "prometheusRule": {"labels": labels | settings.labels},
    }
    return {"monitoring": compact(values)}
