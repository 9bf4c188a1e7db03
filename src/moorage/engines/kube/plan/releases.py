"""Decides what a Helm release needs. When nothing changed, Helm is not even started."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from moorage.base.notices import Notice, note, warning
from moorage.base.objects import Json, Ref, annotations_of, digest
from moorage.blueprint import Finding, HelmRelease, Replaceable
from moorage.blueprint.masking import masked
from moorage.charts.rendering import hook_events
from moorage.engines.base import Options
from moorage.engines.kube.api.views import BulkReader
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import (
    ReleaseHistory,
    as_helm_applies,
    is_kept_by_helm,
    read_history,
    release_of,
)
from moorage.engines.kube.plan import crds, diff, objections
from moorage.engines.kube.plan.crds import CrdPlan
from moorage.engines.kube.plan.objects import ObjectPlan, is_failed_job, plan_object, unreadable
from moorage.engines.kube.state import ownership
from moorage.engines.kube.state.record import ReleaseEntry
from moorage.errors import AccessDenied
from moorage.results import Action, Change, FieldChange


@dataclass
class ReleasePlan:
    release: HelmRelease
    history: ReleaseHistory | None
    change: Change
    objects: list[ObjectPlan] = field(default_factory=list)
    crds: list[CrdPlan] = field(default_factory=list)
    hooks: list[Json] = field(default_factory=list)
    known: set[Ref] = field(default_factory=set)
    """All that earlier revisions may have made."""
    findings: list[Finding] = field(default_factory=list)
    dead_values: tuple[tuple[str, str, str], ...] = ()
    takes_ownership: bool = False
    is_blocked: bool = False
    """The release is not ours to touch, so its objects were not looked at."""

    def changes(self) -> Iterator[Change]:
        yield from (crd.change for crd in self.crds)
        yield self.change
        yield from (item.change for item in self.objects)

    @property
    def replaced(self) -> list[Json]:
        """Helm fails on an object that cannot be edited, and makes one that is missing."""
        return [item.live for item in self.objects if item.live and item.change.action == "replace"]

    def may_use(self, definitions: Sequence[Json]) -> bool:
        """Whether Helm, or a Job that it starts, could need these CRDs to be served."""
        groups = {crd["spec"]["group"] for crd in definitions}
        refs = (*(item.ref for item in self.objects), *map(Ref.of, self.hooks))
        return any(ref.group in groups or ref.kind in ("Job", "Pod") for ref in refs)


def inputs_digest(cluster: Cluster, release: HelmRelease, values: Json) -> str:
    chart = cluster.renderer.store.get(release.chart)
    minor = cluster.client.version().split(".")[:2]  # charts render by Kubernetes version
    return digest([chart.digest, values, minor])[:20]


def _is_lasting(hook: Json) -> bool:
    is_deleted = "hook-succeeded" in annotations_of(hook).get("helm.sh/hook-delete-policy", "")
    is_installed = bool(hook_events(hook) & {"pre-install", "post-install"})
    return is_installed and not is_deleted and hook["kind"] not in ("Job", "Pod")


def known_objects(
    cluster: Cluster, history: ReleaseHistory | None, entry: ReleaseEntry | None
) -> set[Ref]:
    known = set(entry.objects if entry else ())
    if history and not (entry and entry.inputs and entry.revision_uid == history.latest.uid):
        for revision in (history.running, history.latest):
            known |= set(map(Ref.of, revision.objects(cluster.client)))
    return known


@dataclass(frozen=True)
class ReleasePlanner:
    cluster: Cluster
    options: Options
    owner: str
    replaceable: Sequence[Replaceable]
    plain_objects: Sequence[Json] = ()

    def plan(self, release: HelmRelease, values: Json, entry: ReleaseEntry | None) -> ReleasePlan:
        client = self.cluster.client
        plan = ReleasePlan(release, None, Change(release.ref, "unchanged"))
        is_current = bool(entry and entry.inputs == inputs_digest(self.cluster, release, values))
        installed = entry is not None
        try:
            history = plan.history = read_history(client, release.name, release.namespace)
        except AccessDenied:
            if self.options.writing:
                raise
            unchecked = f"the stored release {release.name} went unchecked"
            plan.findings.append(note("", f"no right to read Secrets, so {unchecked}"))
        else:
            installed = history is not None
            latest = history.latest if history else None
            is_current &= bool(
                latest and entry and (latest.uid, latest.status) == (entry.revision_uid, "deployed")
            )
            if is_current and latest and entry:  # else a damaged one would have its objects pruned
                is_current = set(map(Ref.of, latest.objects(client))) == set(entry.objects)
            plan.findings += objections.to_release(
                release, history, entry, owner=self.owner, adopt=self.options.adopt
            )
        plan.is_blocked = any(
            isinstance(item, Notice) and item.level == "error" for item in plan.findings
        )
        if plan.is_blocked:
            return plan
        chart = self.cluster.renderer.store.get(release.chart)
        plan.crds = client.each(lambda crd: crds.plan_crd(client, crd, release.chart), chart.crds)
        plan.findings += [finding for crd in plan.crds for finding in crd.findings]
        plan.known = known_objects(self.cluster, plan.history, entry)
        desired = (
            self._stored(plan) if is_current and plan.history else self._rendered(plan, values)
        )
        is_ours = bool(entry and plan.history and plan.history.latest.uid == entry.revision_uid)
        last = desired if is_current else self._stored(plan) if is_ours else []
        self._plan_objects(plan, desired, {Ref.of(obj): obj for obj in last}, is_current)
        self._plan_lasting_hooks(plan, is_current)
        self._find_dead_values(plan, values, entry if is_current else None)
        if plan.history and not plan.history.owner and entry is None:  # it is being adopted
            plan.findings += objections.to_dropped_values(
                self.cluster, release, plan.history, values, self.plain_objects
            )
        if not is_current or any(item.change.action != "unchanged" for item in plan.objects):
            self._plan_helm_run(plan, values, installed, is_current)
        return plan

    def _stored(self, plan: ReleasePlan) -> list[Json]:
        release = plan.release
        objects = plan.history.latest.objects(self.cluster.client) if plan.history else []
        return [as_helm_applies(obj, release.name, release.namespace) for obj in objects]

    def _rendered(self, plan: ReleasePlan, values: Json) -> list[Json]:
        """Also sets the plan's hooks."""
        release = plan.release
        everything = self.cluster.rendered(release, values)
        plan.hooks = [obj for obj in everything if hook_events(obj)]
        objects = [obj for obj in everything if not hook_events(obj)]
        return [as_helm_applies(obj, release.name, release.namespace) for obj in objects]

    def _plan_objects(
        self,
        plan: ReleasePlan,
        desired: list[Json],
        last_applied: dict[Ref, Json],
        is_current: bool,
    ) -> None:
        client, name = self.cluster.client, plan.release.name
        reader = BulkReader(client, last_applied.values())

        def plan_one(obj: Json) -> ObjectPlan:
            ref = Ref.of(obj)
            if ref.kind == "Job":  # named by revision, and gone once it has expired
                with contextlib.suppress(AccessDenied):
                    if is_current and is_failed_job(client, last := client.get(ref)):
                        return ObjectPlan(Change(ref, "replace", release=name), obj, last)
                return ObjectPlan(
                    Change(ref, "unchanged" if is_current else "run", release=name), obj
                )
            try:
                live = reader.get(ref)
            except AccessDenied:
                if self.options.writing:
                    raise
                return unreadable(masked(obj), "unchanged", name)
            return plan_object(
                client,
                obj,
                live,
                applied_before=last_applied.get(ref) == obj,
                release=name,
                replaceable=self.replaceable,
            )

        plan.objects = client.each(plan_one, desired)
        ours = (name, plan.release.namespace)
        for item in plan.objects:
            if item.live and release_of(item.live) != ours:
                plan.takes_ownership = True
                is_ours = item.ref in plan.known or ownership.owner_of(item.live) == self.owner
                if not is_ours and not crds.is_placeholder(item.live):
                    plan.findings += objections.to_object(
                        client, item.live, adopt=self.options.adopt
                    )
        dropped = sorted(plan.known - {item.ref for item in plan.objects})
        for live in filter(None, client.each(client.get, dropped)):
            if release_of(live) == ours and live["kind"] != "Job":
                action: Action = "unchanged" if is_kept_by_helm(live) else "delete"
                plan.objects.append(
                    ObjectPlan(Change(Ref.of(live), action, release=name), live=live)
                )

    def _plan_lasting_hooks(self, plan: ReleasePlan, is_current: bool) -> None:
        """Helm makes these at install and forgets them, though pods may need them for good."""
        client, name = self.cluster.client, plan.release.name
        if not plan.history or plan.history.never_succeeded:
            return
        hooks = plan.history.latest.hooks(client, without_jobs=True) if is_current else plan.hooks
        for hook in filter(_is_lasting, hooks):
            with contextlib.suppress(AccessDenied):
                live = client.get(Ref.of(hook))
                edits = diff.unmet(live, hook) if live and is_current else ()
                if edits or not live:
                    action: Action = "update" if live else "create"
                    change = Change(Ref.of(hook), action, edits, name, drift=is_current)
                    plan.objects.append(ObjectPlan(change, hook, live))

    def _find_dead_values(
        self, plan: ReleasePlan, values: Json, entry: ReleaseEntry | None
    ) -> None:
        if entry:
            plan.dead_values = entry.dead_values
        elif plan.release.users_values:
            from moorage.charts.dead_values import dead_values

            found = dead_values(
                self.cluster.renderer, plan.release, values, self.cluster.client.capabilities()
            )
            plan.dead_values = tuple((notice.field, notice.message, notice.fix) for notice in found)
        plan.findings += [warning(*dead) for dead in plan.dead_values]

    def _plan_helm_run(
        self, plan: ReleasePlan, values: Json, installed: bool, is_current: bool
    ) -> None:
        release, history = plan.release, plan.history
        fields: list[FieldChange] = []
        if history:
            live = history.running.summary
            if live.version != release.chart.version:
                fields.append(FieldChange("chart version", live.version, release.chart.version))
            if history.latest.status != "deployed":
                fields.append(FieldChange("status", history.latest.status, "deployed"))
            if not history.owner:
                fields.append(FieldChange("managed by", "Helm", "moorage"))
            if not any(item.change.fields for item in plan.objects):
                fields += diff.changed_values(live.values, values, are_ours=bool(history.owner))
            if is_current:
                plan.hooks = history.latest.hooks(self.cluster.client)
        plan.change = Change(
            release.ref, "update" if installed else "create", tuple(fields), drift=is_current
        )
        moment = "upgrade" if installed else "install"
        for hook in plan.hooks:
            if hook["kind"] == "Job" and hook_events(hook) & {f"pre-{moment}", f"post-{moment}"}:
                plan.objects.append(
                    ObjectPlan(Change(Ref.of(hook), "run", release=release.name), hook)
                )
