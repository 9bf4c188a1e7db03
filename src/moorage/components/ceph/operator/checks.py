"""Rules that span several fields."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.base.notices import Notice, error, no_effect
from moorage.components.ceph import rook, versions
from moorage.components.ceph.operator.build.values import has_drivers_chart
from moorage.components.ceph.operator.spec import Csi, OperatorManifest, RookOperatorSpec
from moorage.components.ceph.pod_settings import check_pods
from moorage.components.shared import common
from moorage.components.shared.version_line import minor
from moorage.manifest import shapes
from moorage.manifest.envelope import Manifest

_NAME_LIMIT = 63


def check(manifest: OperatorManifest) -> Iterator[Notice]:
    spec = manifest.spec
    yield from versions.check_version("spec.operatorVersion", spec.operator_version)
    yield from common.check_chart_overrides(manifest, spec.helm_values)
    yield from check_pods(manifest, spec.pods)
    yield from _unreached_pods(spec)
    if spec.csi.disable_csi_driver:
        settings = (key for key in shapes.fields_of(Csi) if key != "disableCsiDriver")
        paths = [*(f"spec.csi.{key}" for key in settings), "spec.driversHelmValues"]
        yield from common.unused(manifest, "while spec.csi.disableCsiDriver is true", *paths)
        return
    yield from _names(manifest)
    if not has_drivers_chart(spec):
        reason = "before Rook 1.20: the drivers are set by `csi` in spec.helmValues"
        yield from common.unused(manifest, reason, "spec.driversHelmValues")
    if minor(spec.operator_version) == (1, 18) and not spec.csi.enable_csi_host_network:
        reason = "on Rook 1.18, which does not pass it to the CSI operator"
        yield no_effect("spec.csi.enableCsiHostNetwork", reason)


def _unreached_pods(spec: RookOperatorSpec) -> Iterator[Notice]:
    has_csi_operator = minor(spec.operator_version) >= versions.CSI_OPERATOR_SINCE
    operator = ["the CSI operator"] if has_csi_operator else []
    provisioners, plugins = ["the CSI provisioners"], ["the CSI node plugins"]
    if spec.csi.disable_csi_driver:
        provisioners = plugins = []
    has_own_chart = has_drivers_chart(spec)
    for key, given, unreached in (
        ("labels", spec.pods.labels, operator + (provisioners if has_own_chart else [])),
        (
            "annotations",
            spec.pods.annotations,
            operator + provisioners + ([] if has_own_chart else plugins),
        ),
        ("priorityClassName", spec.pods.priority_class_name, [] if has_own_chart else operator),
    ):
        if given and unreached:
            reason = f"on {' or '.join(unreached)}: the charts have no value for it"
            yield no_effect(f"spec.pods.{key}", reason)


def _names(manifest: OperatorManifest) -> Iterator[Notice]:
    longest = rook.driver_name(manifest.namespace, "cephfs")
    if minor(manifest.spec.operator_version) >= versions.CSI_OPERATOR_SINCE:
        longest += "-ctrlplugin"  # the CSI operator makes a label value of this
    if (excess := len(longest) - _NAME_LIMIT) > 0:
        message = f"is part of the name {longest}, which is limited to {_NAME_LIMIT} characters"
        fix = f"Use at most {len(manifest.namespace) - excess} characters"
        yield error("spec.namespace", message, fix)
    if manifest.name == versions.DRIVERS_CHART.name:
        yield error("metadata.name", "is the name of the CSI drivers' release", "Choose another")


def cross_check(manifest: OperatorManifest, others: Sequence[Manifest[Any]]) -> Iterator[Notice]:
    for other in others:
        if other.kind == manifest.kind:
            yield error(
                "metadata.name",
                f"{other.name} is a Rook operator too, and both would own the same ClusterRoles",
                "Keep one: it serves every namespace",
            )
