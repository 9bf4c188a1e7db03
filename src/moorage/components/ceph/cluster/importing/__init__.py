"""Guesses a Ceph cluster's manifest from a release of its chart."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base import credentials
from moorage.base.notices import note, warning
from moorage.base.objects import Json
from moorage.base.units import split_image
from moorage.components.ceph import versions
from moorage.components.ceph.cluster.importing import daemons, pools
from moorage.components.shared import importing
from moorage.components.shared.importing import Guess, Importer, Running, variable_for
from moorage.components.shared.version_line import minor
from moorage.manifest.secret_value import REDACTED
from moorage.manifest.tree import format_path

_COPIED = {
    "operatorNamespace": "operatorNamespace",
    "enableDashboard": "cephClusterSpec.dashboard.enabled",
    "dashboard.tls": "cephClusterSpec.dashboard.ssl",
    "dashboard.urlPrefix": "cephClusterSpec.dashboard.urlPrefix",
    "dashboard.port": "cephClusterSpec.dashboard.port",
    "enableToolbox": "toolbox.enabled",
    "enableMonitoring": "monitoring.enabled",
    "monitoring.alertRules": "monitoring.createPrometheusRules",
    "monitoring.interval": "monitoring.interval",
    "monitoring.labels": "cephClusterSpec.labels.monitoring",
}


def _guess(running: Running) -> Iterator[Guess]:
    yield from _image(running)
    yield from running.copied(_COPIED)
    if (name := running.value("clusterName") or running.namespace) != running.name:
        yield Guess({"helmValues.clusterName": name})
    if not any(running.value("cephClusterMetadata", {}).values()):
        yield Guess({}, ("cephClusterMetadata",))  # the object's own labels restart nothing
    yield from daemons.guesses(running)
    yield from _ceph_config(running)
    yield from pools.guesses(running)


def _image(running: Running) -> Iterator[Guess]:
    image, notice = running.value("cephImage"), None
    may_differ_at: tuple[str, ...] = ()
    if older := running.value("cephClusterSpec.cephVersion", {}):
        # The charts from 1.19 write this after cephImage, so it is what the daemons run.
        repository, tag = split_image(str(older.get("image", "")))
        image = older | {"repository": repository, "tag": tag}
        has_both = versions.has_image_value(running.releases[0].version)
        if has_both and tag and older.keys() <= {"image", "allowUnsupported"}:
            may_differ_at = ("cephImage", "cephClusterSpec.cephVersion")
            said = "is taken from cephClusterSpec.cephVersion, and the toolbox follows it too"
            notice = note("spec.cephImage", said)
    repository = image["repository"]
    registry = importing.registry_of(repository, "ceph/ceph")
    fields: Json = {"imageRegistry": registry} if registry else {"cephImage.repository": repository}
    fields["cephImage.allowUnsupported"] = bool(image.get("allowUnsupported"))
    # The tag is here too, since the settled paths must not get our default.
    yield Guess(fields | {"cephImage.tag": image["tag"]}, may_differ_at, notice)
    yield Guess({"cephImage.tag": image["tag"]}, stays=True)


def _ceph_config(running: Running) -> Iterator[Guess]:
    for section, options in running.value("cephClusterSpec.cephConfig", {}).items():
        for option, value in (options or {}).items():
            if credentials.holds_one(value, option):
                yield _credential(running, section, option)
            else:
                yield Guess({format_path(("cephConfig", section, option)): value})


def _credential(running: Running, section: str, option: str) -> Guess:
    found_at, moved_to = (
        format_path(("cephClusterSpec", key, section, option))
        for key in ("cephConfig", "cephConfigFromSecret")
    )
    if minor(running.releases[0].version) < (1, 17):
        said = f"is a credential, which this Rook cannot read from a Secret. It is {REDACTED} here"
        fix = f"Until Rook is at 1.17, write it back in and add '{option}' to metadata.public"
        notice = warning(f"spec.helmValues.{found_at}", said, fix)
        return Guess({f"helmValues.{found_at}": REDACTED}, (found_at,), notice)
    key = variable_for(section, option)
    secret = f"{running.name}-{key.lower().replace('_', '-')}"
    literal = f'--from-literal=value="${key}"'
    command = f"kubectl create secret generic {secret} -n {running.namespace} {literal}"
    said = f"takes the place of the credential that stands in clear at {found_at}"
    notice = note(f"spec.helmValues.{moved_to}", said, f"Make it before you apply:\n  {command}")
    reference = {"name": secret, "key": "value"}
    return Guess({f"helmValues.{moved_to}": reference}, (found_at, moved_to), notice)


IMPORTER = Importer(
    guess=_guess,
    chart="rook-ceph-cluster",
    repository=versions.REPOSITORY,
    version_prefix="v",
    older_charts=versions.OLDER_CHARTS,
    exact=True,
)
