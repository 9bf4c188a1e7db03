"""Previews and updates installations' stacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pulumi
from pulumi import automation

from moorage.blueprint import NeededObject
from moorage.engines.base import Options
from moorage.engines.kube.apply_work import ApplyWork
from moorage.engines.kube.applying import workloads
from moorage.engines.kube.waiting import Waiter
from moorage.engines.pulumi import provider_config, stacks
from moorage.engines.pulumi.resources import Installation, Settings
from moorage.engines.pulumi.stacks import StackName, Workspace
from moorage.engines.pulumi.state import change_of
from moorage.results import (
    Change,
    Event,
    EventState,
    InstallationPlan,
    InstallationResult,
)
from moorage.stack import Member


class Update:
    def __init__(
        self,
        workspace: Workspace,
        names: Mapping[Member, StackName],
        checked: ApplyWork,
        options: Options,
    ) -> None:
        self._workspace = workspace
        self._names = names
        self._cluster = checked.cluster
        self._checked = checked
        self._options = options
        self.plans = {member: self._preview(member, plan) for member, plan in checked.plans.items()}

    def _preview(self, member: Member, plan: InstallationPlan) -> InstallationPlan:
        """Ours stands with no stack yet, or a hazard that Pulumi's protection would stop at."""
        is_stopped = (
            plan.refused or plan.allowed or any(notice.level == "error" for notice in plan.notices)
        )
        if is_stopped or self._checked.seen[member].record is None:
            return plan
        changes: list[Change] = []

        def collect(event: automation.EngineEvent) -> None:
            if event.resource_pre_event and (
                change := change_of(event.resource_pre_event.metadata)
            ):
                changes.append(change)

        with self._workspace.open(self._names[member], self._program(member)) as stack:
            if stack:
                stack.preview(on_event=collect)
        return replace(plan, changes=tuple(changes))

    def _program(self, member: Member) -> Callable[[], None]:
        cluster, blueprint = self._cluster, member.blueprint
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
        plan = self.plans[member]

        def report(event: automation.EngineEvent) -> None:
            step = event.resource_pre_event or event.res_outputs_event
            if step and (change := change_of(step.metadata)):
                state: EventState = "working" if event.resource_pre_event else "done"
                self._options.progress(
                    Event(member.identity, str(change.ref), state, f"{change.action} {state}")
                )

        if plan.pending or self._checked.seen[member].record is None:
            with self._workspace.open(
                self._names[member], self._program(member), create=True
            ) as stack:
                assert stack is not None
                if plan.allowed:
                    stacks.unprotect(stack)
                stack.up(on_event=report)
            self._cluster.client.forget_kinds()
        self._await_health(member)
        return InstallationResult(
            identity=member.identity,
            state="applied" if plan.pending else "unchanged",
            outputs=member.blueprint.outputs,
        )

    def _await_health(self, member: Member) -> None:
        """Pulumi's waits can say only part of our rules."""
        cluster, seen = self._cluster, self._checked.seen[member]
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
