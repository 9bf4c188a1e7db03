"""Previews and updates installations' stacks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pulumi
from pulumi import automation

from moorage.base.notices import warning
from moorage.base.objects import Ref
from moorage.blueprint import Identity, NeededObject
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options
from moorage.engines.kube.reviewer import ReviewedApply, Reviewer
from moorage.engines.kube.state.record import Record
from moorage.engines.pulumi import holders, provider_config, stacks
from moorage.engines.pulumi.resources import COMPONENT_TYPE, Installation, Settings
from moorage.engines.pulumi.stacks import StackName, Workspace
from moorage.engines.pulumi.state import change_of
from moorage.results import Change, Event, EventState, InstallationPlan, InstallationResult

_MEND = "It comes back with the next change to its Helm release"


@dataclass
class Update:
    workspace: Workspace
    names: Mapping[RunMember, StackName]
    reviewer: Reviewer
    checked: ReviewedApply
    options: Options
    reload: Callable[[RunMember], object]
    """Reads the stack again, for the reviewer."""
    record: Callable[[Identity], Record | None]
    """As the stack was last read."""
    plans: Mapping[RunMember, InstallationPlan] = field(default_factory=dict)
    previewed: set[RunMember] = field(default_factory=set)

    def preview(self, member: RunMember) -> InstallationPlan:
        """The reviewer's plan stands before a first success, or where protection stops Pulumi."""
        checked = self.checked.plans[member]
        if checked.is_stopped or checked.allowed or not self.checked.was_applied(member):
            return checked
        changes: list[Change] = []

        def collect(event: automation.EngineEvent) -> None:
            if event.resource_pre_event and (
                change := change_of(event.resource_pre_event.metadata)
            ):
                changes.append(change)

        with self.workspace.open(self.names[member], self._program(member)) as stack:
            if stack:
                stack.preview(on_event=collect, refresh=self._may_have_drifted(member))
        self.previewed.add(member)
        # Pulumi shows a release's values, and not what they do to its objects.
        updated = {change.ref.name for change in changes if change.ref.kind == "HelmRelease"}
        within = (change for change in checked.changes if change.release in updated)
        shared = (change for change in checked.changes if self.checked.is_shared(change.ref))
        unmended = (
            warning("", f"{change.ref} is missing, and Pulumi will not see that", _MEND)
            for change in checked.changes
            if change.action == "create" and change.release and change.release not in updated
        )
        notices = (*checked.notices, *map(member.manifest.locate, unmended))
        return replace(checked, changes=(*shared, *changes, *within), notices=notices)

    def _may_have_drifted(self, member: RunMember) -> bool:
        """Pulumi compares with its state, and looks at the cluster only when told to refresh."""
        return self.checked.plain_objects_differ(member)

    def _program(self, member: RunMember) -> Callable[[], None]:
        # `begin` makes the namespaces. Stacks that shared one would overwrite each other's labels.
        reviewer, blueprint = self.reviewer, replace(member.blueprint, namespaces=())
        refs = [item.ref for item in blueprint.resources()]
        refs += [need.ref for need in blueprint.needs if isinstance(need, NeededObject)]
        found = reviewer.read(ref for ref in refs if ref.kind == "Secret")
        connection = reviewer.connection

        def program() -> None:
            settings = Settings(
                renderer=reviewer.renderer,
                wait=self.options.wait and not reviewer.sandbox,
                run_hooks=not reviewer.sandbox,
                timeout=self.options.timeout,
                hazards_checked=True,
                live_secrets={live["metadata"]["name"]: live for live in found},
                notes={holders.OUTPUT: holders.stored(self._known_holders(member))},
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
        self.checked.begin()

    def execute(self, member: RunMember) -> InstallationResult:
        plan = self.plans[member]
        if plan.pending or member not in self.previewed:
            self.reload(member)
            self.checked.look_again(member)
            self.checked.make_way(member, plan.changes)
            self._up(member)
            self.reviewer.store.delete(member.identity)  # the stack knows the kept data again
        self.checked.await_health(member)  # Pulumi's waits can say only part of our rules
        self._note_holders(member)
        return InstallationResult(
            identity=member.identity,
            state="applied" if plan.pending else "unchanged",
            outputs=member.blueprint.outputs,
        )

    def _known_holders(self, member: RunMember) -> dict[Ref, str]:
        record = self.record(member.identity)
        return record.holders if record else {}

    def _note_holders(self, member: RunMember) -> None:
        known = self._known_holders(member)
        if (found := holders.after_update(self.reviewer, member.blueprint, known)) != known:
            with self.workspace.open(self.names[member]) as stack:
                assert stack is not None
                type_ = COMPONENT_TYPE + member.identity.kind
                stacks.set_output(stack, type_, holders.OUTPUT, holders.stored(found))

    def _up(self, member: RunMember) -> None:
        def say(change: Change, state: EventState, detail: str) -> None:
            self.options.progress(Event(member.identity, str(change.ref), state, detail))

        def report(event: automation.EngineEvent) -> None:
            if (step := event.resource_pre_event) and (change := change_of(step.metadata)):
                say(change, "working", f"{change.action[:-1]}ing")
            elif (end := event.res_outputs_event) and (change := change_of(end.metadata)):
                say(change, "done", f"{change.action}d")

        with self.workspace.open(self.names[member], self._program(member), create=True) as stack:
            assert stack is not None
            if self.plans[member].allowed:
                stacks.unprotect(stack)
            stack.up(on_event=report, refresh=self._may_have_drifted(member))

    def finish(self, results: dict[RunMember, InstallationResult]) -> None:
        """Nothing that the members share needs clearing up."""
