"""Version changes of the cluster's chart and of Ceph."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import error, warning
from moorage.base.objects import Ref, dig
from moorage.base.units import image_tag, version_numbers
from moorage.blueprint import Finding, HelmRelease, Scene
from moorage.components.ceph import crds, faults, rook, versions
from moorage.components.ceph.cluster import observed
from moorage.components.ceph.cluster.hazards import catalogue
from moorage.components.ceph.cluster.observed import clusters
from moorage.components.shared.version_line import dotted, is_older


def rook_version(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    if not scene.destroying and (installed := scene.releases.get(release.name)):
        yield from versions.rook_step(installed.version, release.chart.version)


def ceph_version(scene: Scene) -> Iterator[Finding]:
    before, after = clusters(scene)
    if not before or not after or versions.ceph_image(before) == versions.ceph_image(after):
        return
    old = versions.running_ceph(before)
    new = versions.named_ceph(after)
    if is_older(new, old):
        yield catalogue.DOWNGRADE_CEPH.hazard(
            f"Ceph would go from {dotted(old)} to {dotted(new)}, and older "
            "daemons may not read what newer ones wrote",
            f"Set spec.cephImage.tag to v{dotted(old)} or newer",
        )
    if dig(before, "status", "ceph", "health") == "HEALTH_ERR":
        message = "Ceph is in HEALTH_ERR, and Rook upgrades no daemon until that is mended"
        yield warning("spec.cephImage", message)


def operator_knows_ceph(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    """The operator that runs may be of an older patch than the chart."""
    if not (after := scene.after(crds.CLUSTER.query())):
        return
    for operator in scene.staying(rook.OPERATORS):
        version = version_numbers(rook.version_of(operator))
        is_ours = Ref.of(operator).namespace == release.merged_values["operatorNamespace"]
        if is_ours and version != version_numbers(release.chart.version):
            ceph, allowed = versions.named_ceph(after), versions.allows_unsupported(after)
            yield from faults.bad_pair("spec.cephImage.tag", version, ceph, allowed=allowed)


def key_rotation(scene: Scene) -> Iterator[Finding]:
    """Ceph's fix for CVE-2025-30156 covers only the keys that are made after it."""
    before, after = clusters(scene)
    if not before or not after or dig(after, "spec", "external", "enable"):
        return
    old, new = versions.running_ceph(before), versions.named_ceph(after)
    spent = observed.reached_generation(before)
    if faults.has_old_keys(versions.named_ceph(before)):  # so it made keys of the old type
        spent = max(spent, observed.asked_generation(before))
    is_asked = observed.asked_generation(after) > spent
    advice = observed.rotation_advice(spent + 1)
    moves = versions.ceph_image(before) != versions.ceph_image(after)
    if moves and faults.has_old_keys(old) and faults.has_new_keys(new) and not is_asked:
        yield catalogue.UNROTATED_KEYS.hazard(
            f"Ceph would go from {dotted(old)} to {dotted(new)} with its old keys. It would "
            "report HEALTH_ERR, on which the upgrade can stall, and stay open to CVE-2025-30156",
            advice,
        )
    elif observed.reports_old_keys(before) and not is_asked and not observed.is_rotating(before):
        message = "the daemons' keys are of the old type, so Ceph is open to CVE-2025-30156"
        yield warning(observed.FIELD, message, advice)


def lowered_key_generation(release: HelmRelease, scene: Scene) -> Iterator[Finding]:
    before, after = clusters(scene)
    old, new = observed.asked_generation(before), observed.asked_generation(after)
    installed = scene.releases.get(release.name)
    # One that was patched in by hand stays on the object, so leaving it out removes nothing.
    was_ours = installed and observed.asked_generation(
        {"spec": installed.values.get("cephClusterSpec")}
    )
    if after and new < old and (new or was_ours):
        message = f"is {old} in the cluster, and Rook lets it be neither lowered nor removed"
        yield error(observed.FIELD, message, f"Set it to {old}")


def omitted_ceph_version(scene: Scene) -> Iterator[Finding]:
    """Only for a manifest that names no tag: a default never moves a live cluster."""
    before, after = clusters(scene)
    if not before or not after:
        return
    old, new = (image_tag(versions.ceph_image(cluster)) for cluster in (before, after))
    if old != new:
        yield catalogue.OMITTED_VERSION.hazard(
            f"the manifest names no Ceph version, and the default {new} is not the {old} that runs",
            f"Add `cephImage: {{tag: {old}}}` under spec, or name the version you want",
        )
