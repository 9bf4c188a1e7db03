"""Runs the hazard rules between two versions, and names what only a cluster could check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from moorage.base.notices import Notice, note, warning
from moorage.base.objects import Json, Query, Ref, dig, matching
from moorage.blueprint import Finding, Hazard, LiveRelease, NeededObject, general_hazards
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines.azure import offline as azure
from moorage.engines.base import Options
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.plan.objections import to_default_version
from moorage.engines.kube.plan.objects import restarts_pods
from moorage.engines.kube.review import rules
from moorage.engines.side_by_side import for_each
from moorage.engines.snapshot import Snapshot
from moorage.engines.verdicts import left_open, verdict
from moorage.errors import MoorageError
from moorage.results import InstallationPlan
from moorage.run.compare.sides import Side, changes, object_plans

_QUESTIONS = {
    "PersistentVolume": "which volumes are in use",
    "PersistentVolumeClaim": "which claims exist, and their real sizes and classes",
    "Pod": "which pods run, and in which version",
}


@dataclass(frozen=True, eq=False)
class Pair:
    """One installation in both versions. The member is the newer, unless it was removed."""

    member: RunMember
    before: Snapshot | None
    after: Snapshot | None


@dataclass
class _Place:
    """One cluster's share of the comparison."""

    older: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))
    """The older version's objects, by kind."""
    together: rules.RunChanges = field(default_factory=rules.RunChanges)


@dataclass
class _OlderVersion:
    """In place of the cluster. It knows the older version's objects, and notes what it is asked."""

    place: _Place
    asked: set[str] = field(default_factory=set)

    def find(self, query: Query) -> list[Json]:
        self.asked.add(query.kind)
        return matching(self.place.older[query.kind], [query])


class _Comparison:
    def __init__(
        self, before: Mapping[Pair, Side], after: Mapping[Pair, Side], stepwise: bool
    ) -> None:
        self.before, self.after, self.stepwise = before, after, stepwise
        self.plans = {
            one: object_plans(one.member.blueprint, before[one], after[one]) for one in after
        }
        self._places: dict[str, _Place] = defaultdict(_Place)
        for pair, side in after.items():
            place = self._places[pair.member.place]
            place.together.add(
                pair.member, list(side.objects.values()), map(Ref.of, self.deleted(pair))
            )
            for obj in before[pair].objects.values():
                place.older[obj["kind"]].append(obj)

    def deleted(self, pair: Pair) -> list[Json]:
        return [plan.live for plan in self.plans[pair] if plan.live and not plan.desired]

    def findings(self, pair: Pair) -> tuple[list[Finding], set[str]]:
        """And the kinds that the rules looked for."""
        place = self._places[pair.member.place]
        view = _OlderVersion(place)
        installed = {
            name: LiveRelease(one.chart.name, one.chart.version, one.values)
            for name, one in self.before[pair].releases.items()
        }
        installed_for = dig(pair.before and pair.before.manifest, "metadata", "env", default="")
        older = Inventory(pair.member.identity, list(self.before[pair].objects.values()), installed)
        desired = place.together.desired_by(pair.member)
        scene = replace(
            place.together.scene(pair.member, older, desired, view, None),
            environment=installed_for if self.before is not self.after else "",
            destroying=pair.after is None,
            delete_data=pair.after is None,  # `_removal` asks for that consent
            stepwise=self.stepwise,
        )
        blueprint = pair.member.blueprint
        found = rules.findings(blueprint, scene, self.deleted(pair), Options())
        for release in blueprint.releases() if pair.after else ():
            found += to_default_version(release, installed.get(release.name))
        return found, view.asked


