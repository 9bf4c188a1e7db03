"""What an installation needs from other manifests or from the cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from moorage.base.objects import Json, Query, Ref
from moorage.blueprint.secrets import Decoder


@dataclass(frozen=True)
class Crd:
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool = True
    advice: str = field(default="", compare=False)
    """What to do when it is missing, as a sentence. CRDs with equal advice share one message."""

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}"

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}"

    def query(self, namespace: str = "", name: str = "") -> Query:
        return Query(self.api_version, self.kind, namespace, name)


@dataclass(frozen=True)
class NeededObject:
    """An object that something else must have made: a Secret, a class, an issuer."""

    ref: Ref
    path: str
    """The manifest field that names it."""
    keys: tuple[str, ...] = ()
    """Keys that a Secret or ConfigMap must hold."""
    advice: str = ""
    check: Decoder | None = field(default=None, compare=False, repr=False)
    """Is given the value of each of a Secret's `keys`, and raises if its reader cannot use it."""


@dataclass(frozen=True)
class KubernetesVersion:
    """Below `minimum` is an error, above `newest_tested` a warning. Both are (major, minor)."""

    minimum: tuple[int, int]
    needed_by: str
    newest_tested: tuple[int, int] | None = None


Need = Crd | NeededObject | KubernetesVersion


@dataclass(frozen=True)
class Fact:
    """Something one installation tells others, such as a controller's service account."""

    topic: str
    key: str
    """Identifies the subject, so that a manifest in the run supersedes its own live state."""
    data: Mapping[str, Any]


@dataclass(frozen=True)
class Lookup:
    """Asks for the facts of a topic. `read` finds them in the live objects that `query` selects."""

    topic: str
    query: Query
    read: Callable[[Sequence[Json]], Iterable[Fact]]


@dataclass(frozen=True)
class Facts:
    """The answers to a component's lookups: the run's other manifests first, then the cluster."""

    known: tuple[Fact, ...] = ()
    cluster_asked: bool = False
    """False offline, and when the cluster would not say."""
    required: bool = True
    """False when the blueprint will not be applied (validate, render, destroy), so that `build`
    may stand in for a missing fact rather than fail."""

    def about(self, topic: str) -> list[Fact]:
        return [fact for fact in self.known if fact.topic == topic]
