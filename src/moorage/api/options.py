"""The keyword arguments that several verbs share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.loading import Source, load
from moorage.results import Progress
from moorage.run.targets import Engines, Target

DEFAULT_TARGET = Target()


class Waiting(TypedDict, total=False):
    timeout: float
    """The seconds that each stage may take, or a Job to start. 900 by default."""
    progress: Progress
    """It is called from several threads."""


class Locking(Waiting, total=False):
    lock_timeout: float
    """The seconds to wait for another run. 300 by default."""


class Changing(Locking, total=False):
    allow: Iterable[str]
    """Each as `NAME:HAZARD`."""


def options_of(accepted: Any, given: Mapping[str, Any], **own: Any) -> Options:
    """`accepted` is one of the classes above."""
    for name in given.keys() - accepted.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    settings = {**given, "allow": frozenset(given.get("allow", ()))}
    return Options(writing=accepted is Changing, **settings, **own)


def installed(
    source: Source, target: Target, progress: Progress
) -> tuple[Engines, list[RunMember]]:
    """For a verb that works on what runs, and so needs no fact that only an apply would."""
    engines = Engines(target, progress)
    return engines, engines.members(load(source), facts_required=False)
