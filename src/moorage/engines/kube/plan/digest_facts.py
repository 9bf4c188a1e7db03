"""What a plan found in the cluster, for its digest.

They must be the same for a reviewer who may only read, and has no secrets, as for the run that
applies. So they leave out the server's dry runs, and the new side of each change, which holds the
revisions of secrets and follows from the manifests anyway.
"""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base import credentials
from moorage.base.objects import dig, digest, merge
from moorage.charts.rendering import hook_events
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.plan import diff
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.engines.verdicts import differing
from moorage.manifest.stored import portable


def live_facts(cluster: Cluster, observed: Observation) -> Iterator[str]:
    if (record := observed.record) and not cluster.is_for_other_engine:
        # It stands for the fields that the new manifest no longer sets.
        manifest = digest(portable(record.manifest))[:12]
        yield f"its record is {record.state}, from manifest {manifest}"
    for plan in observed.releases.values():
        chart = cluster.renderer.store.get(plan.release.chart)
        yield f"the chart {chart.chart} has the content {chart.digest}"
        yield from (
            f"{crd.change.ref} changes" for crd in plan.crds if crd.change.action != "unchanged"
        )
    yield from (f"{one.ref} is deleted" for one in observed.changes() if one.action == "delete")
    for item in observed.object_plans():
        yield from _of_object(item, is_adopted=item.ref in observed.adopted)


def _of_object(plan: ObjectPlan, *, is_adopted: bool) -> Iterator[str]:
    ref, live, desired = plan.ref, plan.live, plan.desired
    if not desired or hook_events(desired) or (ref.kind == "Job" and plan.change.release):
        return  # Helm's, on every run of the release
    if diff.is_secret(desired):
        # That a value changes is told, and nothing about it.
        old, new = dig(live, "data", default={}), dig(desired, "data", default={})
        yield from (
            f"{ref} gets another {key}" for key in old.keys() & new.keys() if old[key] != new[key]
        )
        if not live and plan.change.drift:
            yield f"{ref} was deleted, and is made again"
    elif not live:
        yield f"{ref} does not exist"
    else:
        if plan.change.action == "replace":
            yield f"{ref} is replaced"
        if is_adopted:
            spec = digest(credentials.shown(live.get("spec"), ""))[:12]
            yield f"{ref} is adopted with the spec {spec}"
        yield from differing(ref, diff.unmet(live, merge(desired, plan.amendment)))
