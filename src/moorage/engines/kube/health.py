"""How each object of an installation is doing, whoever applied it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from moorage.base.objects import Ref, dig
from moorage.base.trees import walk
from moorage.blueprint import Blueprint
from moorage.blueprint.workloads import BUILT_IN
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.backups import last_successes
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.execute import diagnose
from moorage.engines.kube.inventory.installed import Inventory
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.state.secrets import SecretValues
from moorage.errors import AccessDenied
from moorage.results import NOTHING_RUNS, Change, LastSuccess, ResourceStatus

_LOG_LINES = 5


@dataclass(frozen=True)
class Judge:
    cluster: Cluster
    blueprint: Blueprint | None
    view: CachedView
    scrub: Callable[[str], str]

    def resource(self, plan: ObjectPlan, is_as_applied: bool = False) -> ResourceStatus:
        drift = plan.change.fields if plan.change.drift or is_as_applied else ()
        if plan.live is None:
            if plan.change.action == "unchanged":
                return ResourceStatus(plan.ref, "unchecked", plan.change.unchecked)
            return ResourceStatus(plan.ref, "missing")
        if dig(plan.live, "spec", "replicas") == 0 and dig(plan.desired, "spec", "replicas"):
            return ResourceStatus(plan.ref, "failed", "it was scaled to 0", drift)
        rule = {**BUILT_IN, **(self.blueprint.health if self.blueprint else {})}.get(plan.ref.kind)
        if rule is None or plan.live.keys() == {"apiVersion", "kind", "metadata"}:
            return ResourceStatus(plan.ref, "ready", drift=drift)
        try:
            health = rule(plan.live, self.view)
        except AccessDenied as denial:
            return ResourceStatus(plan.ref, "unchecked", str(denial), drift)
        if health.state == "ready":
            return ResourceStatus(plan.ref, "ready", health.reason, drift)
        has_ended = plan.ref.kind == "Job" and health.state == "failed"
        if self.cluster.sandbox and not has_ended:
            return ResourceStatus(plan.ref, "unchecked", NOTHING_RUNS, drift)
        found = list(map(self.scrub, diagnose.causes(self.cluster.client, plan.ref, health.pods)))
        log = [line.removeprefix(diagnose.LOG) for line in found if line.startswith(diagnose.LOG)]
        causes = (line for line in found if not line.startswith(diagnose.LOG))
        reason = "; ".join([self.scrub(health.reason), *causes])
        return ResourceStatus(plan.ref, health.state, reason, drift, tuple(log[-_LOG_LINES:]))

    def unfinished_jobs(self, refs: Iterable[Ref]) -> Iterator[ResourceStatus]:
        """Among these objects. One that is gone has finished, and was cleared away."""
        client = self.cluster.client
        for ref in sorted(r for r in refs if r.kind == "Job" and not client.is_known_to_lack(r)):
            with contextlib.suppress(AccessDenied):
                if live := client.get(ref):
                    job = self.resource(ObjectPlan(Change(ref, "unchanged"), live=live))
                    yield from [job] if job.state != "ready" else []

    def backups(self) -> tuple[LastSuccess, ...]:
        backups = self.blueprint and self.blueprint.backups
        found = last_successes(self.cluster, backups) if backups else ()
        return tuple(replace(one, failure=one.failure and self.scrub(one.failure)) for one in found)


def scrubber(cluster: Cluster, found: Inventory) -> Callable[[str], str]:
    """Hides the values of the Secrets that its objects name. It reads them at its first use."""
    namespace = found.identity.namespace

    @cache
    def secrets() -> SecretValues:
        values = SecretValues(cluster.client, namespace, {})
        names = {
            name
            for path, name in walk(list(found.live))
            if isinstance(name, str)
            and "secret" in "".join(map(str, path[-2:])).lower()
            and str(path[-1]).lower().endswith("name")
        }
        for name in names | {
            obj["metadata"]["name"] for obj in found.live if obj["kind"] == "Secret"
        }:
            with contextlib.suppress(AccessDenied):
                if live := cluster.client.get(Ref("v1", "Secret", name, namespace)):
                    values.stored(live)
        return values

    return lambda text: secrets().scrub(text)
