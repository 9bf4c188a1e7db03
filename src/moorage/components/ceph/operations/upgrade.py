"""For each minor of Rook: the operator, then each cluster's chart. Ceph and its keys come last."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from moorage.base.objects import Json, Ref
from moorage.base.units import image_tag, split_image, version_numbers
from moorage.blueprint import ClusterView
from moorage.blueprint.operations import Move
from moorage.components.ceph import crds, faults, rook, versions
from moorage.components.ceph.cluster import observed, reported
from moorage.components.ceph.cluster.build.blueprint import final_values
from moorage.components.ceph.cluster.build.values import image_in
from moorage.components.ceph.cluster.spec import CephClusterSpec, ClusterManifest
from moorage.components.ceph.operations import on_the_way
from moorage.components.ceph.operator import hazards
from moorage.components.ceph.operator.spec import OperatorManifest, RookOperatorSpec
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed, Upgrader
from moorage.components.shared.version_line import Version, dotted, minor, next_minor
from moorage.errors import MoorageError
from moorage.manifest.envelope import Manifest

# Rook reads Ceph's health once a minute, so this is five readings.
SOAK_SECONDS = 300
# The turns within one minor version of Rook.
_OPERATOR, _CHART, _CEPH = range(3)

Placed = tuple[tuple[Version, int], Move]
"""A step, after what sorts it: Rook's minor version, and the turn within that."""


def moves(manifests: Sequence[Manifest[Any]], installed: Installed) -> list[Move]:
    present = [manifest for manifest in manifests if common.identity(manifest) in installed.charts]
    clusters = [one for one in present if isinstance(one.spec, CephClusterSpec)]
    placed: list[Placed] = []
    for operator in (one for one in present if isinstance(one.spec, RookOperatorSpec)):
        if charts := _charts(operator, operator.spec.operator_version, installed):
            served = rook.served(installed.cluster.find, operator.namespace)
            _refuse_clusters_left_out(served, clusters)
            placed += _of_operator(operator, charts)
    for cluster in clusters:
        placed += _of_cluster(cluster, installed)
    return [move for _, move in sorted(placed, key=lambda item: item[0])]


def _charts(manifest: Manifest[Any], wanted: str, installed: Installed) -> list[str]:
    """Those to apply in turn. None for a downgrade, which a hazard refuses."""
    identity = common.identity(manifest)
    old, new = version_numbers(installed.charts[identity]), version_numbers(wanted)
    if not old or old >= new:
        return []
    if old[:2] < new[:2] and next_minor(old) not in versions.LINES:
        raise MoorageError(
            f"{identity} runs Rook {dotted(old)}, and moorage knows no chart before "
            f"{dotted(min(versions.LINES))}. Take it that far with Helm, one minor at a time"
        )
    return [*versions.ROOK.charts_between(old, new), wanted.removeprefix("v")]


def _refuse_clusters_left_out(served: Sequence[Json], clusters: Sequence[ClusterManifest]) -> None:
    namespaces = {cluster.namespace for cluster in clusters}
    if others := [ref for ref in map(Ref.of, served) if ref.namespace not in namespaces]:
        raise MoorageError(
            f"the operator also runs the Ceph cluster {common.listing(others)}, whose daemons "
            "each step would restart with nothing to upgrade its chart or check it. Nothing was "
            "written.\nAdd its manifest to this command. If Helm installed it, first take it over "
            "with `moorage import` and `apply --adopt`. To upgrade it by other means, raise "
            "operatorVersion with `apply`, one minor at a time"
        )


def _of_operator(manifest: OperatorManifest, charts: Sequence[str]) -> Iterator[Placed]:
    for chart in charts:
        fields = {} if chart == charts[-1] else on_the_way.operator_fields(manifest, chart)
        note = on_the_way.drivers_note(manifest, chart) if chart in (charts[0], charts[-1]) else ""
        move = Move(common.identity(manifest), f"go to Rook {chart}", fields, note=note)
        yield (minor(chart), _OPERATOR), move


def _of_cluster(manifest: ClusterManifest, installed: Installed) -> Iterator[Placed]:
    identity, last = common.identity(manifest), manifest.spec.helm_chart_version.removeprefix("v")
    values = final_values(manifest)
    wanted = image_in(values, last)
    generation = observed.asked_generation({"spec": values.get("cephClusterSpec")})
    live = next(iter(installed.cluster.find(crds.CLUSTER.query(manifest.namespace))), {})
    image, chart = versions.ceph_image(live) or wanted, installed.charts[identity]
    rotates = bool(live) and generation > observed.asked_generation(live)

    def step(turn: int, title: str, *, is_last: bool = False) -> Placed:
        fields = {} if is_last else on_the_way.cluster_fields(manifest, chart, image, live)
        return (minor(chart), turn), Move(identity, title, fields, SOAK_SECONDS)

    for following in _charts(manifest, last, installed):
        if tag := _ceph_needed_for(following, image, wanted):
            image = f"{split_image(wanted)[0]}:{tag}"
            yield step(_CEPH, f"go to Ceph {tag}")
        chart = following
        is_last = chart == last and image == wanted and not rotates
        yield step(_CHART, f"go to chart {chart}", is_last=is_last)
    chart = last
    if image != wanted:
        new_keys = ", with new daemon keys" if rotates else ""
        yield step(_CEPH, f"go to Ceph {image_tag(wanted)}{new_keys}", is_last=True)
    elif rotates:
        yield step(_CEPH, "make new daemon keys", is_last=True)


def _ceph_needed_for(chart: str, image: str, wanted: str) -> str:
    """The tag to go to first, if that Rook no longer manages the image's Ceph. Else empty."""
    oldest = versions.LINES[minor(chart)].ceph_majors[0]
    running, target = (version_numbers(image_tag(one)) for one in (image, wanted))
    if not running or running[0] >= oldest:
        return ""
    if target[:1] == (oldest,) and faults.has_old_keys(target):
        return split_image(wanted)[1]
    before = max((line for line in versions.LINES if line < minor(chart)), default=minor(chart))
    return versions.LINES[before].ceph_tag


def obstacle(manifest: Manifest[Any], cluster: ClusterView) -> str:
    """Errors about old keys are let through, since the last step is what mends them."""
    if isinstance(manifest.spec, RookOperatorSpec):
        affected = rook.served(cluster.find, manifest.namespace)
    else:
        affected = cluster.find(crds.CLUSTER.query(manifest.namespace))
    for ceph in affected:
        errors = reported.errors(ceph) - observed.CLEARED_BY_ROTATION
        if names := errors | (reported.DEGRADED & reported.checks(ceph).keys()):
            ref = Ref.of(ceph)
            return (
                f"the Ceph cluster {ref.namespace}/{ref.name} reports {', '.join(sorted(names))}, "
                "so it cannot spare the daemons that an upgrade restarts"
            )
    return ""


UPGRADER = Upgrader(
    moves=moves,
    solves=(versions.SKIP_ROOK_VERSION, hazards.CEPH_TOO_OLD),
    obstacle=obstacle,
    together=True,
)
