"""Archival: the servers copy each closed workflow to a bucket, where it outlasts its retention."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, compact
from moorage.blueprint import Finding, Scene
from moorage.components.shared import common
from moorage.components.temporal import observed
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec import Archival, TemporalSpec

_PATH = "spec.archival"


def uris(spec: TemporalSpec) -> dict[str, str]:
    """By what is archived: `history`, and perhaps `visibility`."""
    if not (archival := spec.archival):
        return {}
    visibility = (archival.visibility_uri or archival.uri) if archival.visibility else None
    return compact({"history": archival.uri, "visibility": visibility})


def _provider(archival: Archival, uri: str) -> Json:
    if uri.startswith("s3:"):
        other = {"endpoint": archival.endpoint, "s3ForcePathStyle": True}
        return {"s3store": {"region": archival.region, **(other if archival.endpoint else {})}}
    if uri.startswith("gs:"):
        return {"gstorage": {"credentialsPath": ""}}  # so the pods' own identity counts
    return {"filestore": {"fileMode": "0660", "dirMode": "0770"}}


def chart_values(spec: TemporalSpec) -> Json:
    """Under `server`."""
    if not (archival := spec.archival):
        return {}
    cluster = {
        kind: {"state": "enabled", "enableRead": True, "provider": _provider(archival, uri)}
        for kind, uri in uris(spec).items()
    }
    defaults = {kind: {"state": "enabled", "URI": uri} for kind, uri in uris(spec).items()}
    return {"archival": cluster, "namespaceDefaults": {"archival": defaults}}


def check(manifest: Temporal) -> Iterator[Notice]:
    if not (archival := manifest.spec.archival):
        return
    schemes = {uri.partition(":")[0] for uri in uris(manifest.spec).values()}
    if "s3" not in schemes:
        yield from common.unused(manifest, "without S3", f"{_PATH}.region", f"{_PATH}.endpoint")
    elif not archival.region:
        yield error(f"{_PATH}.region", "is required for S3")
    if not archival.visibility:
        yield from common.unused(manifest, "while visibility is false", f"{_PATH}.visibilityUri")
    if "file" in schemes:
        cause = "is a folder, so the archive is lost unless every server mounts one shared volume"
        yield warning(f"{_PATH}.uri", cause, "Mount it with a patch of server.additionalVolumes")


def stopping(scene: Scene) -> Iterator[Finding]:
    before, after = observed.config_of(scene.live), observed.config_of(scene.desired)
    if before and after and (stopped := sorted(set(before.archived) - set(after.archived))):
        yield catalogue.STOP_ARCHIVAL.hazard(
            f"the archival of {' and '.join(stopped)} would stop, so closed workflows would be "
            "deleted for good when their retention ends",
            "Keep spec.archival",
        )
