"""Changes that part the servers or Keepers from their volumes."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, Ref, dig, labels_of
from moorage.blueprint import Finding, Scene
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.build.pods import KIND_LABEL
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.hazards.catalogue import (
    KEEP,
    PATCH,
    RESTORE_REPLICAS,
    to_set,
)
from moorage.components.clickhouse.server.object_kinds.keeper_roll import restarts_pods
from moorage.components.clickhouse.server.object_kinds.restarts import restarts
from moorage.components.clickhouse.server.observed import Observed, claim_names, pair
from moorage.components.clickhouse.server.observed.hosts import LOG_FOLDER, Host, successors
from moorage.components.clickhouse.server.spec import KEEPERS
from moorage.components.shared.common import listing
from moorage.components.shared.volume_hazards import claim_changes

_CLAIM = "PersistentVolumeClaim"


def changes(scene: Scene) -> Iterator[Finding]:
    for crd in (INSTALLATION, KEEPER):
        before, after = pair(scene, crd)
        if before and after:
            pairs = successors(before.hosts, after.hosts)
            found = (mount for hosts in pairs for mount in _mounts(before, after, *hosts))
            yield from dict.fromkeys(found)
            yield from _sizes_and_classes(scene, before, pairs)
            yield from _reclaim_policy(before, after, pairs)
            yield from _provisioner(before, after)


def _provisioner(before: Observed, after: Observed) -> Iterator[Finding]:
    """Adopting changes it too, which has been seen to keep the claims."""
    path = ("spec", "defaults", "storageManagement", "provisioner")
    old, new = (dig(one.obj, *path, default="StatefulSet") for one in (before, after))
    if old == "Operator" != new and KIND_LABEL in labels_of(before.obj):
        yield catalogue.MOVE_DATA.hazard(
            f"{_whose(before)} claim would pass from the operator to a StatefulSet that it makes "
            "anew. The data stays only if that mounts the same claim",
            "Let no patch change provisioner: Operator",
        )


def _whose(one: Observed) -> str:
    return "each Keeper's" if one.crd == KEEPER else "each server's"


def _mounts(before: Observed, after: Observed, old: Host, new: Host) -> Iterator[Finding]:
    data, new_data = old.data_claim, new.data_claim
    if data and new_data and data["name"] != new_data["name"]:
        field = f"{KEEPERS if before.crd == KEEPER else 'container'}.claimTemplate"
        is_shared = all(host.data_claim == data for host in before.hosts)
        yield catalogue.RENAME_VOLUMES.hazard(
            f"{_whose(before)} volume comes from the claim template {data['name']}, and would be "
            f"replaced by an empty one from {new_data['name']}",
            to_set({field: data["name"]}) if is_shared else PATCH,
        )
    elif before.crd == KEEPER and not data and (new_data or restarts_pods(before.obj, after.obj)):
        yield catalogue.KEEPER_STARTS_EMPTY.hazard(
            "the running Keeper has no volume, so it restarts empty, and replicated tables turn "
            "read-only",
            f"Allow this, and then {RESTORE_REPLICAS}",
        )
    elif bool(data) != bool(new_data):
        yield catalogue.CHANGE_PERSISTENCE.hazard(
            "turning persistence off detaches the servers from their data"
            if data
            else "turning persistence on replaces pods that hold their data inside",
            to_set({"container.persistenceEnabled": "true" if data else "false"}),
        )
    elif before.crd != KEEPER and not data and restarts(before, after):
        yield catalogue.ERASE_UNPERSISTED.hazard(
            "the servers have no volumes, and this restarts them",
            "Back their tables up, and then allow this",
        )
    for name, folder in old.folders.items():
        if folder != LOG_FOLDER and old.claims[name] != data and new.folders.get(name) != folder:
            yield catalogue.RENAME_VOLUMES.hazard(
                f"the volumes of the claim template {name} would no longer be at {folder}",
                f"{KEEP}. Or move what they hold first, and then allow this",
            )


def _reclaim_policy(
    before: Observed, after: Observed, pairs: list[tuple[Host, Host]]
) -> Iterator[Finding]:
    exposed = {
        name
        for old, new in pairs
        for name, claim in new.claims.items()
        if new.folders[name] != LOG_FOLDER
        and before.retains(old.claims.get(name))
        and not after.retains(claim)
    }
    if exposed:
        yield catalogue.VOLUMES_NOT_RETAINED.hazard(
            f"{_whose(before)} volume from {', '.join(sorted(exposed))} would no longer be marked "
            "Retain, so the operator would delete it when its host is removed",
            "Let no patch change or remove reclaimPolicy: Retain",
        )


def _sizes_and_classes(
    scene: Scene, before: Observed, pairs: list[tuple[Host, Host]]
) -> Iterator[Finding]:
    for name in dict.fromkeys(name for old, _ in pairs for name in old.claims):
        both = [(old, new) for old, new in pairs if name in old.claims and name in new.claims]
        if not both:
            continue
        made = {old.claim_name(name) for old, _ in both}
        claims = [
            one for one in scene.cluster.find(before.made(_CLAIM)) if Ref.of(one).name in made
        ]
        old, new = (host.claims[name] for host in both[0])
        what = f"{_whose(before)} volume" + ("" if old == both[0][0].data_claim else f" {name}")
        if "spec" in new:  # else another object defines it
            yield from claim_changes(what, old.get("spec", {}), new["spec"], claims, scene.cluster)


def kept_volumes(scene: Scene) -> Iterator[Finding]:
    """With no installation and no record, the volumes themselves say what they hold."""
    before, after = pair(scene, INSTALLATION)
    if before or not after:
        return
    claims = scene.cluster.find(after.made(_CLAIM))
    if left_out := [Ref.of(claim) for claim in claims if not after.is_current(claim)]:
        loss = (
            f"the kept volumes {listing(left_out)} would have no server, and their rows would "
            "be missing"
        )
        advice = f"{to_set(_layout_of_claims(claims))}. Or delete those volumes"
        yield catalogue.REMOVE_SHARDS.hazard(loss, advice)
    elif claims and after.has_volumes:
        refs = sorted(map(Ref.of, claims))
        if {ref.name for ref in refs}.isdisjoint(claim_names(after.obj)):
            field = {"container.claimTemplate": refs[0].name.partition("-chi-")[0]}
            yield catalogue.RENAME_VOLUMES.hazard(
                f"the servers would start on empty volumes, beside the kept {listing(refs)}",
                f"{to_set(field)}. Or delete those volumes",
            )


def _layout_of_claims(claims: list[Json]) -> dict[str, object]:
    def values(label: str) -> set[str]:
        return {labels_of(claim).get(f"{INSTALLATION.group}/{label}", "0") for claim in claims}

    return {
        "cluster.isEnabled": "true",
        "cluster.name": min(values("cluster")),
        "cluster.shardCount": len(values("shard")),
        "cluster.replicaCount": len(values("replica")),
    }


def destruction(scene: Scene) -> Iterator[Finding]:
    """Deleting the object must leave its volumes."""
    if not scene.destroying or scene.delete_data:
        return
    own = [Ref.of(obj) for obj in scene.live if obj["kind"] == INSTALLATION.kind]
    found = (scene.cluster.find(INSTALLATION.query(ref.namespace, ref.name)) for ref in own)
    for live in (Observed(obj) for objects in found for obj in objects):
        if not live.has_volumes:
            loss = "the servers have no volumes, so their data goes with them"
            yield catalogue.ERASE_UNPERSISTED.hazard(loss, "Pass --delete-data if that is meant")
            continue
        label = f"{INSTALLATION.group}/reclaimPolicy"
        claims = scene.cluster.find(live.made(_CLAIM))
        exposed = [c["metadata"]["name"] for c in claims if labels_of(c).get(label) != "Retain"]
        if exposed or not live.retains_volumes:
            first = "" if live.retains_volumes else "Let no patch remove reclaimPolicy: Retain. "
            yield catalogue.VOLUMES_NOT_RETAINED.hazard(
                f"the operator would delete {', '.join(exposed) or 'the volumes'}: "
                "not marked Retain",
                f"{first}Run apply and let it finish, so that the operator marks them",
            )