def compare(
    pairs: Sequence[Pair],
    renderer: Renderer,
    options: Options,
    target: str,
    *,
    stepwise: bool = False,
) -> list[InstallationPlan]:
    """With `options.delete_data`, the hazards of dropping a data holder are allowed."""

    def expanded(pair: Pair) -> tuple[Side, Side, list[Finding]]:
        after = Side.of(pair.after, renderer) if pair.after else Side()
        try:
            return Side.of(pair.before, renderer) if pair.before else Side(), after, []
        except MoorageError as problem:
            loss = f"the older version could not be rendered, so nothing was compared: {problem}"
            advice = "Put its chart into the chart folder, or use `plan --hazards-only` instead"
            return after, after, [general_hazards.UNCHECKED.hazard(loss, advice)]

    sides = dict(zip(pairs, for_each(expanded, pairs), strict=True))
    before = {pair: side for pair, (side, _, _) in sides.items()}
    whole = _Comparison(before, {pair: side for pair, (_, side, _) in sides.items()}, stepwise)
    at_rest = _Comparison(before, before, stepwise)
    return [_plan(whole, at_rest, pair, sides[pair][2], options, target) for pair in pairs]


def _plan(
    whole: _Comparison,
    at_rest: _Comparison,
    pair: Pair,
    problems: list[Finding],
    options: Options,
    target: str,
) -> InstallationPlan:
    member, plans, blueprint = pair.member, whole.plans[pair], pair.member.blueprint
    found, asked = whole.findings(pair)
    if pair.before and pair.after:  # the change is judged, and not what the older version had
        standing = [one for one in at_rest.findings(pair)[0] if one not in left_open(blueprint)]
        found = [as_warning(one) if one in standing else one for one in found]
    listed = [*changes(whole.before[pair], whole.after[pair], plans)]
    holders = [Ref.of(obj) for obj in matching(whole.deleted(pair), blueprint.data_holders)]
    if blueprint.azure:
        old, new = (side.azure if side else {} for side in (pair.before, pair.after))
        listed, holders = (
            list(azure.changes(old, new)),
            azure.dropped_data(blueprint.azure, old, new),
        )
        found += azure.hazards(blueprint.azure, old, new) if pair.after else ()
    found += [*problems, *(member.notices if pair.after else _removal(member, holders))]
    if any(change.action != "unchanged" for change in listed):
        found += _unchecked(pair, asked)
    gone = whole.before[pair].objects.keys() - {plan.ref for plan in plans}
    plan = verdict(member, target, listed, found, options, sorted(gone))
    consented = [one for one in plan.refused if options.delete_data and one.subject in holders]
    return replace(
        plan,
        refused=tuple(one for one in plan.refused if one not in consented),
        allowed=(*plan.allowed, *consented),
        restarts=tuple(one.ref for one in plans if restarts_pods(blueprint, one)),
    )


def as_warning(finding: Finding) -> Notice:
    if isinstance(finding, Hazard):
        return warning("", f"{finding.name}: {finding.loss}", finding.advice)
    return replace(finding, level="warning") if finding.level == "error" else finding


def _removal(member: RunMember, holders: list[Ref]) -> Iterator[Finding]:
    yield note(
        "",
        f"{member.identity} has left the manifests. An export drops it; `apply` lets it run",
    )
    if holders:
        names = ", ".join(map(str, holders))
        yield general_hazards.DELETE_DATA.hazard(
            f"its manifest is gone, so nothing would look after {names}, which holds data",
            "If you renamed or moved it, change that back. Else copy what you need out of it first",
            subject=holders[0],
        )


def _unchecked(pair: Pair, asked: set[str]) -> Iterator[Notice]:
    blueprint = pair.member.blueprint
    questions = [text for kind, text in _QUESTIONS.items() if kind in asked]
    if kinds := sorted(asked - _QUESTIONS.keys()):
        questions.append(f"what else it has of the kinds {', '.join(kinds)}")
    needed = [one.ref for one in blueprint.needs if isinstance(one, NeededObject) and pair.after]
    if needed:
        questions.append(f"the presence of {', '.join(map(str, dict.fromkeys(needed)))}")
    if blueprint.azure:
        questions.append("which jobs are running")
    if questions:
        who = "Azure" if blueprint.azure else "a cluster"
        yield note("", f"for {blueprint.identity}, only {who} could check: {'; '.join(questions)}")
