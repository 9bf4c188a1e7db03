"""The changes that lose a cache, and a Secret that holds no credential."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from moorage.base.notices import error, warning
from moorage.base.objects import Query, Ref, dig, matching
from moorage.blueprint import Finding, Hazard, Scene
from moorage.components.github_runners.scale_set.build.credential import APP_KEYS, TOKEN_KEY
from moorage.components.github_runners.scale_set.hazards import catalogue
from moorage.components.shared.volume_hazards import CHANGE_STORAGE_CLASS, claim_changes
from moorage.errors import AccessDenied

CLAIMS = Query("v1", "PersistentVolumeClaim")
_START_EMPTY = (
    "Keep it as it is, or start an empty volume: give it a new name, and allow delete-cache"
)


def caches(scene: Scene) -> Iterator[Finding]:
    if scene.destroying:
        return
    for claim in matching(scene.live, [CLAIMS]):
        ref = Ref.of(claim)
        after = scene.after(Query("v1", ref.kind, name=ref.name))
        if not scene.cluster.find(Query("v1", ref.kind, ref.namespace, ref.name)):
            continue  # only the record still knows it, so its data is gone already
        if after is None:
            yield catalogue.DELETE_CACHE.hazard(
                f"the volume {ref.name} would be deleted, with all that it caches",
                "Keep it under persistentVolumes with its name, unless the cache may go",
                subject=ref,
            )
            continue
        # A claim that names no class got the default one, and keeps it.
        wanted = {"storageClassName": claim["spec"].get("storageClassName")} | after["spec"]
        what = f"the volume {ref.name}"
        for found in claim_changes(what, claim["spec"], wanted, [claim], scene.cluster):
            # The claim is our own object, so the server would refuse the change even if allowed.
            if isinstance(found, Hazard) and found.name == CHANGE_STORAGE_CLASS.name:
                yield replace(found, advice=_START_EMPTY)
            else:
                yield found
        if claim["spec"]["accessModes"] != wanted["accessModes"]:
            yield catalogue.CHANGE_ACCESS_MODES.hazard(
                f"the access modes of the volume {ref.name} are fixed once it exists",
                _START_EMPTY,
            )


def credential_keys(secret: Ref, scene: Scene) -> Iterator[Finding]:
    """For the user's Secret, which may hold either kind of credential."""
    try:
        found = scene.cluster.find(Query("v1", "Secret", secret.namespace, secret.name))
    except AccessDenied:
        return  # preflight says that it went unchecked
    keys = set(dig(found, 0, "data", default={}))
    if found and not scene.destroying and TOKEN_KEY not in keys and not keys >= set(APP_KEYS):
        report = warning if scene.sandbox else error
        yield report(
            "spec.github.existingSecretName",
            f"{secret} holds neither {TOKEN_KEY} nor all of {', '.join(APP_KEYS)}",
        )
