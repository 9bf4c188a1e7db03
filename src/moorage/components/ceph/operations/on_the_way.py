"""What a manifest for the last version must say otherwise to be valid on an earlier one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from moorage.base.objects import Json, dig
from moorage.base.trees import without
from moorage.base.units import split_image
from moorage.components.ceph import versions
from moorage.components.ceph.cluster import observed
from moorage.components.ceph.cluster.spec import ClusterManifest
from moorage.components.ceph.operator.build import images
from moorage.components.ceph.operator.spec import OperatorManifest
from moorage.components.shared import common
from moorage.components.shared.version_line import minor

# These belong to the last step. The earlier ones run what their charts bring.
_OPERATOR_PINS = ("image.tag", "csi.cephcsi.tag")
_CEPH_PINS = ("cephImage", "cephClusterSpec.cephVersion.image")
_KEYS = "cephClusterSpec.security.cephx"
# What the operator's chart still reads under `csi`, once the drivers have their own.
_STILL_READ = {*images.DRIVERS, "installCsiOperator", "serviceMonitor"}


def operator_fields(manifest: OperatorManifest, chart: str) -> Json:
    fields: Json = {"operatorVersion": f"v{chart}"}
    is_early = minor(chart) < versions.DRIVERS_CHART_SINCE
    if is_early and manifest.spec.drivers_helm_values:
        fields["driversHelmValues"] = None
    absent = [versions.DRIVERS_CHART.name] if is_early else []
    return fields | _overrides_without(manifest, _OPERATOR_PINS, absent)


def drivers_note(manifest: OperatorManifest, chart: str) -> str:
    spec = manifest.spec
    if minor(chart) < versions.DRIVERS_CHART_SINCE:
        is_due = spec.drivers_helm_values and not spec.helm_values.get("csi")
        note = "driversHelmValues count only from Rook 1.20. If they take the place of "
        return f"{note}helmValues.csi, keep both until the upgrade has ended" if is_due else ""
    unread = ", ".join(sorted(dig(spec.helm_values, "csi", default={}).keys() - _STILL_READ))
    note = f"Rook 1.20 no longer reads these of helmValues.csi: {unread}. "
    return f"{note}What you still need must be in driversHelmValues" if unread else ""


def cluster_fields(manifest: ClusterManifest, chart: str, image: str, live: Json) -> Json:
    """For exactly this image of Ceph, with the keys as they are."""
    spec, (repository, tag) = manifest.spec, split_image(image)
    fields: Json = {"helmChartVersion": f"v{chart}", "cephImage.tag": tag}
    if common.mirrored(spec.ceph_image.repository, spec.image_registry) != repository:
        fields |= {"cephImage.repository": repository, "imageRegistry": None}
    if versions.allows_unsupported(live):
        fields["cephImage.allowUnsupported"] = True
    fields["cluster.daemonKeyGeneration"] = observed.asked_generation(live) or None
    # The CRDs of an earlier Rook may have no place for any of these settings.
    held = f"{_KEYS}.daemon" if dig(live, "spec", "security", "cephx") else _KEYS
    return fields | _overrides_without(manifest, (*_CEPH_PINS, held))


def _overrides_without(
    manifest: OperatorManifest | ClusterManifest, paths: Sequence[str], absent: Sequence[str] = ()
) -> Json:
    """`helmValues` and `patches`, if they set one of the paths or patch an absent release."""

    def stripped(values: Json) -> Json:
        return reduce(lambda rest, path: without(rest, tuple(path.split("."))), paths, values)

    spec, fields = manifest.spec, {}
    written = [(patch.target, patch.merge) for patch in spec.patches]
    kept = [(target, stripped(merge)) for target, merge in written if target.name not in absent]
    if kept != written:
        fields["patches"] = [
            {"target": target.as_written(), "merge": merge} for target, merge in kept if merge
        ]
    values = stripped(spec.helm_values)
    return fields if values == spec.helm_values else {**fields, "helmValues": values}
