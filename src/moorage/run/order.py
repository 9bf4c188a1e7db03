"""Several manifests as one run: their facts, their order and the checks between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref
from moorage.blueprint import Crd, Fact, Facts, Identity, Lookup, NeededObject
from moorage.blueprint.member import RunMember
from moorage.components import component as registry
from moorage.errors import ManifestError
from moorage.manifest.envelope import Manifest
from moorage.run.finishing import finished

Ask = Callable[[str, Lookup], Sequence[Json] | None]


def assemble(
    manifests: Sequence[Manifest[Any]],
    *,
    place_of: Callable[[Manifest[Any]], str] = lambda manifest: manifest.metadata.context or "",
    ask: Ask = lambda place, lookup: None,
    facts_required: bool = True,
) -> list[RunMember]:
    """The members in an order in which they can be applied. Raises ManifestError.

    `ask` returns the live objects for a lookup, or None where there is no cluster to ask.
    """
    places: dict[str, list[Manifest[Any]]] = defaultdict(list)
    for manifest in manifests:
        places[place_of(manifest)].append(manifest)
    members: list[RunMember] = []
    problems: list[Notice] = []
    for place, neighbours in places.items():
        offered = [fact for item in neighbours for fact in registry.get(item.kind).offers(item)]
        for manifest in neighbours:
            try:
                facts = _facts(manifest, offered, place, ask, facts_required)
                members.append(_member(manifest, neighbours, facts, place))
            except ManifestError as failure:
                problems += map(manifest.locate, failure.problems)
    problems += _conflicts(members)
    if problems:
        raise ManifestError(problems)
    return _ordered(members)


def _facts(
    manifest: Manifest[Any], offered: Sequence[Fact], place: str, ask: Ask, required: bool
) -> Facts:
    known: dict[tuple[str, str], Fact] = {}
    asked = True
    for lookup in registry.get(manifest.kind).lookups(manifest):
        live = ask(place, lookup)
        asked &= live is not None
        for fact in (*offered, *lookup.read(live or ())):
            if fact.topic == lookup.topic:
                known.setdefault((fact.topic, fact.key), fact)
    return Facts(tuple(known.values()), asked, required)


def _member(
    manifest: Manifest[Any], neighbours: Sequence[Manifest[Any]], facts: Facts, place: str
) -> RunMember:
    component = registry.get(manifest.kind)
    notices = list(component.cross_check(manifest, [m for m in neighbours if m is not manifest]))
    if errors := [notice for notice in notices if notice.level == "error"]:
        raise ManifestError(errors)
    blueprint = finished(manifest, facts)
    located = map(manifest.locate, (*manifest.notices, *notices, *blueprint.notices))
    return RunMember(manifest, blueprint, place, tuple(located))


def _conflicts(members: Sequence[RunMember]) -> Iterator[Notice]:
    claimed: dict[tuple[str, Hashable], RunMember] = {}
    for member in members:
        claims: list[Identity | Ref] = [item.ref for item in member.blueprint.resources()]
        for claim in (one for one, count in Counter(claims).items() if count > 1):
            message = f"two of its settings would both make {claim}"
            yield member.manifest.locate(error("spec", message, "Give one of them another name"))
        for claim in [member.identity, *claims]:
            first = claimed.setdefault((member.scope, claim), member)
            if first is not member:
                yield _conflict(member, first, claim)
                break


def _conflict(member: RunMember, first: RunMember, claim: Identity | Ref) -> Notice:
    where = first.manifest.locate(error("metadata.name", "")).position
    if isinstance(claim, Identity):
        message = f"{claim} in namespace {claim.namespace} is also defined at {where}"
        fix = "To change one manifest with another, pass the second as --overlay"
    else:
        what = f"the Helm release {claim.namespace}/{claim.name}"
        message = f"{what if claim.kind == 'HelmRelease' else claim} would also belong to "
        message += f"{first.identity} ({where}), and each would overwrite the other"
        fix = "Give one of them another name or namespace"
    return member.manifest.locate(error("metadata.name", message, fix))


def _supplies(member: RunMember) -> Iterator[Hashable]:
    yield from member.blueprint.provides
    yield from (resource.ref for resource in member.blueprint.resources())
    offers = registry.get(member.manifest.kind).offers(member.manifest)
    yield from (fact.topic for fact in offers)


def _demands(member: RunMember) -> Iterator[Hashable]:
    for need in member.blueprint.needs:
        if isinstance(need, Crd | NeededObject):
            yield need if isinstance(need, Crd) else need.ref
    lookups = registry.get(member.manifest.kind).lookups(member.manifest)
    yield from (lookup.topic for lookup in lookups)


def _named_before(member: RunMember, members: Sequence[RunMember]) -> Iterator[RunMember]:
    named = [(item.kind, item.name) for item in member.manifest.metadata.relationships]
    for kind, name in (*named, *member.manifest.refers_to):
        for other in (one for one in members if one.manifest.name == name):
            if not kind or registry.find(kind) is registry.get(other.manifest.kind):
                yield other


def _ordered(members: Sequence[RunMember]) -> list[RunMember]:
    suppliers: dict[tuple[str, Hashable], list[RunMember]] = defaultdict(list)
    for member in members:
        for supply in _supplies(member):
            suppliers[member.place, supply].append(member)
    graph: dict[RunMember, list[RunMember]] = {}
    for member in members:
        needed = [one for demand in _demands(member) for one in suppliers[member.place, demand]]
        earlier = dict.fromkeys((*needed, *_named_before(member, members)))
        graph[member] = [other for other in earlier if other is not member]
    linked: dict[RunMember, RunMember] = {}
    try:
        for member in TopologicalSorter(graph).static_order():
            linked[member] = replace(member, after=tuple(linked[other] for other in graph[member]))
    except CycleError as cycle:
        ring: list[RunMember] = cycle.args[1]
        message = "these need each other in a cycle: " + " -> ".join(str(m.identity) for m in ring)
        raise ManifestError([ring[0].manifest.locate(error("metadata.name", message))]) from None
    return list(linked.values())
