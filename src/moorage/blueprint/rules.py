"""The shapes of a component's hazard and health rules, and what they are shown."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Literal, Protocol

from moorage.base.notices import Notice
from moorage.base.objects import Json, Query, Ref, matching
from moorage.blueprint.data import Retention


class ClusterView(Protocol):
    """Read-only access to live objects."""

    def find(self, query: Query) -> list[Json]:
        """Empty if the kind does not exist. Raises AccessDenied rather than pretend."""
        ...


class LiveView(ClusterView, Protocol):
    """What health rules see besides, for operators whose objects do not tell the whole story."""

    def now(self) -> float:
        """Seconds since 1970 by the API server's clock, to compare with a `units.moment`."""
        ...

    def log(self, pod: Json, container: str) -> str:
        """Its latest lines. Empty if they cannot be read."""
        ...

    def objection(self, obj: Json) -> str:
        """Why the server would not create it. Empty if it would, or if we may not ask."""
        ...


@dataclass(frozen=True)
class Hazard:
    """A change that loses data or breaks a running system."""

    name: str
    """Short and stable: users type it in `--allow NAME:HAZARD`."""
    loss: str
    """What would be lost, and why."""
    advice: str = ""
    overridable: bool = True
    subject: Ref | None = None
    """The data holder whose removal this explains, in place of the engine's general hazard."""


@dataclass(frozen=True)
class LiveRelease:
    chart: str
    version: str
    values: Json


@dataclass(frozen=True, kw_only=True)
class Scene:
    """One installation as it is and as it would be. Charts are expanded on both sides."""

    live: Sequence[Json]
    """Its objects now. A data holder that is gone appears as the record remembers it."""
    desired: Sequence[Json]
    """Its objects after the run. Empty when it is being destroyed."""
    cluster: ClusterView
    releases: Mapping[str, LiveRelease] = field(default_factory=dict)
    others: Sequence[Json] = ()
    """What the run's other manifests apply to this cluster."""
    leaving: frozenset[Ref] = frozenset()
    """What the run's other manifests delete."""
    environment: str | None = None
    """That of its last apply, or "" for none. None if only the labels of its objects can tell."""
    retentions: Sequence[Retention] = ()
    """Those that the record remembers, which its objects may no longer show."""
    destroying: bool = False
    delete_data: bool = False
    restoring: bool = False
    """The run replaces all that its stores hold."""
    sandbox: bool = False
    """No nodes and no running operators: skip checks on those."""
    left_alone: frozenset[Ref] = frozenset()
    """Live objects of someone else, which the run refuses to write."""
    stepwise: bool = True
    """False if the run writes each object in one go, whatever its `next_step` says."""
    secret_is: Callable[[str, str, str], bool] = lambda name, key, text: False
    """Whether a key of a Secret in its namespace will be this text. A rule never sees the value."""
    once: Callable[[Hashable, Callable[[], Any]], Any] = lambda question, work_out: work_out()
    """Keeps an answer for the scenes of the run's other manifests."""

    def before(self, query: Query) -> Json | None:
        return next(iter(matching(self.live, [query])), None)

    def after(self, query: Query) -> Json | None:
        return next(iter(matching(self.desired, [query])), None)

    def staying(self, query: Query) -> list[Json]:
        """The matching objects of the whole cluster, as the run's other manifests leave them."""
        found = {Ref.of(obj): obj for obj in self.cluster.find(query)}
        own = set(map(Ref.of, matching(self.desired, [query])))
        found |= {ref: obj for ref, obj in self._planned(query).items() if ref not in own}
        return [obj for ref, obj in found.items() if ref not in self.leaving]

    def _planned(self, query: Query) -> dict[Ref, Json]:
        """The matching objects that the whole run applies, which are the same in every scene."""

        def gather() -> dict[Ref, Json]:
            return {
                Ref.of(obj): obj for obj in filter(query.matches, (*self.others, *self.desired))
            }

        planned: dict[Ref, Json] = self.once(query, gather)
        return planned

    def alike(
        self, query: Query, traits_of: Callable[[Json], Iterable[Hashable]], obj: Json
    ) -> list[Json]:
        """The others of `staying` that have a trait in common with this object.

        One index serves the whole run, or a fleet would compare each installation with every other.
        """

        def index() -> dict[Hashable, dict[Ref, Json]]:
            live = {Ref.of(one): one for one in self.cluster.find(query)}
            by_trait: dict[Hashable, dict[Ref, Json]] = defaultdict(dict)
            for ref, one in (live | self._planned(query)).items():
                for trait in traits_of(one):
                    by_trait[trait][ref] = one
            return dict(by_trait)

        known = self.once((query, traits_of), index)
        found = {ref: one for trait in traits_of(obj) for ref, one in known.get(trait, {}).items()}
        return [one for ref, one in found.items() if ref != Ref.of(obj) and ref not in self.leaving]


Finding = Hazard | Notice

# A Hazard refuses the run (exit 3), an error Notice stops it (exit 1), other Notices are shown.
# If AccessDenied escapes a rule, the run is refused as unchecked; a rule that only gives advice
# catches it.
Rule = Callable[[Scene], Iterable[Finding]]


@dataclass(frozen=True)
class Health:
    state: Literal["ready", "waiting", "failed"]
    reason: str = ""
    pods: Query | None = None
    """The pods to examine for a cause when the wait fails."""
    grace_seconds: float = 0
    """How long a failure must last before it ends the wait, for operators that retry."""


HealthRule = Callable[[Json, LiveView], Health]

# What keeps an operator from letting an object go, or None if nothing is known to.
Obstacle = Callable[[Json, ClusterView], Health | None]


@dataclass(frozen=True)
class HazardType:
    """One entry of a catalogue. Its texts are phrases with no full stop, as in a table."""

    name: str
    """Short and stable: users type it in `--allow NAME:HAZARD`."""
    raised_by: str
    """The change that raises it."""
    effect: str
    """What that change would do."""
    overridable: bool = True
    """Whether `--allow` can ever accept it."""
    condition: str = ""
    """When `--allow` accepts it, if not always: "only for an empty pool"."""
    comes_with_upgrade: bool = False
    """A newer moorage can raise it with no change of the manifest."""

    def hazard(
        self, loss: str, advice: str = "", *, subject: Ref | None = None, condition_met: bool = True
    ) -> Hazard:
        """One case of it. `loss` says what would be lost in this case."""
        return Hazard(self.name, loss, advice, self.overridable and condition_met, subject)


def declared_in(module: ModuleType) -> tuple[HazardType, ...]:
    """A module's entries, in the order in which it declares them."""
    return tuple(value for value in vars(module).values() if isinstance(value, HazardType))
