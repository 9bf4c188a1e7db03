"""Whether the manifest's Ceph goes with its Rook."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.base.units import image_tag, version_numbers
from moorage.components.ceph import faults, versions
from moorage.components.ceph.cluster.spec import CephClusterSpec
from moorage.components.shared.patches import given_to_the_chart
from moorage.components.shared.version_line import Version, is_older, known_faults, minor

_TAG = "spec.cephImage.tag"
_ROOK_ROTATES_SINCE = (1, 18)
_CEPH_ROTATES_SINCE = (19, 2, 3)


def _tag(spec: CephClusterSpec) -> tuple[str, str]:
    """The field that gives the daemons their tag, and that tag."""
    if versions.has_image_value(spec.helm_chart_version):
        tags = given_to_the_chart(spec, "cephImage", "tag")
    else:
        images = given_to_the_chart(spec, "cephClusterSpec", "cephVersion", "image")
        tags = {field: image and image_tag(str(image)) for field, image in images.items()}
    field, tag = [(_TAG, None), *tags.items()][-1]
    return (field, str(tag)) if tag else (_TAG, spec.ceph_tag)


def check_versions(spec: CephClusterSpec) -> Iterator[Notice]:
    rook = spec.helm_chart_version
    yield from versions.check_version("spec.helmChartVersion", rook)
    if minor(rook) not in versions.LINES:
        return
    path, tag = _tag(spec)
    ceph = version_numbers(tag)
    for field, given in given_to_the_chart(spec, "cephClusterSpec", "cephVersion").items():
        if given and versions.has_image_value(rook):
            cause = "would silently win over spec.cephImage, but not for the toolbox"
            yield error(field, cause, "Use spec.cephImage")
    if len(ceph) < 3:
        message = f"{tag} is no full version, so daemons may come to run different ones"
        yield warning(path, message, f"Use a tag such as {versions.LINES[minor(rook)].ceph_tag}")
    yield from _rotation(spec, ceph)
    if not ceph:
        return
    majors = versions.LINES[minor(rook)].ceph_majors
    supported = f"Rook {rook} supports Ceph {', '.join(map(str, majors))}"
    if ceph[0] < majors[0]:
        yield error(path, f"{supported}, not {ceph[0]}")
    elif ceph[0] > majors[-1] and not spec.ceph_image.allow_unsupported:
        yield error(path, f"{supported}, not {ceph[0]}", "Upgrade Rook first")
    else:
        yield from known_faults(faults.CEPH, path, tag)
        yield from faults.old_keys_warning(path, ceph)
        yield from against_rook(spec, rook)


def against_rook(spec: CephClusterSpec, rook: str) -> Iterator[Notice]:
    """For the chart, which chooses the type of the CSI keys, and for the operator."""
    if minor(spec.helm_chart_version) not in versions.LINES:
        return
    path, tag = _tag(spec)
    yield from faults.bad_pair(
        path,
        version_numbers(rook),
        version_numbers(tag),
        allowed=spec.ceph_image.allow_unsupported,
        otherwise=". Until then, name a Ceph before v19.2.6 or v20.2.4. If the pair runs "
        "already, set cephImage.allowUnsupported: true while you upgrade Rook",
    )


def _rotation(spec: CephClusterSpec, ceph: Version) -> Iterator[Notice]:
    is_too_old = minor(spec.helm_chart_version) < _ROOK_ROTATES_SINCE or is_older(
        ceph, _CEPH_ROTATES_SINCE
    )
    if spec.cluster.daemon_key_generation and is_too_old:
        yield error(
            "spec.cluster.daemonKeyGeneration",
            "would rotate nothing: that takes Rook 1.18 and Ceph 19.2.3",
            "Remove it until you have upgraded",
        )
