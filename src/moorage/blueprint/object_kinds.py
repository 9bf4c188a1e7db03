"""What moorage must know about one kind of object, said once for every engine and export."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from moorage.base.objects import Json, Query
from moorage.blueprint.needs import Crd
from moorage.blueprint.object_rules import CONDITIONS, AllOf, Field, Is, Some, Test, holds, item
from moorage.blueprint.rules import ClusterView, Health, HealthRule


@dataclass(frozen=True)
class Readiness:
    """What the object itself shows of its health. `failed` is asked first.

    Under Flux, a test that reads `status` waits until there is one. Argo CD has one rule for all
    objects of a kind, so the tests must also suit those that moorage did not make.
    """

    ready: Test
    failed: Test | None = None
    is_well_known: bool = False
    """Argo CD's own rule for the kind will do, and is left in place."""

    def state(self, obj: Json) -> Literal["ready", "waiting", "failed"]:
        if self.failed and holds(self.failed, obj):
            return "failed"
        return "ready" if holds(self.ready, obj) else "waiting"

    def health(self, obj: Json, cluster: ClusterView) -> Health:
        """For a kind that gives no reasons of its own."""
        state = self.state(obj)
        reasons = {"waiting": "it is not ready yet", "failed": "it reports a failure"}
        return Health(state, reasons.get(state, ""))

    @property
    def wait_for(self) -> str:
        """The first part of `ready` that `kubectl wait --for` can say, if there is one."""
        return _wait_for(self.ready)


def _wait_for(test: Test) -> str:
    match test:
        case AllOf(tests):
            return next(filter(None, map(_wait_for, tests)), "")
        case Is(Field(steps), str(text)) if all(str(step).isidentifier() for step in steps):
            return f"jsonpath={{.{'.'.join(map(str, steps))}}}={text}"
        case Some(items, AllOf((Is(name, str(kind)), Is(answer, str(status)), *_))) if (
            items == CONDITIONS and (name, answer) == (item("type"), item("status"))
        ):
            return f"condition={kind}" + ("" if status == "True" else f"={status}")
    return ""


@dataclass(frozen=True)
class ObjectKind:
    """A custom kind. One of Kubernetes' own needs it only where `workloads` does not suffice."""

    of: Crd | Query
    _: KW_ONLY
    readiness: Readiness | None = None
    health: HealthRule | None = None
    """Asks `readiness`, and adds the reasons, and what only Python or other objects can tell."""
    pods: Callable[[Json], Iterable[Json]] | None = None
    """Those that its operator starts, each as `metadata` and `spec`. A plan tries them on the
    server, so they must be whole."""
    restarts: Callable[[Json, Json], bool] | None = None
    """Whether its operator restarts pods between the live and the new object."""
    claims: Callable[[Json], Iterable[str]] | None = None
    """The names of those that its operator mounts, whoever made them."""

    @property
    def health_rule(self) -> HealthRule | None:
        return self.health or (self.readiness.health if self.readiness else None)
