"""What is installed: its health and its earlier manifests."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from moorage.base.notices import error
from moorage.base.objects import Json, compact
from moorage.base.units import version_numbers
from moorage.blueprint import Blueprint, Crd
from moorage.blueprint.member import RunMember
from moorage.components import component as registry
from moorage.engines.kube import status as kube
from moorage.engines.kube.engine import KubeEngine
from moorage.engines.kube.inventory import labelled
from moorage.engines.kube.inventory.installed import Inventory, without_record
from moorage.engines.kube.state.journal import without_credentials
from moorage.engines.side_by_side import for_each
from moorage.errors import MoorageError
from moorage.loading import load
from moorage.manifest.parsing import parse
from moorage.results import History, Installation, busy
from moorage.run import order
from moorage.run.targets import Engines


def status(members: Sequence[RunMember], engines: Engines) -> list[Installation]:
    serving = {member: engines.serving(member) for member in members}
    on_kubernetes = [one for one in members if one.blueprint.is_on_kubernetes]
    for place in {member.place for member in on_kubernetes}:
        direct = [member for member in on_kubernetes if serving[member] is engines.cluster(place)]
        serving |= dict.fromkeys(
            direct, engines.cluster(place).surveyed(m.identity for m in direct)
        )
    with busy(engines.progress, "status", "reading"):
        return for_each(lambda one: _with_newer_version(one, serving[one].status(one)), members)


def _with_newer_version(member: RunMember, found: Installation) -> Installation:
    line, releases = registry.get(member.manifest.kind).versions, member.blueprint.releases()
    if not (line and releases):
        return found
    newest = max(line.tested, key=version_numbers)
    is_newer = version_numbers(newest) > version_numbers(releases[0].chart.version)
    return replace(found, newer_version=newest) if is_newer else found


def installations(engines: Engines, namespace: str) -> list[Installation]:
    engine = engines.cluster(engines.default_place())
    recorded, others = _everything(engine, namespace)
    found = [*(one for one, _ in recorded), *(kube.listed(engine.cluster, one) for one in others)]
    return sorted(found, key=lambda item: item.identity)


def overview(engines: Engines, namespace: str) -> list[Installation]:
    """Problems first. One that cannot be read is a problem, and hides no other."""
    cluster = engines.cluster(engines.default_place())
    recorded, others = _everything(cluster, namespace)
    engine = cluster.surveyed(listed.identity for listed, _ in recorded)

    def one(listed: Installation, manifest: Json | None) -> Installation:
        if manifest is None or listed.state in ("kept", "copied"):
            return listed
        try:
            (member,) = engines.members(
                load(with_metadata(manifest, context=None)), facts_required=False
            )
            return _with_newer_version(member, engine.status(member))
        except MoorageError as problem:
            return replace(listed, state="unreadable", notices=(error("", str(problem)),))

    def other(found: Inventory) -> Installation:
        sample = _sample(found.identity.kind, found.identity.namespace, engines)
        return kube.by_labels(cluster.cluster, found, sample)

    with busy(engines.progress, "status", "reading"):
        found = [*for_each(lambda pair: one(*pair), recorded), *for_each(other, others)]
    return sorted(
        found, key=lambda item: (not item.is_in_trouble, not item.operation, item.identity)
    )


def _everything(
    engine: KubeEngine, namespace: str
) -> tuple[list[tuple[Installation, Json | None]], list[Inventory]]:
    """Those that a record tells of, each with its manifest, and those that only labels do."""
    samples = filter(None, map(_sample, registry.kinds()))
    crds = {
        need
        for one in samples
        for need in one.needs
        if isinstance(need, Crd) and need.kind in one.health
    }
    recorded = engine.recorded(namespace)
    states = {listed.identity: listed.state for listed, _ in recorded}
    others = {
        identity: found
        for identity, found in labelled.running(engine.cluster.client, crds, namespace).items()
        if states.get(identity, "kept") == "kept" or found.reconcilers
    }
    return [pair for pair in recorded if pair[0].identity not in others], list(others.values())


def _sample(kind: str, namespace: str = "", engines: Engines | None = None) -> Blueprint | None:
    """That of a kind's starter, which tells what its objects are and when they are healthy."""
    with contextlib.suppress(ImportError, MoorageError):  # a plug-in may be broken, or not here
        component = registry.get(kind)
        starter = component.starter.replace("{name}", component.usual_name)
        loaded = load(parse(starter.encode(), kind), namespace=namespace or None)
        assemble = engines.members if engines else order.assemble
        return assemble(loaded, facts_required=False)[0].blueprint
    return None


def recorded(name: str, engines: Engines, namespace: str) -> Json:
    kind, _, short = name.partition("/")
    kind, engine = registry.get(kind).kind, engines.cluster(engines.default_place())
    found = engine.records(kind, short, namespace)
    for other in () if found else _everything(engine, namespace)[1]:
        if (other.identity.kind, other.identity.name) == (kind, short):
            lacking = "its manifest is not known here. Name its file"
            raise without_record(other.identity, other.manager, lacking)
    if not found:
        raise MoorageError(f"{name} is not installed. `moorage list` shows what is")
    if len(found) > 1:
        places = " and ".join(record.identity.namespace for record in found)
        raise MoorageError(f"{name} is installed in {places}. Choose one with --namespace")
    return with_metadata(without_credentials(found[0].manifest), context=None)


def with_metadata(manifest: Json, **fields: str | None) -> Json:
    """A context has its name on the machine of whoever applied it, and may mean another here."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in fields}
    return manifest | {"metadata": metadata | compact(fields)}


def history(member: RunMember, engines: Engines) -> History:
    if not member.blueprint.is_on_kubernetes or engines.engine_of(member) != "kube":
        raise MoorageError(f"{member.identity} has no journal: only the kube engine keeps one")
    return engines.cluster(member.place).history(member)
