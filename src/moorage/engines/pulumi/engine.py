"""Deploys through Pulumi, after the kube engine has checked the hazards against the cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from moorage.base.notices import error, note
from moorage.blueprint import Identity
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options, Work
from moorage.engines.kube.reviewer import Reviewer
from moorage.engines.kube.state.record import PULUMI, Record
from moorage.engines.pulumi import stacks
from moorage.engines.pulumi.resources import COMPONENT_TYPE
from moorage.engines.pulumi.stacks import StackName, Workspace
from moorage.engines.pulumi.state import as_record
from moorage.engines.pulumi.update import Update
from moorage.errors import ManifestError, MoorageError
from moorage.results import Installation as Summary
from moorage.results import InstallationPlan


class PulumiEngine:
    def __init__(self, reviewer: Reviewer, workspace: Workspace, stack: str | None) -> None:
        self.workspace = workspace
        self.reviewer = reviewer.reading(self)
        self._stack = stack
        self._records: dict[Identity, Record] = {}
        self._named: dict[StackName, Identity] = {}

    def read(self, identity: Identity) -> Record | None:
        """For the reviewer."""
        return self._records.get(identity)

    def stack_name(self, member: RunMember) -> StackName:
        context = self.reviewer.connection.context
        labelled = None if self.reviewer.sandbox else member.manifest.metadata.stack
        return StackName.of(
            member.identity, self._stack or labelled or stacks.default_stack(context)
        )

    def _load(self, member: RunMember) -> Record | None:
        """The stack's resources, in the form that the kube engine's checks read.

        Between a destroy and the next apply, a record in the cluster stands for the kept data.
        Either engine may carry on from that.
        """
        name, identity = self.stack_name(member), member.identity
        record = self.reviewer.store.read(identity)
        if record and record.state != "kept" and record.manager != PULUMI:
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
            record = as_record(member, resources, record)
        if record:
            self._records[identity] = record
        return record

    def _stacks(self, members: Sequence[RunMember]) -> dict[RunMember, StackName]:
        for member in members:
            self._load(member)
        return {member: self.stack_name(member) for member in members}

    def plan_apply(self, members: Sequence[RunMember], options: Options) -> Work:
        if options.rotate or options.adopt:
            raise MoorageError("rotate and --adopt need the kube engine")
        names = self._stacks(members)
        checked = self.reviewer.review_apply(members, options)
        work = Update(self.workspace, names, self.reviewer, checked, options, self._load, self.read)
        work.plans = {member: self._announced(member, work.preview(member)) for member in members}
        return work

    def plan_destroy(self, members: Sequence[RunMember], options: Options) -> Work:
        names = self._stacks(members)
        work = self.reviewer.plan_destroy(
            members, options, lambda member: self._destroy_stack(names[member])
        )
        plans = {member: self._announced(member, plan) for member, plan in work.plans.items()}
        return replace(work, plans=plans)

    def _destroy_stack(self, name: StackName) -> None:
        with self.workspace.open(name) as stack:
            if stack:
                stacks.unprotect(stack)
                stack.workspace.program = None  # a destroy needs none, and older CLIs take none
                stack.destroy()

    def _announced(self, member: RunMember, plan: InstallationPlan) -> InstallationPlan:
        name = self.stack_name(member)
        notice = member.manifest.locate(
            note(
                "kind",
                f"uses the pulumi engine, with the stack {name.stack} of project {name.project}",
            )
        )
        return replace(plan, notices=(notice, *plan.notices))

    def outputs(self, member: RunMember) -> Summary:
        self._load(member)
        return self.reviewer.outputs(member)

    def status(self, member: RunMember) -> Summary:
        self._load(member)
        return replace(self.reviewer.status(member), notices=())


def _refusal(member: RunMember, message: str, fix: str) -> ManifestError:
    return ManifestError(
        [member.manifest.locate(error("metadata.name", f"{member.identity} {message}", fix))]
    )
