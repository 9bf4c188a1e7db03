"""Puts the blueprint together."""

from __future__ import annotations

from functools import partial

from moorage.base.objects import dig
from moorage.blueprint import Blueprint, Fact, Facts, HelmRelease
from moorage.components.ceph import crds, pod_settings, rook, versions
from moorage.components.ceph.operator import hazards, object_kinds
from moorage.components.ceph.operator.build import images, teardown
from moorage.components.ceph.operator.build.values import (
    drivers_values,
    has_drivers_chart,
    operator_values,
)
from moorage.components.ceph.operator.spec import OperatorManifest
from moorage.components.shared import common, pods
from moorage.components.shared.patches import patched_release


def offers(manifest: OperatorManifest) -> list[Fact]:
    return [rook.fact(manifest.namespace)]


def build(manifest: OperatorManifest, facts: Facts) -> Blueprint:
    spec, namespace = manifest.spec, manifest.namespace
    chart = versions.chart("rook-ceph", spec.operator_version)
    release = common.release(
        manifest, chart, operator_values(manifest), spec.helm_values, "spec.operatorVersion"
    )
    values = patched_release(release, spec.patches).merged_values
    installs_crds = bool(dig(values, "crds", "enabled"))
    first = teardown.while_running(manifest, values)
    last = teardown.once_stopped(manifest, values)
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=pod_settings.namespaces(manifest),
        stages=common.stages(operator=[release], CSI_drivers=[_drivers(manifest)]),
        outputs={
            "namespace": namespace,
            "helm_release_name": manifest.name,
            "chart_version": chart.version,
            "deployment_name": rook.OPERATOR,
            # Planton's keys. The chart makes no Service for them to name.
            "webhook_service": "",
            "port_forward_command": "",
        },
        needs=(
            versions.needed_kubernetes(spec.operator_version),
            *(() if installs_crds else crds.ROOK),
            *common.needed_pull_secrets(manifest, spec.image_pull_secrets),
            *pods.needs(manifest, spec.pods),
        ),
        provides=crds.ROOK if installs_crds else (),
        resource_fields={rook.OPERATORS: "spec.container.resources"},
        object_kinds=object_kinds.KINDS,
        other_images=None if spec.csi.disable_csi_driver else images.of_drivers,
        rules=(
            hazards.dependent_clusters,
            partial(hazards.drivers_in_use, namespace),
            partial(hazards.upgrade, release),
            hazards.known_keys,
            partial(hazards.dropped_crds, release),
            partial(hazards.provisioners_fit, spec.csi.provisioner_replicas),
            partial(pod_settings.admitted, namespace),
        ),
        byproducts=tuple(query for step in (*first, *last) for query in step.remove),
        teardown=first,
        late_teardown=last,
    )


def _drivers(manifest: OperatorManifest) -> HelmRelease | None:
    spec = manifest.spec
    if spec.csi.disable_csi_driver or not has_drivers_chart(spec):
        return None
    return HelmRelease(
        name=versions.DRIVERS_CHART.name,  # Rook 1.19 marks its Drivers for a release of this name
        namespace=manifest.namespace,
        chart=versions.DRIVERS_CHART,
        values=drivers_values(manifest),
        overrides=spec.drivers_helm_values,
        overrides_field="spec.driversHelmValues",
    )
