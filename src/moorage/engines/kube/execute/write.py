"""Writes plain objects and CRDs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from moorage.base.objects import Json, Ref, dig, merge
from moorage.blueprint import KubeObject, ManagedSecret
from moorage.engines.kube.api.client import MANAGER, Client
from moorage.engines.kube.api.transport import ApiError
from moorage.engines.kube.context import RunContext
from moorage.engines.kube.execute import remove, wait
from moorage.engines.kube.execute.recorder import Recorder
from moorage.engines.kube.helm.storage import release_of
from moorage.engines.kube.plan import crds, diff
from moorage.engines.kube.plan.objects import ObjectPlan
from moorage.engines.kube.plan.observation import Observation
from moorage.errors import MoorageError

_DONE = {"create": "created", "update": "updated", "replace": "replaced"}
_KEEP = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}


def shared_objects(run: RunContext, plans: Iterable[ObjectPlan]) -> None:
    """Namespaces, and the sandbox's placeholders for CRDs."""
    todo = [(one, one.desired) for one in plans if one.desired and one.change.action != "unchanged"]
    wait.until_gone(
        run, [one.live for one, _ in todo if one.live and one.change.action == "replace"]
    )

    def make(plan: ObjectPlan, body: Json) -> str:
        if plan.ref.kind != crds.KIND:
            run.client.apply(body)
            return "updated" if plan.change.action == "update" else "created"
        if not run.client.get(plan.ref, metadata_only=True):  # never over a real one
            run.client.apply(body)
        return "placeholder"

    for (plan, _), outcome in zip(todo, run.client.each(lambda one: make(*one), todo), strict=True):
        run.report(plan.ref, "done", outcome)
    wait.until_served(run, [body for plan, body in todo if plan.ref.kind == crds.KIND])


def objects(
    run: RunContext,
    observed: Observation,
    recorder: Recorder,
    resources: Sequence[KubeObject | ManagedSecret],
) -> None:
    """Those that the plan could not try on the server are all tried before any is written."""
    todo = [item for item in resources if observed.objects[item.ref].change.action != "unchanged"]
    for item in todo:
        plan = observed.objects[item.ref]
        if plan.change.unchecked:
            body = _body(observed, item, _present(plan))
            with _refusal_explained(run, item.ref):
                if plan.change.action == "replace":
                    run.client.try_create(body)
                else:
                    run.client.apply(body, dry_run=True)
    for item in todo:
        plan = observed.objects[item.ref]
        _prepare(run, plan, is_adopted=plan.ref in observed.adopted)
        present = _present(plan)
        if isinstance(item, KubeObject) and run.waits and item.ref not in observed.adopted:
            present = _take_steps(run, observed, item, present)
        body = _body(observed, item, present)
        live = _send(run, merge(body, plan.amendment))
        if diff.is_secret(body):
            observed.secrets.stored(live)
        recorder.note_object(body)
        run.report(plan.ref, "done", _DONE[plan.change.action])


def _present(plan: ObjectPlan) -> Json | None:
    """The live object, unless it makes way for a new one."""
    return None if plan.change.action == "replace" else plan.live


def _take_steps(
    run: RunContext, observed: Observation, resource: KubeObject, live: Json | None
) -> Json | None:
    """Applies and awaits each body that must precede the final one. Returns what is then live."""

    def can_go_on() -> bool:
        now = run.client.get(resource.ref)
        step = now and observed.next_step(resource, now, run.client)
        return not now or not step or step.get("spec") != now.get("spec")

    taken = 0
    while live and (step := observed.next_step(resource, live, run.client)):
        _send(run, step)
        if "spec" in step and step["spec"] == live.get("spec"):
            # A pause. The object may stay unhealthy until the very change that is held back.
            wait.until_healthy(run, [resource.ref], or_until=can_go_on)
        else:
            taken += 1
            run.report(resource.ref, "waiting", f"step {taken} of the change")
            wait.until_healthy(run, [resource.ref])
        live = run.client.get(resource.ref)
    return live


def _body(observed: Observation, resource: KubeObject | ManagedSecret, live: Json | None) -> Json:
    plan = observed.objects[resource.ref]
    if isinstance(resource, KubeObject):  # secret revisions are known once their Secrets exist
        return observed.body(resource, live)
    assert plan.desired is not None
    return plan.desired


def _prepare(run: RunContext, plan: ObjectPlan, *, is_adopted: bool) -> None:
    if plan.live and plan.change.action == "replace":
        remove.make_way(run, [plan.live])
    elif plan.live:
        if release_of(plan.live):  # else the release that it leaves would delete it
            run.client.patch(plan.ref, _KEEP)
        if is_adopted:
            _take_fields(run.client, plan.live)


def _take_fields(client: Client, live: Json) -> None:
    """Makes an adopted object's spec ours, so that the next apply drops what we do not set."""
    previous = diff.other_managers(live, MANAGER)
    entries = dig(live, "metadata", "managedFields", default=[])
    taken = [
        entry
        for entry in entries
        if entry["manager"] in (MANAGER, *previous) and not entry.get("subresource")
    ]
    fields: Json = {}
    for entry in taken:
        fields = merge(fields, {"f:spec": dig(entry, "fieldsV1", "f:spec", default={})})
    if previous and dig(fields, "f:spec"):
        ours = {"manager": MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"]}
        ours |= {"fieldsType": "FieldsV1", "fieldsV1": fields}
        rest = [entry for entry in entries if entry not in taken]
        client.patch(Ref.of(live), {"metadata": {"managedFields": [*rest, ours]}})


@contextlib.contextmanager
def _refusal_explained(run: RunContext, ref: Ref) -> Iterator[None]:
    try:
        yield
    except ApiError as problem:
        run.report(ref, "failed")
        raise MoorageError(f"the cluster refuses {ref}: {problem}") from None


def _send(run: RunContext, body: Json) -> Json:
    with _refusal_explained(run, Ref.of(body)):
        return run.client.apply(body)


def chart_crds(run: RunContext, planned: Sequence[crds.CrdPlan]) -> list[Json]:
    """Returns those that were written. The server may take seconds more to serve them."""
    client = run.client
    changing = [plan for plan in planned if plan.change.action != "unchanged"]
    with contextlib.ExitStack() as held:
        for name in sorted(plan.crd.name for plan in changing):
            held.enter_context(crds.write_lock(name))
        # Another installation of this run may have brought a newer one meanwhile.
        again = client.each(lambda plan: crds.plan_crd(client, plan.crd, plan.chart), changing)
        todo = [plan for plan in again if plan.change.action != "unchanged"]
        bodies = client.each(lambda plan: _send_crd(run, plan), todo)
    for plan in todo:
        run.report(plan.change.ref, "done", _DONE[plan.change.action])
    return bodies


def _send_crd(run: RunContext, plan: crds.CrdPlan) -> Json:
    body = plan.body()
    if plan.change.action == "create":
        # For a large CRD, this costs the server far less than an apply.
        with contextlib.suppress(ApiError):
            return run.client.create(body)
    crds.own_by_apply(run.client, plan.change.ref)
    return _send(run, body)
