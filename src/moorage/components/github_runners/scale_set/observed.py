"""A live scale set, with all that the controller has made for it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from moorage.base.objects import Json, Query, Ref, annotations_of, dig
from moorage.base.units import moment
from moorage.blueprint import LiveView
from moorage.components.github_runners import arc, crds
from moorage.errors import AccessDenied

GROUP_AT_GITHUB = "actions.github.com/runner-group-name"
VALUES_HASH = "actions.github.com/values-hash"
# An error lasts once it has come this often. A conflict or a passing fault of GitHub does not.
LASTING_TRIES = 3


def stamp(obj: Json, field: str = "creationTimestamp") -> float | None:
    text = obj["metadata"].get(field)
    return moment(text) if text else None


def is_going(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def phase_of(obj: Json) -> str:
    return str(dig(obj, "status", "phase", default=""))


def has_job(runner: Json) -> bool:
    is_assigned = any(dig(runner, "status", key) for key in ("jobId", "jobRequestId"))
    return is_assigned and phase_of(runner) not in ("Succeeded", "Failed")


@dataclass(frozen=True)
class LiveSet:
    """What we have no right to read counts as absent."""

    controller_namespace: str
    obj: Json
    cluster: LiveView

    def find(self, query: Query) -> list[Json]:
        with contextlib.suppress(AccessDenied):
            return self.cluster.find(query)
        return []

    @property
    def ref(self) -> Ref:
        metadata, crd = self.obj["metadata"], crds.RUNNER_SET
        return Ref(crd.api_version, crd.kind, metadata["name"], metadata["namespace"])

    def pods(self, component: str, namespace: str) -> Query:
        labels = arc.set_labels(self.ref.namespace, self.ref.name)
        labels["app.kubernetes.io/component"] = component
        return Query("v1", "Pod", namespace, labels=labels)

    @cached_property
    def listeners(self) -> list[Json]:
        return self.find(arc.made_for(self.ref, crds.LISTENER, self.controller_namespace))

    @cached_property
    def pools(self) -> list[Json]:
        """The EphemeralRunnerSets. Each change to the runners' settings makes a new one."""
        return self.find(arc.made_for(self.ref, crds.EPHEMERAL_RUNNER_SET))

    @cached_property
    def runners(self) -> list[Json]:
        return self.find(arc.made_for(self.ref, crds.EPHEMERAL_RUNNER))

    @property
    def current_runners(self) -> list[Json]:
        retired = {pool["metadata"]["name"] for pool in self.pools if is_going(pool)}
        return [
            runner
            for runner in self.runners
            if not is_going(runner)
            and dig(runner, "metadata", "ownerReferences", 0, "name") not in retired
        ]

    @property
    def stale_listeners(self) -> list[Json]:
        """Those that cannot work, and that the controller may never replace.

        A listener's name hashes the runner group, and the controller minds only the newest name.
        It may also make two pools at once, and delete the one that it gave the listener.
        """
        wanted = annotations_of(self.obj).get(VALUES_HASH)
        fitting = [
            listener
            for listener in self.listeners
            if annotations_of(listener).get(VALUES_HASH) == wanted
            and not self._has_lost_its_pool(listener)
        ]
        newest = max(
            fitting, key=lambda one: one["metadata"].get("creationTimestamp", ""), default=None
        )
        return [listener for listener in self.listeners if listener is not newest]

    def _has_lost_its_pool(self, listener: Json) -> bool:
        name = dig(listener, "spec", "ephemeralRunnerSetName")
        staying = [pool["metadata"]["name"] for pool in self.pools if not is_going(pool)]
        return bool(name and staying) and name not in staying

    @property
    def awaited_group(self) -> str:
        """The group that GitHub has yet to move the set to."""
        wanted = str(dig(self.obj, "spec", "runnerGroup", default=""))
        actual = annotations_of(self.obj).get(GROUP_AT_GITHUB, wanted)
        return "" if wanted.lower() == actual.lower() else wanted

    @property
    def is_held_by_runners(self) -> bool:
        """Under updateStrategy: eventual, any runner keeps a new listener from starting."""
        if self.listeners or not self.current_runners:
            return False
        controllers = self.find(replace(arc.CONTROLLERS, namespace=self.controller_namespace))
        return arc.updates_eventually(controllers, self.ref.namespace)

    @property
    def why_idle_runners_stay(self) -> str:
        """The controller needs GitHub's consent to remove those that hold a change up."""
        is_held = self.is_held_by_runners and not all(map(has_job, self.current_runners))
        return self.lasting_error(*self.pools) if is_held else ""

    def seconds_since(self, then: float | None) -> float:
        return self.cluster.now() - then if then else float("inf")

    @cached_property
    def _logged_errors(self) -> list[_Error]:
        pods = Query("v1", "Pod", self.controller_namespace, labels=arc.CONTROLLERS.labels)
        logs = (self.cluster.log(pod, "manager") for pod in self.find(pods))
        return [error for log in logs for error in _errors(log)]

    def lasting_error(self, *objects: Json, tries: int = LASTING_TRIES) -> str:
        """What the controller keeps failing with, since one of these was made or deleted."""
        for obj in objects if self._logged_errors else ():
            since = stamp(obj, "deletionTimestamp") or stamp(obj)
            if text := _lasting(self._logged_errors, Ref.of(obj), since, tries):
                return text
        return ""


@dataclass(frozen=True)
class _Error:
    """The controller tells why it fails in its log alone: it writes no event and no condition."""

    subject: tuple[str, str, str]
    """Kind, namespace and name."""
    time: float
    text: str


def _errors(log: str) -> Iterator[_Error]:
    """A line is JSON, or in the text format has the time first and JSON last, between tabs."""
    for line in log.splitlines():
        columns = line.split("\t")
        try:
            fields = json.loads(columns[-1])
            subject = (fields["controllerKind"], fields["namespace"], fields["name"])
            time = moment(fields.get("ts", columns[0]))
            yield _Error(subject, time, " ".join(fields["error"].split()))
        except (ValueError, KeyError, TypeError):
            continue  # not the report of a failed reconciliation


def _lasting(logged: Sequence[_Error], ref: Ref, since: float | None, tries: int) -> str:
    """The latest error of an object, if it has had so many."""
    own = [
        error
        for error in logged
        if error.subject == (ref.kind, ref.namespace, ref.name)
        and (since is None or error.time >= since)
    ]
    return max(reversed(own), key=lambda error: error.time).text if len(own) >= tries else ""
