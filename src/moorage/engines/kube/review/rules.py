"""Runs a blueprint's rules, and the hazards that hold for every kind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from moorage.base.notices import error
from moorage.base.objects import Json, Query, Ref, dig, matching
from moorage.base.trees import MISREADINGS
from moorage.blueprint import (
    Blueprint,
    ClusterView,
    Finding,
    Hazard,
    NeededObject,
    Rule,
    Scene,
    general_hazards,
)
from moorage.blueprint.masking import masked
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.plan import crds
from moorage.engines.kube.plan.objections import to_denial
from moorage.engines.kube.review import data
from moorage.engines.verdicts import left_open
from moorage.errors import AccessDenied

_ALWAYS_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace")


class RunChanges:
    """What the members of a run apply and delete, for the scene of each."""

    def __init__(self) -> None:
        self._desired: list[Json] = []
        self._leaving: Counter[Ref] = Counter()
        self._own: dict[RunMember, tuple[slice, Counter[Ref]]] = {}

    def add(self, member: RunMember, desired: Sequence[Json], deleted: Iterable[Ref]) -> None:
        start, leaving = len(self._desired), Counter(set(deleted))
        self._desired += desired
        self._leaving.update(leaving)
        self._own[member] = slice(start, len(self._desired)), leaving

    def desired_by(self, member: RunMember) -> list[Json]:
        return self._desired[self._own[member][0]]

    def scene(
        self,
        member: RunMember,
        found: Inventory,
        desired: Sequence[Json],
        view: ClusterView,
        cluster: Cluster | None,
    ) -> Scene:
        """With no cluster, the view stands for one in which nothing runs."""
        record, (own, own_leaving) = found.record, self._own[member]
        live = {Ref.of(obj): masked(obj) for obj in found.live}
        for remembered in record.remembered if record else ():
            live.setdefault(Ref.of(remembered), remembered)
        is_stand_in = cluster is not None and cluster.is_for_other_engine
        scene = Scene(
            live=list(live.values()),
            desired=desired,
            cluster=view,
            releases=found.releases,
            others=self._desired[: own.start] + self._desired[own.stop :],
            leaving=frozenset(self._leaving - own_leaving),
            environment=record.environment if record and not is_stand_in else None,
            retentions=record.retentions if record else (),
            sandbox=cluster is None or cluster.sandbox,
        )
        return replace(scene, once=view.once) if isinstance(view, CachedView) else scene


def findings(
    blueprint: Blueprint,
    scene: Scene,
    deleted: Sequence[Json],
    options: Options,
    engine_rules: Sequence[Rule] = (),
) -> list[Finding]:
    """A chart passes many values on as they are, so only its objects show a wrong shape."""
    try:
        return _findings(blueprint, scene, deleted, options, engine_rules)
    except MISREADINGS as failure:
        fields = [field for release in blueprint.releases() for field in release.users_values]
        if scene.destroying or not fields:
            raise
        cause = f"may have a wrong shape, since the chart's objects cannot be read ({failure!r})"
        return [error(field, cause, "`moorage render` shows them") for field in fields]


def _findings(
    blueprint: Blueprint,
    scene: Scene,
    deleted: Sequence[Json],
    options: Options,
    engine_rules: Sequence[Rule],
) -> list[Finding]:
    found: list[Finding] = []
    rules: list[Rule] = [*blueprint.rules, *engine_rules, partial(_deleted_crds, deleted=deleted)]
    rules += (partial(rule, blueprint) for rule in (data.shortened, data.other_environment))
    for rule in rules:
        try:
            for finding in rule(scene):
                found.append(finding)  # one by one: a denied read must not lose the earlier ones
        except AccessDenied as denial:
            found.append(to_denial(denial, writing=options.writing))
    found += [] if scene.destroying else left_open(blueprint)
    found += list(data.moves(blueprint, scene, found))
    explained = {finding.subject for finding in found if isinstance(finding, Hazard)}
    # A destroy removes data holders by design: their component's rules say when that loses data.
    holders = [] if scene.destroying else matching(deleted, blueprint.data_holders)
    for obj in deleted:
        ref = Ref.of(obj)
        if (
            (obj in holders or ref.kind in _ALWAYS_DATA)
            and ref not in explained
            and not scene.delete_data
        ):
            found.append(
                general_hazards.DELETE_DATA.hazard(
                    f"{ref} holds data, and would be deleted",
                    "Copy what you need out of it first",
                    subject=ref,
                )
            )
    found += _deleted_needs(blueprint, scene, set(map(Ref.of, deleted)), explained)
    return data.with_defaults(blueprint, scene, found)


def _deleted_needs(
    blueprint: Blueprint, scene: Scene, deleted: set[Ref], explained: set[Ref | None]
) -> Iterator[Finding]:
    going = deleted | scene.leaving
    for need in () if scene.destroying else blueprint.needs:
        if isinstance(need, NeededObject) and need.ref in going and need.ref not in explained:
            if need.ref in map(Ref.of, scene.others):
                continue  # another manifest makes it again
            yield general_hazards.DELETE_NEEDED.hazard(
                f"this run would delete {need.ref}, which {need.path} names",
                "Keep the setting that makes it, or name another, such as a copy of your own",
            )


def _deleted_crds(scene: Scene, deleted: Sequence[Json]) -> Iterator[Finding]:
    going = {Ref.of(obj) for obj in deleted} | scene.leaving
    for crd in (obj for obj in deleted if obj["kind"] == crds.KIND):
        spec = crd["spec"]
        version = next((item["name"] for item in spec["versions"] if item.get("served")), "")
        objects = scene.cluster.find(Query(f"{spec['group']}/{version}", spec["names"]["kind"]))
        # Objects with an owner are an operator's own, and go with it.
        lost = [
            obj
            for obj in objects
            if Ref.of(obj) not in going and not dig(obj, "metadata", "ownerReferences")
        ]
        if lost:
            loss = (
                f"deleting the CRD {crd['metadata']['name']} would delete its {len(lost)} "
                f"objects, such as {Ref.of(lost[0])}"
            )
            yield general_hazards.DELETE_CRD.hazard(loss, "Remove those objects first")
