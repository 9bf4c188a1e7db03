"""Deploys through Pulumi, after the kube engine has checked the hazards against the cluster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pulumi
from pulumi import automation

from moorage.blueprint import Identity, NeededObject
from moorage.diagnostics import error, note
from moorage.engines.base import Options, Work
from moorage.engines.kube import status
from moorage.engines.kube.apply_work import ApplyWork
from moorage.engines.kube.applying import workloads
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.destroy_work import DestroyWork
from moorage.engines.kube.record import ObjectEntry, Record, ReleaseEntry, read_record
from moorage.engines.kube.waiting import Waiter
from moorage.engines.pulumi import provider_config, stacks
from moorage.engines.pulumi.resources import COMPONENT_TYPE, Installation, Settings
from moorage.engines.pulumi.stacks import StackName, Workspace
from moorage.errors import ManifestError, MoorageError
from moorage.manifest.tree import parse_path
from moorage.objects import Json, Ref, dig
from moorage.results import (
    Action,
    Change,
    Event,
    EventState,
    FieldChange,
    InstallationPlan,
    InstallationResult,
)
from moorage.results import Installation as Summary
from moorage.stack import Member

_ACTIONS: dict[str, Action] = {
    "create": "create",
    "update": "update",
    "delete": "delete",
    "replace": "replace",
}


class PulumiEngine:
    def __init__(self, cluster: Cluster, workspace: Workspace, stack: str | None) -> None:
        self.workspace = workspace
        self._stack = stack
        self._records: dict[Identity, Record] = {}
        self.cluster = replace(cluster, records_elsewhere=self._records)
        self._named: dict[StackName, Identity] = {}

    def stack_name(self, member: Member) -> StackName:
        context = self.cluster.client.transport.connection.context
        labelled = None if self.cluster.sandbox else member.manifest.metadata.stack
        return StackName.of(
            member.identity, self._stack or labelled or stacks.default_stack(context)
        )

    def _read(self, member: Member) -> Record | None:
        """The stack's resources, in the form that the kube engine's checks read."""
        name, identity = self.stack_name(member), member.identity
        if read_record(self.cluster.client, identity):
            raise _refusal(member, "is managed by the kube engine", "Pass --engine kube")
        if self._named.setdefault(name, identity) != identity:
            raise _refusal(
                member,
                f"would share the stack {name.stack} with {self._named[name]}",
                "Give each its own",
            )
        with self.workspace.open(name) as stack:
            resources = stacks.resources_of(stack) if stack else []
        ours = f"{COMPONENT_TYPE}{identity.kind}::{identity.namespace}-{identity.name}"
        managed = [item for item in resources if not item["type"].startswith("pulumi:")]
        if managed and not any(item["urn"].endswith(ours) for item in managed):
            fix = "Choose another --stack, or take the deployment over with --engine kube --adopt"
            raise _refusal(
                member,
                f"would replace all that another program keeps in the stack {name.stack}",
                fix,
            )
        if managed:
            self._records[identity] = _as_record(member, resources)
        return self._records.get(identity)

    def plan_apply(self, members: Sequence[Member], options: Options) -> Work:
        if options.rotate or options.adopt:
            raise MoorageError("rotate and --adopt need the kube engine")
        for member in members:
            self._read(member)
        return _Update(self, ApplyWork(self.cluster, members, options), options)

    def plan_destroy(self, members: Sequence[Member], options: Options) -> Work:
        for member in members:
            self._read(member)
        work = DestroyWork(self.cluster, members, options, remove_first=self._destroy_stack)
        work.plans = {member: self.announced(member, plan) for member, plan in work.plans.items()}
        return work

    def _destroy_stack(self, member: Member) -> None:
        with self.workspace.open(self.stack_name(member)) as stack:
            if stack:
                stacks.unprotect(stack)
                stack.destroy()

    def announced(self, member: Member, plan: InstallationPlan) -> InstallationPlan:
        name = self.stack_name(member)
        notice = member.manifest.locate(
            note(
                "kind",
                f"uses the pulumi engine, with the stack {name.stack} of project {name.project}",
            )
        )
        return replace(plan, notices=(notice, *plan.notices))

    def outputs(self, member: Member) -> Summary:
        return status.summary(self.cluster, self._installed(member))

    def status(self, member: Member) -> Summary:
        return replace(status.status(self.cluster, member, self._installed(member)), notices=())

    def _installed(self, member: Member) -> Record:
        if record := self._read(member):
            return record
        raise MoorageError(
            f"{member.identity} is not installed in the Pulumi stack "
            f"{self.stack_name(member).stack}"
        )


def _refusal(member: Member, message: str, fix: str) -> ManifestError:
    return ManifestError(
        [member.manifest.locate(error("metadata.name", f"{member.identity} {message}", fix))]
    )


def _ref(type_: str, inputs: Json) -> Ref | None:
    if type_.endswith("helm.sh/v3:Release"):
        return Ref("helm.sh/v4", "HelmRelease", inputs["name"], inputs["namespace"])
    return Ref.of(inputs) if type_.startswith("kubernetes:") else None


def _as_record(member: Member, resources: list[Json]) -> Record:
    objects, releases = {}, {}
    outputs: Json = {}
    for item in resources:
        ref = _ref(item["type"], item.get("inputs") or {})
        if item["type"] == "pulumi:pulumi:Stack":
            outputs = item.get("outputs") or {}
        elif ref and ref.kind == "HelmRelease":
            releases[ref.name] = ReleaseEntry(0)
        elif ref and ref.kind not in ("Namespace", "CustomResourceDefinition"):
            objects[ref] = ObjectEntry(
                0, keep=bool(item.get("retainOnDelete")), digest="in Pulumi's state"
            )
    volumes = member.blueprint.volumes
    return Record(
        identity=member.identity,
        state="applied",
        objects=objects,
        releases=releases,
        volumes=volumes,
        outputs=outputs,
    )


def _change(step: automation.StepEventMetadata) -> Change | None:
    state = step.new or step.old
    ref = _ref(step.type, dict(state.inputs)) if state and state.inputs else None
    if ref is None or step.op.value not in _ACTIONS:
        return None
    paths = list(step.detailed_diff or step.diffs or ()) if step.op.value != "create" else []
    return Change(ref, _ACTIONS[step.op.value], tuple(_field(step, path) for path in paths))


def _field(step: automation.StepEventMetadata, path: str) -> FieldChange:
    steps = parse_path(path)
    if step.type.endswith(":Secret"):
        return FieldChange(path, "(hidden)", "(hidden, new)")
    before, after = (dig(state.inputs, *steps) if state else None for state in (step.old, step.new))
    return FieldChange(path, before, after)


class _Update:
    def __init__(self, engine: PulumiEngine, checked: ApplyWork, options: Options) -> None:
        self._engine = engine
        self._checked = checked
        self._options = options
        self.plans = {
            member: engine.announced(member, self._preview(member, plan))
            for member, plan in checked.plans.items()
        }

    def _preview(self, member: Member, plan: InstallationPlan) -> InstallationPlan:
        """Ours stands with no stack yet, or a hazard that Pulumi's protection would stop at."""
        is_stopped = (
            plan.refused or plan.allowed or any(notice.level == "error" for notice in plan.notices)
        )
        if is_stopped or self._checked.seen[member].record is None:
            return plan
        changes: list[Change] = []

        def collect(event: automation.EngineEvent) -> None:
            if event.resource_pre_event and (change := _change(event.resource_pre_event.metadata)):
                changes.append(change)

        with self._engine.workspace.open(
            self._engine.stack_name(member), self._program(member)
        ) as stack:
            if stack:
                stack.preview(on_event=collect)
        return replace(plan, changes=tuple(changes))

    def _program(self, member: Member) -> Callable[[], None]:
        cluster, blueprint = self._engine.cluster, member.blueprint
        refs = [item.ref for item in blueprint.resources()]
        refs += [need.ref for need in blueprint.needs if isinstance(need, NeededObject)]
        found = cluster.client.each(
            cluster.client.get, [ref for ref in refs if ref.kind == "Secret"]
        )
        connection = cluster.client.transport.connection

        def program() -> None:
            settings = Settings(
                renderer=cluster.renderer,
                wait=self._options.wait and not cluster.sandbox,
                run_hooks=not cluster.sandbox,
                timeout=self._options.timeout,
                live_secrets={live["metadata"]["name"]: live for live in found if live},
            )
            if len(connection.files) == 1:
                provider = provider_config.provider(
                    kubeconfig=connection.files[0], context=connection.context
                )
            else:
                text: Any = pulumi.Output.secret(
                    provider_config.kubeconfig_text(connection.cluster, connection.user)
                )
                provider = provider_config.provider(kubeconfig=text, context=None)
            installation = Installation(
                blueprint, settings, pulumi.ResourceOptions(providers=[provider])
            )
            for key, value in installation.outputs.items():
                pulumi.export(key, value)
            installation.declare(())

        return program

    def begin(self) -> None:
        # The sandbox's placeholders, and namespaces, which several stacks may share.
        self._checked.begin()

    def execute(self, member: Member) -> InstallationResult:
        plan, engine = self.plans[member], self._engine

        def report(event: automation.EngineEvent) -> None:
            step = event.resource_pre_event or event.res_outputs_event
            if step and (change := _change(step.metadata)):
                state: EventState = "working" if event.resource_pre_event else "done"
                self._options.progress(
                    Event(member.identity, str(change.ref), state, f"{change.action} {state}")
                )

        if plan.pending or self._checked.seen[member].record is None:
            with engine.workspace.open(
                engine.stack_name(member), self._program(member), create=True
            ) as stack:
                assert stack is not None
                if plan.allowed:
                    stacks.unprotect(stack)
                stack.up(on_event=report)
            engine.cluster.client.forget_kinds()
        self._await_health(member)
        return InstallationResult(
            identity=member.identity,
            state="applied" if plan.pending else "unchanged",
            outputs=member.blueprint.outputs,
        )

    def _await_health(self, member: Member) -> None:
        """Pulumi's waits can say only part of our rules."""
        cluster, seen = self._engine.cluster, self._checked.seen[member]
        waiter = Waiter(
            cluster.client,
            member.identity,
            self._options,
            cluster.sandbox,
            self._options.check_stop,
            member.blueprint.health,
        )
        waiter.until_healthy(
            ref for stage in member.blueprint.stages for ref in workloads(seen, stage)
        )

    def finish(self, results: dict[Member, InstallationResult]) -> None:
        """Nothing that the members share needs clearing up."""
