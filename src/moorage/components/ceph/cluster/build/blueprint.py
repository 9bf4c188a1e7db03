"""Puts the blueprint together."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.objects import Json, Query, Ref, dig, matching, merge
from moorage.blueprint import (
    Blueprint,
    Facts,
    HelmRelease,
    Lookup,
    Need,
    Replaceable,
    Rule,
    TeardownStep,
)
from moorage.components.ceph import crds, pod_settings, rook, versions
from moorage.components.ceph.cluster.build import outputs
from moorage.components.ceph.cluster.build.values import chart_values
from moorage.components.ceph.cluster.hazards import (
    capacity,
    contents,
    daemons,
    disks,
    neighbours,
    pools,
    upgrades,
)
from moorage.components.ceph.cluster.hazards.data import defaults, stores
from moorage.components.ceph.cluster.object_kinds import KINDS
from moorage.components.ceph.cluster.object_kinds.health import (
    WIPE,
    pool_obstacle,
)
from moorage.components.ceph.cluster.operations import recovery, verify
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.components.shared import alerts, common, pods
from moorage.components.shared.patches import patched_release

_CHARTS_DISKS = {"cephClusterSpec": {"storage": {"useAllNodes": True, "useAllDevices": True}}}
_IMMUTABLE = ("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode")


def lookups(manifest: ClusterManifest) -> list[Lookup]:
    return [rook.LOOKUP]


def _release(manifest: ClusterManifest, operator_namespace: str) -> HelmRelease:
    return common.release(
        manifest,
        versions.chart("rook-ceph-cluster", manifest.spec.helm_chart_version),
        chart_values(manifest, operator_namespace),
        manifest.spec.helm_values,
        "spec.helmChartVersion",
    )


def final_values(manifest: ClusterManifest) -> Json:
    """With the patches, for a caller that does not mind where the operator runs."""
    release = _release(manifest, rook.USUAL_NAMESPACE)
    return patched_release(release, manifest.spec.patches).merged_values


def build(manifest: ClusterManifest, facts: Facts) -> Blueprint:
    spec = manifest.spec
    operators = [fact.key for fact in facts.about(rook.TOPIC)]
    operator_namespace = spec.operator_namespace or (
        operators[0] if len(operators) == 1 else rook.USUAL_NAMESPACE
    )
    release = _release(manifest, operator_namespace)
    final = patched_release(release, spec.patches)
    values = final.merged_values
    return Blueprint(
        identity=common.identity(manifest),
        namespaces=pod_settings.namespaces(manifest),
        stages=common.stages(ceph=[release]),
        outputs=outputs.outputs(manifest, values),
        needs=tuple(_needs(manifest, values)),
        provides=tuple(
            Ref(crds.STORAGE_CLASSES.api_version, crds.STORAGE_CLASSES.kind, name)
            for key in outputs.LISTS
            for name in outputs.class_names(values, key)
        ),
        data_holders=tuple(crd.query() for crd in crds.ROOK),
        stores=stores,
        defaults=tuple(defaults(spec)),
        replaceable=(Replaceable(crds.STORAGE_CLASSES, _IMMUTABLE),),
        object_kinds=KINDS,
        resource_fields={crds.CLUSTER.query(): "spec.cluster.resources"},
        other_images=lambda objects: map(
            versions.ceph_image, matching(objects, [crds.CLUSTER.query()])
        ),
        rules=tuple(_rules(manifest, final)),
        first_export_errors=()
        if _allows_all_disks(spec)
        else tuple(disks.unguarded_formatting(merge(_CHARTS_DISKS, values))),
        teardown=_teardown(manifest.namespace),
        verification=partial(verify.checks, manifest, values),
        recovery=partial(recovery.objects, manifest.namespace),
    )


def _needs(manifest: ClusterManifest, values: Json) -> Iterator[Need]:
    spec = manifest.spec
    yield versions.needed_kubernetes(spec.helm_chart_version)
    yield from crds.ROOK
    yield from pods.needs(manifest, spec.pods)
    for crd, *switch in (
        (common.SERVICE_MONITOR, "monitoring", "enabled"),
        (alerts.PROMETHEUS_RULE, "monitoring", "createPrometheusRules"),
        (crds.SNAPSHOT_CLASS, "cephBlockPoolsVolumeSnapshotClass", "enabled"),
        (crds.SNAPSHOT_CLASS, "cephFileSystemVolumeSnapshotClass", "enabled"),
    ):
        if dig(values, *switch):
            yield crd
    for path, name in spec.cluster.claim_classes():
        yield from common.needed_storage_class(name, path)


def _allows_all_disks(spec: CephClusterSpec) -> bool:
    override = dig(spec.helm_values, "cephClusterSpec", "storage", "useAllDevices")
    return bool(spec.cluster.storage.use_all_devices) or override is True


def _rules(manifest: ClusterManifest, release: HelmRelease) -> Iterator[Rule]:
    spec, namespace = manifest.spec, manifest.namespace
    if not _allows_all_disks(spec):
        yield disks.unasked_formatting
    yield from (disks.selection, disks.beyond_selection, disks.encryption, disks.device_sets)
    yield from (daemons.identity, daemons.mons, daemons.network, daemons.armed_cleanup)
    yield from (pools.removed, pools.layouts, pools.protection)
    yield from (capacity.usable_share, capacity.enough_nodes, daemons.protocol)
    yield from (neighbours.other_clusters, neighbours.default_class)
    yield from (partial(neighbours.operator, release), partial(neighbours.drivers, release))
    yield from (partial(upgrades.rook_version, release), upgrades.ceph_version)
    yield from (partial(upgrades.operator_knows_ceph, release), upgrades.key_rotation)
    yield partial(upgrades.lowered_key_generation, release)
    if not manifest.gives("spec.cephImage.tag") and not any(
        dig(given, "cephImage", "tag") or dig(given, "cephClusterSpec", "cephVersion", "image")
        for given in release.users_values.values()
    ):
        yield upgrades.omitted_ceph_version
    yield from (partial(contents.destruction, namespace), partial(pod_settings.admitted, namespace))


def _teardown(namespace: str) -> tuple[TeardownStep, ...]:
    """The release goes only after these: it holds rights that Rook needs for them."""

    def made(api_version: str, kind: str, app: str) -> Query:
        return Query(api_version, kind, namespace, labels={"app": f"rook-ceph-{app}"})

    return (
        TeardownStep(
            remove=(crds.OBJECT_STORE.query(), crds.SUBVOLUME_GROUP.query()), obstacle=pool_obstacle
        ),
        TeardownStep(
            remove=(crds.FILESYSTEM.query(), crds.BLOCK_POOL.query()), obstacle=pool_obstacle
        ),
        TeardownStep(remove=(crds.STORAGE_CLASSES, crds.SNAPSHOT_CLASS.query())),
        # Set this late, because the policy turns off Rook's own checks for images and buckets.
        TeardownStep(
            delete_data_patch=(crds.CLUSTER.query(), WIPE),
            remove=(crds.CLUSTER.query(),),
            await_gone=tuple(made("v1", "Pod", app) for app in ("mon", "mgr", "osd")),
            await_jobs=made("batch/v1", "Job", "cleanup"),
        ),
    )
