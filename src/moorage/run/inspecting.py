"""What is installed: its health, proof that it works, and its earlier manifests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from moorage.base.notices import error
from moorage.base.objects import Json, compact
from moorage.base.units import version_numbers
from moorage.blueprint.member import RunMember
from moorage.components import component as registry
from moorage.engines.base import Options
from moorage.engines.side_by_side import for_each
from moorage.errors import MoorageError
from moorage.loading import load
from moorage.results import History, Installation, StepResult, Verification, busy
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


def overview(engines: Engines, namespace: str) -> list[Installation]:
    """Problems first. One that cannot be read is a problem, and hides no other."""
    cluster = engines.cluster(engines.default_place())
    recorded = cluster.recorded(namespace)
    engine = cluster.surveyed(listed.identity for listed, _ in recorded)

    def one(listed: Installation, manifest: Json | None) -> Installation:
        if manifest is None or listed.state in ("kept", "copied"):
            return listed
        try:
            (member,) = engines.members(
                load(_with_metadata(manifest, context=None)), facts_required=False
            )
            return _with_newer_version(member, engine.status(member))
        except MoorageError as problem:
            return replace(listed, state="unreadable", notices=(error("", str(problem)),))

    with busy(engines.progress, "status", "reading"):
        found = for_each(lambda pair: one(*pair), recorded)
    return sorted(
        found, key=lambda item: (not item.is_in_trouble, not item.operation, item.identity)
    )


def recorded(name: str, engines: Engines, namespace: str) -> Json:
    kind, _, short = name.partition("/")
    kind = registry.get(kind).kind
    found = engines.cluster(engines.default_place()).records(kind, short, namespace)
    if not found:
        raise MoorageError(f"{name} is not installed. `moorage list` shows what is")
    if len(found) > 1:
        places = " and ".join(record.identity.namespace for record in found)
        raise MoorageError(f"{name} is installed in {places}. Choose one with --namespace")
    return _with_metadata(found[0].manifest, context=None)


def _with_metadata(manifest: Json, **fields: str | None) -> Json:
    """A context has its name on the machine of whoever applied it, and may mean another here."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in fields}
    return manifest | {"metadata": metadata | compact(fields)}


def verify(members: Sequence[RunMember], engines: Engines, options: Options) -> list[Verification]:
    def one(member: RunMember, found: Installation) -> Verification:
        if member.blueprint.is_on_kubernetes:
            return engines.cluster(member.place).verify(member, options, found)
        if found.state == "skipped":
            return Verification(member.identity, (StepResult("it runs", "skipped", found.target),))
        return Verification(member.identity, (found.health(), *found.checks))

    return for_each(
        lambda pair: one(*pair), list(zip(members, status(members, engines), strict=True))
    )


def history(member: RunMember, engines: Engines) -> History:
    if not member.blueprint.is_on_kubernetes or engines.engine_of(member) != "kube":
        raise MoorageError(f"{member.identity} has no journal: only the kube engine keeps one")
    return engines.cluster(member.place).history(member)


def earlier_manifest(member: RunMember, engines: Engines, number: int | None) -> Json:
    """By default the last that succeeded before the present one, finished or not."""
    found = history(member, engines)
    candidates = found.revisions if found.unfinished or number else found.revisions[:-1]
    chosen = [candidate for candidate in candidates if number in (None, candidate.number)]
    if not chosen:
        numbers = ", ".join(str(revision.number) for revision in found.revisions) or "none"
        lacking = f"no revision {number}" if number else "no earlier revision"
        raise MoorageError(f"{member.identity} has {lacking}. Its journal has {numbers}")
    # With the environment that the caller named, so that another one's file is refused.
    given = member.manifest.metadata
    return _with_metadata(chosen[-1].manifest, context=given.context, env=given.env or None)
