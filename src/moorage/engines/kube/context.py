"""What every step that writes or waits is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from moorage.base.notices import Notice, warning
from moorage.base.objects import Ref
from moorage.blueprint import HealthRule
from moorage.blueprint.member import RunMember
from moorage.blueprint.workloads import BUILT_IN
from moorage.engines.base import Options
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.state.lock import Lock
from moorage.results import Event, EventState


@dataclass(frozen=True)
class RunContext:
    cluster: Cluster
    options: Options
    member: RunMember | None = None
    """None for work that the members of a run share."""
    lock: Lock | None = None
    scrub: Callable[[str], str] = str
    """Removes known secrets from text that the cluster wrote."""
    warnings: list[Notice] = field(default_factory=list)
    """What the server said of our writes."""

    def check(self) -> None:
        """Raises once the run was interrupted, or has lost its lock."""
        (self.lock.check if self.lock else self.options.check_stop)()

    @cached_property
    def client(self) -> Client:
        """Writes only while `check` passes."""
        return self.cluster.client.guarded(self.check).warning(self.warn)

    def warn(self, ref: Ref, text: str) -> None:
        self.warnings.append(server_warning(ref, self.scrub(text)))

    @property
    def sandbox(self) -> bool:
        return self.cluster.sandbox

    @property
    def waits(self) -> bool:
        return self.options.wait and not self.sandbox

    @property
    def health_rules(self) -> Mapping[str, HealthRule]:
        return {**BUILT_IN, **self.member.blueprint.health} if self.member else BUILT_IN

    def report(self, subject: object, state: EventState, detail: str = "") -> None:
        identity = self.member.identity if self.member else None
        self.options.progress(Event(identity, str(subject), state, self.scrub(detail)))


def server_warning(ref: Ref, text: str) -> Notice:
    return warning("", f"the cluster warns of {ref}: {text}")
