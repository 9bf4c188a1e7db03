"""Plans one version of the manifests against an older one, with no cluster."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from moorage.base import credentials
from moorage.base.notices import Notice, note, warning
from moorage.base.objects import dig
from moorage.blueprint import Identity
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines.base import Options
from moorage.engines.snapshot import Snapshot
from moorage.errors import ManifestError, MoorageError
from moorage.exports.folder import is_export, read_marker
from moorage.loading import Source, load
from moorage.manifest.tree import format_path
from moorage.results import Plan
from moorage.run import order
from moorage.run.compare.rules import Pair, as_warning, compare
from moorage.run.runner import whole_plan

_UNCHECKED = note(
    "",
    "no cluster was asked, so these went unchecked: whether the older version is what runs, the "
    "nodes, operators and their health, the values of secrets, and whether the server accepts it",
    "`moorage plan --hazards-only` runs the same rules on live objects",
)


def _older_version(source: Source) -> tuple[Sequence[Snapshot], str]:
    """From manifests, or from the folder of an export. With a name for it."""
    is_path = isinstance(source, str | os.PathLike)
    name = str(source) if is_path else "the older manifests"
    if is_path and is_export(name):
        if (stored := read_marker(Path(name)).installations) is None:
            raise MoorageError(
                f"the export in {name} does not record what it holds. Name the manifests that it "
                "was made from"
            )
        return stored, f"the export in {name}"
    return list(map(Snapshot.of, order.assemble(load(source), facts_required=False))), name


def plan_against(source: Source, older: Source, options: Options) -> Plan:
    loaded = load(source)
    members = order.assemble(loaded, facts_required=False)
    if manifest_errors := [
        member.manifest.locate(flaw)
        for member in members
        for flaw in member.blueprint.manifest_errors
    ]:
        raise ManifestError(manifest_errors)
    snapshots, name = _older_version(older)
    if loaded.left_out:  # the others are not being removed
        chosen = {(manifest.kind, manifest.name) for manifest in loaded}
        snapshots = [one for one in snapshots if (one.identity.kind, one.identity.name) in chosen]
    return against(snapshots, members, Renderer(options.progress), options, name, loaded.notices)


def against(
    older: Sequence[Snapshot],
    members: Sequence[RunMember],
    renderer: Renderer,
    options: Options,
    name: str,
    notices: Sequence[Notice] = (),
) -> Plan:
    """`name` says where the older version is from. Raises as a plan against a cluster does."""
    pairs = list(_paired(older, members))
    plans = compare(pairs, renderer, options, f"no cluster, against {name}")
    told = [*notices, *filter(None, map(_moved, pairs))]
    told += [notice for pair in pairs for notice in _uncompared(pair)]
    told += [_UNCHECKED] if any(plan.pending for plan in plans) else []
    return replace(whole_plan([one.member for one in pairs], plans, options, told), mode="against")


def first_version(members: Sequence[RunMember], renderer: Renderer, options: Options) -> Plan:
    """Nothing tells what may run already, so what would refuse a new installation only warns."""
    plans = []
    for plan in compare(list(_paired((), members)), renderer, options, "no cluster"):
        found = [*map(as_warning, plan.refused), *map(as_warning, plan.notices)]
        warnings = tuple(one for one in found if one.level == "warning")
        plans.append(replace(plan, changes=(), refused=(), notices=warnings))
    return replace(whole_plan(members, plans, options, ()), mode="against")


def _paired(older: Sequence[Snapshot], members: Sequence[RunMember]) -> Iterator[Pair]:
    """By identity, and where several clusters have that, by cluster too."""
    left: dict[Identity, list[Snapshot]] = defaultdict(list)
    for snapshot in older:
        left[snapshot.identity].append(snapshot)
    counts = Counter(member.identity for member in members)
    for member in members:
        after = Snapshot.of(member)
        namesakes, is_alone = left[member.identity], counts[member.identity] == 1
        fitting = [namesake for namesake in namesakes if namesake.scope == member.scope]
        before = next(iter(fitting or (namesakes if is_alone else ())), None)
        if before:
            namesakes.remove(before)
        is_stored = before and before.scope is None
        yield Pair(member, before.unmasked_by(after) if before and is_stored else before, after)
    for snapshot in chain.from_iterable(left.values()):
        yield Pair(_removed(snapshot), snapshot, None)


def _removed(snapshot: Snapshot) -> RunMember:
    try:
        (member,) = order.assemble(load(snapshot.manifest), facts_required=False)
    except ManifestError as problem:
        raise MoorageError(
            f"{snapshot.identity} has left the manifests, and its older manifest no longer loads, "
            f"so nothing shows what goes with it: {problem}"
        ) from None
    return replace(member, manifest=replace(member.manifest, document=None))  # it is in no file


def _uncompared(pair: Pair) -> Iterator[Notice]:
    """An earlier release's export has a mask for each value that is now called public."""
    if not (pair.before and pair.after and pair.member.manifest.metadata.public):
        return
    for found in credentials.found_in({"spec": pair.after.manifest["spec"]}):
        if credentials.HIDDEN in str(dig(pair.before.manifest, *found.steps)):
            cause = "was masked in the last export, so no change to it was checked"
            fix = "Check this one with `moorage plan --against` and the older manifests"
            yield pair.member.manifest.locate(warning(format_path(found.steps), cause, fix))


def _moved(pair: Pair) -> Notice | None:
    if not (pair.before and pair.after) or pair.before.scope in (None, pair.after.scope):
        return None
    old, new = (side.scope or "the current context" for side in (pair.before, pair.after))
    message = f"{pair.member.identity} moves from {old} to {new}, and nothing copies its data"
    return pair.member.manifest.locate(warning("metadata", message))
