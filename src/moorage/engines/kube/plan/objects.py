"""Decides what applying one object would do, by asking the server wherever it can."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from moorage.base.objects import Json, Query, Ref, dig, merge
from moorage.blueprint import Blueprint, Replaceable
from moorage.blueprint.workloads import job
from moorage.engines import permits
from moorage.engines.kube.api.client import MANAGER, Client
from moorage.engines.kube.api.transport import ApiError, UnknownKind
from moorage.engines.kube.plan import diff
from moorage.errors import AccessDenied
from moorage.results import Action, Change, FieldChange


@dataclass(frozen=True)
class ObjectPlan:
    change: Change
    desired: Json | None = None
    live: Json | None = None
    rejection: ApiError | None = None
    """The server's objection in the dry run."""
    is_unreadable: bool = False
    """We lack the right to read it, so `live` says nothing."""
    warnings: tuple[str, ...] = ()
    """What else the server said in the dry run."""
    autoscaler: Ref | None = None
    """The HorizontalPodAutoscaler that has moved its replicas, which are then left as they are."""
    permits: tuple[str, ...] = ()
    """What a guard wants to see on it. Whether the change may happen is for the hazard rules."""

    @property
    def amendment(self) -> Json:
        """What to send in place of the fields of `desired`."""
        replicas = _live_replicas(self.live) if self.autoscaler else {}
        return replicas | permits.as_patch(*self.permits)

    @property
    def ref(self) -> Ref:
        return self.change.ref


def unreadable(desired: Json, action: Action, release: str = "") -> ObjectPlan:
    change = Change(Ref.of(desired), action, release=release, unchecked="no right to read it")
    return ObjectPlan(change, desired, is_unreadable=True)


def is_terminating(live: Json | None) -> bool:
    return bool(dig(live, "metadata", "deletionTimestamp"))


def is_failed_job(client: Client, live: Json | None) -> bool:
    """A Job cannot be restarted, so running again makes it anew."""
    return live is not None and live["kind"] == "Job" and job(live, client).state == "failed"


def restarts_pods(blueprint: Blueprint, plan: ObjectPlan) -> bool:
    if not (plan.live and plan.desired) or plan.change.action not in ("update", "replace"):
        return False
    if rule := blueprint.kind_of(plan.desired).restarts:
        return plan.change.action == "replace" or rule(plan.live, plan.desired)
    is_new_pod = any(field.path.startswith("spec.template.") for field in plan.change.fields)
    is_running = plan.ref.kind in ("DaemonSet", "Deployment", "StatefulSet")
    return is_running and (is_new_pod or plan.change.action == "replace")


def plan_object(
    client: Client,
    desired: Json,
    live: Json | None,
    *,
    applied_before: bool,
    release: str = "",
    replaceable: Sequence[Replaceable] = (),
    adopting: bool = False,
) -> ObjectPlan:
    """`applied_before` says that exactly this body was applied last, so any difference is drift."""
    manager = "helm" if release else MANAGER
    warnings: list[str] = []
    granted: list[str] = []
    client = client.warning(lambda ref, text: warnings.append(text))
    autoscaler = _autoscaler(client, live, desired) if live else None
    sent = merge(desired, _live_replicas(live)) if autoscaler else desired

    def planned(
        action: Action, fields: tuple[FieldChange, ...] = (), problem: ApiError | None = None
    ) -> ObjectPlan:
        drift = applied_before and action != "unchanged"
        change = Change(Ref.of(desired), action, fields, release, drift, _why_unchecked(problem))
        return ObjectPlan(
            change,
            desired,
            live,
            problem,
            warnings=tuple(warnings),
            autoscaler=autoscaler,
            permits=tuple(granted),
        )

    if live is not None:
        if is_terminating(live) or is_failed_job(client, live):
            return planned("replace")
        if fields := immutable_changes(live, sent, replaceable):
            # The old one is deleted first, so the server must be known to take the new one.
            return planned("replace", fields, try_new(client, sent).rejection)
        if applied_before and not diff.other_managers(live, manager) and not diff.unmet(live, sent):
            return planned("unchanged")
    try:
        if adopting and live and "spec" in sent:
            outcome = client.replace(merge(live, sent) | {"spec": sent["spec"]}, dry_run=True)
        else:
            outcome = _try_apply(client, sent, manager, granted)
    except ApiError as problem:
        if not _is_objection(problem):
            raise
        if live is None:
            return planned("create", problem=problem)
        fields = diff.unmet(live, sent)
        unchanged = not fields and (applied_before or bool(release)) and not problem.is_rejection
        return planned("unchanged") if unchanged else planned("update", fields, problem)
    if live is None:
        return planned("create")
    fields = diff.differences(live, outcome)
    return planned("update", fields) if fields else planned("unchanged")


def _try_apply(client: Client, body: Json, manager: str, granted: list[str]) -> Json:
    """Adds each permit that a guard asks for to `granted`, and tries again with it."""
    while True:
        try:
            permitted = merge(body, permits.as_patch(*granted))
            return client.apply(permitted, manager=manager, dry_run=True)
        except ApiError as problem:
            permit = permits.asked_for(str(problem))
            if not permit or permit in granted:
                raise
            granted.append(permit)


def try_new(client: Client, body: Json) -> ObjectPlan:
    """Whether the server would create it, if there were no object of that name."""
    change = Change(Ref.of(body), "create")
    try:
        client.try_create(body)
    except ApiError as problem:
        if not _is_objection(problem):
            raise
        return ObjectPlan(change, body, rejection=problem)
    return ObjectPlan(change, body)


def _is_objection(problem: ApiError) -> bool:
    """As opposed to a failure to ask."""
    return problem.status in (403, 404) or problem.is_rejection


def _live_replicas(live: Json | None) -> Json:
    return {"spec": {"replicas": dig(live, "spec", "replicas")}}


def _autoscaler(client: Client, live: Json, desired: Json) -> Ref | None:
    """An autoscaler leaves a workload with no replicas alone, so stopping and starting are ours."""
    now, wanted = dig(live, "spec", "replicas"), dig(desired, "spec", "replicas")
    if not now or not wanted or now == wanted:
        return None
    ref = Ref.of(live)
    with contextlib.suppress(AccessDenied):
        for one in client.find(Query("autoscaling/v2", "HorizontalPodAutoscaler", ref.namespace)):
            target = one["spec"]["scaleTargetRef"]
            if (target["kind"], target["name"]) == (ref.kind, ref.name):
                return Ref.of(one)
    return None


def _why_unchecked(problem: ApiError | None) -> str:
    if problem is None:
        return ""
    if problem.status == 403:
        return "no right to try it"
    if problem.status == 404:
        return (
            "its CRD does not exist yet"
            if isinstance(problem, UnknownKind)
            else "its namespace does not exist yet"
        )
    return "the server objects to it as things stand"


def immutable_changes(
    live: Json, desired: Json, rules: Sequence[Replaceable]
) -> tuple[FieldChange, ...]:
    paths = [
        path.split(".") for rule in rules if rule.objects.matches(live) for path in rule.fields
    ]

    def only_those(obj: Json) -> Json:
        part: Json = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": {}}
        for path in paths:
            value = dig(obj, *path)
            for key in reversed(path):
                value = {key: value}
            part = merge(part, value)
        return part

    return diff.differences(only_those(live), only_those(desired)) if paths else ()
