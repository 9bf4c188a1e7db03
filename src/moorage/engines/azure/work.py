"""Carries out an apply or a destroy. Azure runs one operation per stack, so there is no lock."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from azure.core.polling import LROPoller

from moorage.base.notices import note
from moorage.base.objects import Json, compact, dig, map_leaves
from moorage.blueprint.azure import AzureTemplate, literal, name_of, same, type_of
from moorage.blueprint.member import RunMember
from moorage.engines.azure import planning
from moorage.engines.azure.client import Client, translated
from moorage.engines.azure.observation import CONTENT_TAG, KEPT, Observation, failures, is_busy
from moorage.engines.base import Options
from moorage.engines.side_by_side import for_each
from moorage.engines.verdicts import require_as_reviewed, require_as_shown
from moorage.errors import MoorageError
from moorage.results import Event, EventState, InstallationPlan, InstallationResult

DEPLOYMENT_TRIES = 8
_POLLS_BETWEEN_TRIES = 8


def plan_work(
    client_for: Callable[[RunMember], Client],
    members: Sequence[RunMember],
    options: Options,
    *,
    destroying: bool,
) -> AzureWork:
    plan = planning.plan_destroy if destroying else planning.plan_apply
    plans = for_each(lambda one: plan(Observation(client_for(one), one), options), members)
    return AzureWork(client_for, options, destroying, dict(zip(members, plans, strict=True)))


@dataclass(frozen=True)
class AzureWork:
    client_for: Callable[[RunMember], Client]
    options: Options
    destroying: bool
    plans: Mapping[RunMember, InstallationPlan]

    def begin(self) -> None:
        """The members share nothing that must come first."""

    def finish(self, results: dict[RunMember, InstallationResult]) -> None:
        """The members leave nothing to clear up."""

    def execute(self, member: RunMember) -> InstallationResult:
        plan = self.plans[member]
        if not plan.pending:
            outputs = {} if self.destroying else member.blueprint.outputs
            return InstallationResult(
                identity=member.identity, state="unchanged", outputs=outputs, kept=plan.kept
            )
        operation = _Operation(self.client_for(member), member, self.options, plan)
        operation.await_other_run()
        return operation.destroy() if self.destroying else operation.apply()


class _Operation:
    def __init__(
        self, client: Client, member: RunMember, options: Options, shown: InstallationPlan
    ) -> None:
        self.client = client
        self.shown = shown
        self.member = member
        self.options = options
        self.observed = Observation(client, member)
        self.wanted: AzureTemplate = self.observed.wanted
        self.deadline = 0.0

    def _say(self, state: EventState, detail: str) -> None:
        subject = f"stack {self.wanted.stack_name}"
        self.options.progress(Event(self.member.identity, subject, state, detail))

    def await_other_run(self) -> None:
        """The time for our own work starts when it returns."""
        deadline = time.monotonic() + self.options.lock_timeout
        while is_busy(self.observed.stack):
            if time.monotonic() >= deadline:
                raise MoorageError(
                    f"Azure is still working on {self.observed.ref} for an earlier run. Try again "
                    "later, or raise --lock-timeout"
                )
            self._say("waiting", "an earlier run is still going")
            self.options.pause(self.client.access.poll_seconds)
            self.observed = Observation(self.client, self.member)
        self.deadline = time.monotonic() + self.options.timeout

    def _require_unchanged(self, plan: InstallationPlan) -> None:
        """A job may have started while the user read the plan."""
        require_as_shown(self.shown, plan)
        require_as_reviewed(self.shown, plan, self.options)
        self.options.check_stop()

    def _await(self, poller: LROPoller[Any], doing: str) -> None:
        try:
            with translated(f"{doing} the stack {self.wanted.stack_name}"):
                while not poller.done():
                    self.options.check_stop()
                    if time.monotonic() >= self.deadline:
                        break
                    poller.wait(0.2)
                else:
                    poller.result()
                    return
        except MoorageError as problem:
            self.options.check_stop()
            self._say("failed", f"could not {doing}")
            details = failures(self.client.stack(self.wanted))
            lead = f"cannot {doing} the stack {self.wanted.stack_name}:"
            raise MoorageError("\n".join([lead, *details]) if details else str(problem)) from None
        raise MoorageError(
            f"Azure did not {doing} the stack within {self.options.timeout:g} seconds, and carries "
            "on with it. `moorage status` shows how it ends"
        )

    def apply(self) -> InstallationResult:
        self._require_unchanged(planning.plan_apply(self.observed, self.options, validate=False))
        if self.observed.stack is None:
            self.client.ensure_group(self.wanted)
        tags = {**self.wanted.tags, CONTENT_TAG: self.observed.wanted_content}
        notices = []
        if self.options.wait:
            self._deploy_with_remedies(tags)
            self._say("done", "deployed")
        else:
            self.client.deploy(self.wanted, self.wanted.template, tags, follow=False)
            notices.append(note("", "Azure is still deploying. `moorage status` shows how it ends"))
        return InstallationResult(
            identity=self.member.identity,
            state="applied",
            outputs=self.member.blueprint.outputs,
            notices=tuple(notices),
        )

    def _deploy_with_remedies(self, tags: dict[str, str]) -> None:
        pause = self.client.access.poll_seconds * _POLLS_BETWEEN_TRIES
        for tries_left in reversed(range(DEPLOYMENT_TRIES)):
            self._say("working", "deploying")
            try:
                self._await(self.client.deploy(self.wanted, self.wanted.template, tags), "deploy")
                return
            except MoorageError as problem:
                # Azure gives these causes one error code, so only its words tell them apart.
                said = str(problem).lower()
                remedy = next(
                    (it for it in self.wanted.remedies if it.marker.lower() in said), None
                )
                if remedy is None:
                    raise
                if not tries_left or time.monotonic() + pause >= self.deadline:
                    raise MoorageError(f"{problem}\n{remedy.advice}") from None
            self._say("waiting", f"{remedy.marker}: trying again")
            for resource in remedy.remove:
                self.client.delete(resource)
            self.options.pause(pause)

    def destroy(self) -> InstallationResult:
        plan = planning.plan_destroy(self.observed, self.options)
        self._require_unchanged(plan)
        self._say("working", "deleting")
        if kept := planning.kept_ids(self.observed, self.options):
            # The stack stays as the record of the data, so that later runs are still guarded.
            resources = [body for one in kept for body in self._as_it_is(one)]
            template = self.wanted.template | {"resources": resources, "outputs": {}}
            tags = {**self.wanted.tags, CONTENT_TAG: KEPT}
            self._await(self.client.deploy(self.wanted, template, tags), "empty")
        elif self.observed.stack:
            self._await(self.client.delete_stack(self.wanted), "delete")
        self._say("done", "deleted")
        return InstallationResult(identity=self.member.identity, state="destroyed", kept=plan.kept)

    def _as_it_is(self, resource_id: str) -> Iterator[Json]:
        """From the live resource, since the manifest may by now ask for less data, or for none."""
        for data in self.wanted.data_types:
            is_it = same(data.type, type_of(resource_id))
            if is_it and (live := self.client.resource(resource_id, data.api_version)):
                settings = {key: dig(live, "properties", key) for key in data.settings}
                body = {
                    "type": data.type,
                    "apiVersion": data.api_version,
                    "name": name_of(resource_id),
                    "location": live["location"],
                    "tags": live.get("tags"),
                    "properties": compact(settings),
                }
                yield map_leaves(compact(body), literal)
