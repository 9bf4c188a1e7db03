"""What an operator leaves undone, and an engine that waits for it must do in its place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from moorage.base.objects import Json, Query, Ref
from moorage.blueprint.rules import ClusterView, HealthRule, LiveView


@dataclass(frozen=True)
class UpkeepWrite:
    """One write to a live object. It must lose nothing, since no plan lists it."""

    subject: Json
    outcome: str
    """What to report. A wait does each outcome once for each subject."""
    patch: Json | None = field(default=None, repr=False)
    """A merge patch, or None to delete the subject. It may hold secret sources, and is skipped
    if one of them cannot be read."""


@dataclass(frozen=True, kw_only=True)
class Upkeep:
    objects: Query
    """The own objects that the operator acts on."""
    further: tuple[Query, ...] = ()
    """Those of other kinds, which are treated the same."""
    writes: Callable[[Json, LiveView, float], Iterable[UpkeepWrite]]
    """Is given such an object and the time when the wait began, at each look. An object that is
    about to be deleted is shown once with a `deletionTimestamp` already."""
    leaving: HealthRule | None = None
    """Why such an object is not gone yet. A failure ends the wait."""
    users: Callable[[Json, ClusterView], Sequence[Ref]] | None = None
    """What still needs any own object that is due to go. While there is something, pruning is
    left to a later run, and leaked finalizers stay."""

    @property
    def kinds(self) -> set[str]:
        return {query.kind for query in (self.objects, *self.further)}

    def covers(self, obj: Json) -> bool:
        return any(query.matches(obj) for query in (self.objects, *self.further))
