"""The changes that lose what an embedded store, or Prometheus, holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base.notices import warning
from moorage.base.objects import Json, Query, Ref, dig, matching, named
from moorage.base.units import image_tag, quantity, version_numbers
from moorage.blueprint import Finding, Rule, Scene
from moorage.components.shared.common import listing
from moorage.components.shared.version_line import is_older
from moorage.components.shared.volume_hazards import (
    claim_changes,
    other_class,
    requested_size,
    start_afresh,
)
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.observed import pod_spec_of
from moorage.components.temporal.storage.embedded import STATEFUL_SETS

_CLAIMS = Query("v1", "PersistentVolumeClaim")


def _pairs(scene: Scene, query: Query) -> Iterator[tuple[Json, Json | None]]:
    desired = {Ref.of(obj): obj for obj in scene.desired}
    return ((obj, desired.get(Ref.of(obj))) for obj in matching(scene.live, [query]))


def _claim_template(stateful_set: Json) -> Json | None:
    template: Json | None = dig(stateful_set, "spec", "volumeClaimTemplates", 0, "spec")
    return template


def _claims(scene: Scene, stateful_set: Json) -> list[Json]:
    namespace, selector = Ref.of(stateful_set).namespace, stateful_set["spec"]["selector"]
    return scene.cluster.find(Query("v1", _CLAIMS.kind, namespace, labels=selector["matchLabels"]))


def _is_within(part: Any, whole: Any) -> bool:
    """Whether a live value is this one with the server's defaults added."""
    if isinstance(part, dict):
        return all(_is_within(value, dig(whole, key)) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole or ()) and all(map(_is_within, part, whole or ()))
    return bool(part == whole or not (part or whole))


def stores(scene: Scene) -> Iterator[Finding]:
    for before, after in _pairs(scene, STATEFUL_SETS):
        if after and before["spec"]["selector"] != after["spec"]["selector"]:
            yield catalogue.REPLACE_BUNDLED_STORE.hazard(
                f"{Ref.of(before)} came with chart 0.x. The embedded store has its name, but "
                "cannot take over its data",
                "Move the data to a database outside the release first",
            )
        elif not _claim_template(before):
            yield from _without_volumes(scene, before, after)
        elif after:
            claims = _claims(scene, before)
            yield from _replicas(before, after, claims)
            yield from _version(before, after)
            yield from _volumes(scene, before, after, claims)


def _without_volumes(scene: Scene, before: Json, after: Json | None) -> Iterator[Finding]:
    """The stores that chart 0.x bundles keep their data inside their pods."""
    ref = Ref.of(before)
    if after is None and not scene.delete_data:
        loss = f"{ref} has no volumes, so its data would go with it"
        yield catalogue.ERASE_UNPERSISTED.hazard(loss, "Copy the data out first", subject=ref)
    elif after and not _is_within(after["spec"]["template"], before["spec"]["template"]):
        loss = f"{ref} has no volumes, and this restarts it empty"
        yield catalogue.ERASE_UNPERSISTED.hazard(loss, "Copy the data out first")
    elif after:
        yield from _replicas(before, after, [])


def _replicas(before: Json, after: Json, claims: list[Json]) -> Iterator[Finding]:
    old, new = (dig(obj, "spec", "replicas", default=1) for obj in (before, after))
    if old != new:  # if it was scaled down by hand, its claims tell how many nodes hold data
        old = max(old, len(claims))
    if new < old:
        yield catalogue.REMOVE_STORE_NODES.hazard(
            f"{Ref.of(before)} would go from {old} nodes to {new}. Rows with no other copy are "
            "lost, and the rest may lose their quorum",
            "Run `nodetool decommission` on the last pods first, one at a time, and afterwards "
            "delete their claims"
            if Ref.of(before).name.endswith("cassandra")
            else "Take that change out. If you only mean to stop it, keep its claims",
        )


def _version(before: Json, after: Json) -> Iterator[Finding]:
    # By name: someone may have put a sidecar before it.
    name = pod_spec_of(after)["containers"][0]["name"]
    own = (named(pod_spec_of(obj)["containers"], name) or {} for obj in (before, after))
    tags = [image_tag(container.get("image", "")) for container in own]
    old, new = map(version_numbers, tags)
    # PostgreSQL's minor releases share one format, in both directions.
    if name == "postgresql" and old[:1] == new[:1]:
        if len({tag.partition("-")[2] for tag in tags}) > 1:
            yield catalogue.CHANGE_STORE_VERSION.hazard(
                f"{Ref.of(before)} would go from {tags[0]} to {tags[1]}. Another base image may "
                "sort text differently, which corrupts indexes",
                f'Set its `version: "{tags[0]}"`, or run REINDEX on each database afterwards',
            )
    elif old[:1] != new[:1] or is_older(new, old):
        yield catalogue.CHANGE_STORE_VERSION.hazard(
            f"{Ref.of(before)} would go from version {tags[0]} to {tags[1]}, which may not read "
            "its files, or may rewrite them with no way back",
            f'Set its `version: "{tags[0]}"`, or take a backup and follow its upgrade guide',
        )


def _volumes(scene: Scene, before: Json, after: Json, claims: list[Json]) -> Iterator[Finding]:
    ref, old, new = Ref.of(before), _claim_template(before) or {}, _claim_template(after) or {}
    size = requested_size(new)
    is_resized = quantity(size) != quantity(requested_size(old))
    if not is_resized and old.get("storageClassName") == new.get("storageClassName"):
        yield from other_class(new, claims)
        return
    yield from claim_changes(f"each volume of {ref.name}", old, new, claims, scene.cluster)
    small = [one for one in claims if quantity(requested_size(one["spec"])) < quantity(size)]
    if small:
        names = " ".join(Ref.of(claim).name for claim in small)
        patch = f'{{"spec":{{"resources":{{"requests":{{"storage":"{size}"}}}}}}}}'
        grow = f"Grow them first:\n  kubectl patch pvc -n {ref.namespace} {names} -p '{patch}'"
        yield catalogue.GROW_VOLUME.hazard(
            f"a StatefulSet does not resize its volumes, so those of {ref.name} would stay "
            f"below {size}",
            start_afresh(small) or grow,
        )
    else:
        yield warning("", f"{ref} is made again, so all its pods restart. Its volumes stay")


def unknown_volumes(scene: Scene) -> Iterator[Finding]:
    known = set(map(Ref.of, scene.live))
    for new in matching(scene.desired, [STATEFUL_SETS]):
        if Ref.of(new) not in known and _claim_template(new) and (claims := _claims(scene, new)):
            yield catalogue.TAKE_VOLUMES.hazard(
                f"{Ref.of(new)} would start on {listing(map(Ref.of, claims))}, and no record says "
                "which versions and shard count made that data",
                "Check them against the manifest yourself, or delete those claims",
            )


def metrics_volume(scene: Scene) -> Iterator[Finding]:
    for before, after in _pairs(scene, _CLAIMS):
        # A claim that named no class got the default one, which is no change.
        if after:
            asked = before["spec"] | {"storageClassName": None}
            what = f"the volume {Ref.of(before).name}"
            yield from claim_changes(what, asked, after["spec"], [before], scene.cluster)


RULES: tuple[Rule, ...] = (stores, unknown_volumes, metrics_volume)
