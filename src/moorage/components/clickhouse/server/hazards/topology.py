"""Changes of names, counts, versions and coordination that lose data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from moorage.base.notices import note, warning
from moorage.base.objects import Ref, dig, matching
from moorage.base.units import image_tag, version_numbers
from moorage.blueprint import Finding, Scene
from moorage.blueprint.workloads import is_ready
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.hazards.catalogue import (
    KEEP,
    PATCH,
    RESTORE_REPLICAS,
    to_set,
)
from moorage.components.clickhouse.server.layout import cluster_name
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.clickhouse.server.observed.hosts import successors, version_of
from moorage.components.clickhouse.server.spec import KEEPERS
from moorage.components.clickhouse.server.spec.values import CLUSTER_NAME
from moorage.components.clickhouse.watching import operators
from moorage.components.shared.version_line import is_older
from moorage.errors import AccessDenied


def servers(scene: Scene) -> Iterator[Finding]:
    _, after = pair(scene, INSTALLATION)
    if after is None:
        return
    for before in map(Observed, matching(scene.live, [INSTALLATION.query()])):
        yield from _names(before, after)
        yield from _counts(before, after)
        yield from _coordination(before, after)
        versions = [
            (version_of(old.pod_template, INSTALLATION), version_of(new.pod_template, INSTALLATION))
            for old, new in successors(before.hosts, after.hosts)
        ]
        for old, new in dict.fromkeys(versions):
            yield from _downgrade("ClickHouse", "version", old, new)


def _clusters(one: Observed) -> list[str]:
    return list(dict.fromkeys(host.cluster for host in one.hosts))


def _names(before: Observed, after: Observed) -> Iterator[Finding]:
    def names(one: Observed) -> str:
        return f"{one.ref.name} (cluster {', '.join(_clusters(one))})"

    old, new = _clusters(before), _clusters(after)
    is_renamed = before.ref.name != after.ref.name
    if is_renamed or set(old) - set(new):
        fields: dict[str, object] = {"clusterName": before.ref.name}
        # With the old name, the cluster gets the name derived from it, unless the manifest has one.
        derived = [cluster_name(one.ref.name) for one in (before, after)]
        if not is_renamed or [*old, *new] != derived:
            fields["cluster.name"] = old[0]
        if before.crd == KEEPER:
            fields = {f"{KEEPERS}.name": before.ref.name, f"{KEEPERS}.clusterName": old[0]}
        is_expressible = len(old) == 1 and re.fullmatch(CLUSTER_NAME, old[0])
        change = f"{before.ref.kind} {names(before)} would become {names(after)}"
        advice = to_set(fields) if is_expressible else PATCH
    elif moved := _renamed_hosts(before, after):
        change, advice = f"the hosts {', '.join(moved[:5])} would get other names", PATCH
    else:
        return
    yield catalogue.RENAME_CLUSTER.hazard(
        f"{change}. Volumes are found by these names, so the new pods would start empty",
        advice,
        subject=before.ref,
    )


def _renamed_hosts(before: Observed, after: Observed) -> list[str]:
    staying = {host.stateful_set for host in after.hosts}
    pairs = successors(before.hosts, after.hosts)
    return [old.stateful_set for old, _ in pairs if old.stateful_set not in staying]


def _counts(before: Observed, after: Observed) -> Iterator[Finding]:
    def shards(one: Observed, cluster: str) -> Counter[int]:
        return Counter(host.place[0] for host in one.hosts if host.cluster == cluster)

    def advice(field: str, count: int) -> str:
        is_plain = len(_clusters(before)) == 1 and len(set(old.values())) == 1
        return to_set({"cluster.isEnabled": "true", field: count}) if is_plain else KEEP

    deleted = "" if before.retains_volumes else ". The operator deletes their volumes"
    for cluster in _clusters(before):
        old = shards(before, cluster)
        new = shards(after, cluster) or shards(after, _clusters(after)[0])
        if len(new) < len(old):
            yield catalogue.REMOVE_SHARDS.hazard(
                f"shards would go from {len(old)} to {len(new)}, and nothing moves the rows "
                f"off a removed shard{deleted}",
                advice("cluster.shardCount", len(old))
                + ". Or copy its rows to the remaining shards first, and then allow this",
            )
        elif len(new) > len(old):
            yield note("spec.cluster.shardCount", "new shards start empty: rows are not rebalanced")
        if fewer := [(old[shard], count) for shard, count in new.items() if count < old[shard]]:
            was, left = fewer[0]
            yield catalogue.REMOVE_REPLICAS.hazard(
                f"replicas would go from {was} to {left}. Tables on the removed "
                f"servers are lost unless their engine is Replicated{deleted}",
                advice("cluster.replicaCount", was)
                + ". Or check system.tables on those servers first, and then allow this",
            )


def _coordination(before: Observed, after: Observed) -> Iterator[Finding]:
    moves = {
        (frozenset(before.nodes_of(old)), frozenset(after.nodes_of(new)))
        for old, new in successors(before.hosts, after.hosts)
    }
    for old, new in (move for move in moves if move[0] and move[0].isdisjoint(move[1])):
        keeper = min(old).partition(".")[0].removeprefix("keeper-")
        yield catalogue.CHANGE_COORDINATION.hazard(
            f"coordination would move from {', '.join(sorted(old))} to "
            f"{', '.join(sorted(new)) or 'nowhere'}. The replication state stays behind, "
            "so replicated tables turn read-only",
            f"Keep one of the old nodes. Or allow this, and then {RESTORE_REPLICAS}",
            subject=Ref(KEEPER.api_version, KEEPER.kind, keeper, before.ref.namespace),
        )


def _downgrade(what: str, field: str, before: str, after: str) -> Iterator[Finding]:
    old, new = version_numbers(before), version_numbers(after)
    if is_older(new, old) or (new and before.partition("-")[0] in ("latest", "head")):
        yield catalogue.DOWNGRADE.hazard(
            f"{what} would go from {before} to {after}, which may not read data that the newer "
            "version wrote",
            to_set({field: f'"{before}"'}),
        )


def _keeper_version(scene: Scene, keeper: Observed) -> str:
    """In mid-roll, a newer version counts once a Keeper has started on it."""
    if len({dig(template, "name") for template in keeper.replica_templates}) == 1:
        return keeper.version
    started = filter(is_ready, scene.cluster.find(keeper.made("Pod")))
    tags = (image_tag(pod["spec"]["containers"][0]["image"]) for pod in started)
    return max([keeper.version, *tags], key=version_numbers)


def keepers(scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, KEEPER)
    if not before or not after:
        return
    if before.replicas != after.replicas:
        yield catalogue.RESIZE_KEEPER.hazard(
            f"Keepers would go from {before.replicas} to {after.replicas}. The operator rewrites "
            "the membership in one step, which can lose the quorum and all replication state",
            to_set({f"{KEEPERS}.replicas": before.replicas})
            if before.replicas in (1, 3, 5)
            else PATCH,
        )
    yield from _names(before, after)
    field = f"{KEEPERS}.version"
    yield from _downgrade("Keeper", field, _keeper_version(scene, before), after.version)


def omitted_version(scene: Scene) -> Iterator[Finding]:
    """Only for a manifest that leaves `version` out."""
    before, after = pair(scene, INSTALLATION)
    if before and after and before.version != after.version:
        yield catalogue.OMITTED_VERSION.hazard(
            f"the manifest names no version, and the default {after.version} is not the "
            f"{before.version} that is installed",
            f'Add `version: "{before.version}"` under spec, or name the version you want',
        )


def _namespace(scene: Scene) -> str:
    return next((Ref.of(obj).namespace for obj in (*scene.desired, *scene.live)), "")


def operator_watches(scene: Scene) -> Iterator[Finding]:
    """An installation that no operator watches is accepted, and then nothing happens."""
    if scene.sandbox or scene.destroying:
        return
    namespace = _namespace(scene)
    try:
        found = list(operators(scene.staying))
    except AccessDenied:
        return  # rights to one namespace are enough to deploy
    if not any(operator.watches(namespace) for operator in found):
        yield warning(
            "spec.namespace",
            f"found no Altinity operator that watches {namespace}, so nothing may start",
            "Add it to the operator's watchNamespaces" if found else INSTALLATION.advice,
        )
