"""The Rook releases that moorage knows, what each runs on, and the steps between them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.base.notices import Notice, warning
from moorage.base.objects import Json, dig
from moorage.base.units import image_tag, version_numbers
from moorage.blueprint import Chart, Hazard, HazardType, KubernetesVersion
from moorage.components.ceph import faults
from moorage.components.shared import upgrading
from moorage.components.shared.version_line import (
    Series,
    Version,
    VersionLine,
    dotted,
    known_faults,
    minor,
    next_minor,
)


@dataclass(frozen=True, kw_only=True)
class RookSeries(Series):
    kubernetes: tuple[int, int]
    """The oldest and newest minor of Kubernetes 1 that it supports."""
    ceph_majors: tuple[int, ...]
    ceph_tag: str
    """The default."""


ROOK = VersionLine(
    (
        RookSeries(
            "1.20.6",
            upgrades_from=(1, 19, 5),  # the first to hand the CSI drivers over to their own chart
            kubernetes=(31, 36),
            ceph_majors=(19, 20),
            ceph_tag="v20.2.4",
        ),
        RookSeries("1.19.10", kubernetes=(30, 35), ceph_majors=(19, 20), ceph_tag="v19.2.6"),
        RookSeries("1.18.11", kubernetes=(29, 34), ceph_majors=(18, 19, 20), ceph_tag="v19.2.3"),
        RookSeries("1.17.9", kubernetes=(28, 33), ceph_majors=(18, 19), ceph_tag="v19.2.3"),
        RookSeries("1.16.6", kubernetes=(27, 32), ceph_majors=(18, 19), ceph_tag="v19.2.3"),
    ),
    migrates_data=True,
)
LINES = {series.minor: series for series in ROOK.series}
CHART_VERSIONS = ROOK.tested
PLANTON_VERSION = "1.16.6"
REPOSITORY = "https://charts.rook.io/release"
# Rook is upgraded one minor version at a time.
OLDER_CHARTS = tuple(f"1.{number}.x" for number in range(7, 16))
DRIVERS_CHART = Chart("ceph-csi-drivers", "1.0.4", "https://ceph.github.io/ceph-csi-operator")

CSI_OPERATOR_SINCE = (1, 18)
DRIVERS_CHART_SINCE = (1, 20)
_MAINTAINED_SINCE = (1, 19)

SKIP_ROOK_VERSION = HazardType(
    "skip-rook-version",
    raised_by="Skipping a minor version of Rook, or going to 1.20 from before 1.19.5",
    effect="Migrations are missed",
)
DOWNGRADE_ROOK = HazardType(
    "downgrade-rook",
    raised_by="A lower Rook version",
    effect="Rook cannot undo what the newer one did",
)


def chart(name: str, version: str) -> Chart:
    return Chart(name, f"v{version}", REPOSITORY)


def has_image_value(version: str) -> bool:
    """From 1.19 the cluster's chart takes `cephImage`, and not `cephClusterSpec.cephVersion`."""
    return minor(version) >= (1, 19)


def needed_kubernetes(version: str) -> KubernetesVersion:
    oldest, newest = LINES[minor(version)].kubernetes
    return KubernetesVersion((1, oldest), f"Rook {version}", (1, newest))


def check_version(path: str, version: str) -> Iterator[Notice]:
    yield from ROOK.check(path, version)
    yield from known_faults(faults.ROOK, path, version)
    if minor(version) in LINES and minor(version) < _MAINTAINED_SINCE:
        message = f"Rook {dotted(minor(version))} is no longer maintained"
        yield warning(path, message, f"Upgrade to {CHART_VERSIONS[0]}, one minor at a time")


def ceph_image(cluster: Json) -> str:
    return str(dig(cluster, "spec", "cephVersion", "image", default=""))


def named_ceph(cluster: Json) -> Version:
    return version_numbers(image_tag(ceph_image(cluster)))


def allows_unsupported(cluster: Json) -> bool:
    return bool(dig(cluster, "spec", "cephVersion", "allowUnsupported"))


def running_ceph(cluster: Json) -> Version:
    """What Rook reports comes first: the spec may name an image that never started."""
    reported = version_numbers(str(dig(cluster, "status", "version", "version", default="")))
    return reported or named_ceph(cluster)


def rook_step(before: str, after: str) -> Iterator[Hazard]:
    old, new = version_numbers(before), version_numbers(after)
    if len(old) < 2 or len(new) < 2:
        return
    change = f"Rook would go from {dotted(old)} to {dotted(new)}"
    following = next_minor(old)
    if ROOK.is_downgrade(old, new):
        loss = f"{change}, but it cannot undo what a newer version did to the daemons and CRDs"
        yield DOWNGRADE_ROOK.hazard(loss, f"Keep {dotted(old)} or newer")
    elif ROOK.skips_a_minor(old, new):
        step = LINES[following].chart if following in LINES else dotted(following)
        loss = f"{change}, and miss the migrations of the minor versions between"
        advice = f"Upgrade the operator and cluster to {step} first"
        yield SKIP_ROOK_VERSION.hazard(
            loss, f"{advice}. {upgrading.ADVICE}" if following in LINES else advice
        )
    elif patch := ROOK.missing_patch(old, new):
        yield SKIP_ROOK_VERSION.hazard(
            f"{change}, but only {dotted(patch)} and later hand the CSI drivers over",
            f"Upgrade the operator and cluster to {LINES[old[:2]].chart} first. {upgrading.ADVICE}",
        )
