"""`rollback`: applies a manifest from the journal."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from moorage.base.notices import Notice, note
from moorage.base.objects import Json
from moorage.blueprint import FromEnv, FromFile, Hazard, ManagedSecret
from moorage.blueprint.general_hazards import MIX_LOGINS
from moorage.blueprint.member import RunMember
from moorage.engines.base import Cursor, CursorNotes, Options
from moorage.errors import ManifestError, MoorageError, OperationFailed
from moorage.loading import load
from moorage.manifest.tree import format_path
from moorage.operations import preview, runner
from moorage.operations.task import Cursors, Procedure, Task, Turn
from moorage.results import History, InstallationPlan, Plan, Result, Revision
from moorage.run import inspecting
from moorage.run.runner import plan_run
from moorage.run.targets import Engines

NAME = "rollback"
# The fields beside a secret that say whose it is, where it is taken, or how it is read.
_PART_OF_A_LOGIN = re.compile(r"(?i).*(user(name)?|type|hosts?|url|endpoint|issuer)|.*Id|name")


def rollback(
    member: RunMember,
    number: int | None,
    engines: Engines,
    options: Options,
    confirm: Callable[[Plan], bool] | None,
) -> Result:
    cluster = engines.needing_kube_engine(member, NAME)
    record, cursor = seen = cluster.record_and_cursor(member.identity)
    history = inspecting.history(member, engines)
    if record and record.state in ("kept", "destroying"):
        raise MoorageError(f"{member.identity} was destroyed. To bring it back, apply its files")
    revision, detail, notices = _wanted(history, number)
    # With the environment that the caller named, so that another one's file is refused.
    given = member.manifest.metadata
    loaded = load(
        inspecting.with_metadata(revision.manifest, context=given.context, env=given.env or None)
    )
    # An apply that did not finish may have written its Secrets, or not. So may a rollback.
    present = [one.manifest for one in (*history.revisions[-1:], history.unfinished) if one]
    changed = {path for one in present for path in _other_logins(revision.manifest, one)}
    # One that has begun has settled these, and may have written their Secrets.
    settled = cursor.notes.memory["logins"] if cursor and cursor.is_of(NAME, {}) else []
    doubtful = changed.difference(settled)
    changed.update(settled)
    notes = CursorNotes(memory={"logins": sorted(changed)}, detail=detail)
    options = replace(options, keeps_secret=lambda path: _block_of(path) not in changed)
    members = engines.members(loaded, facts_required=True)
    notices += [*loaded.notices, *(notice for one in members for notice in engines.notices(one))]
    procedure = _Rollback(
        NAME, members, options, notes, notices, doubtful, json.dumps(present, ensure_ascii=False)
    )
    try:
        ask = (lambda shown: confirm(shown.plan)) if confirm else None
        runner.run(procedure, engines, options, ask, {members[0]: seen})
    except OperationFailed as failure:
        raise failure.__cause__ or failure from None
    return replace(procedure.results[-1], plan=procedure.shown)


def _wanted(history: History, number: int | None) -> tuple[Revision, str, list[Notice]]:
    """The entry, the journal's words for going back to it, and what to tell the user.

    Running the same rollback again, finished or not, comes to the same manifest.
    """
    revisions, unfinished = history.revisions, history.unfinished
    now = revisions[-1].manifest if revisions else None
    others = [one for one in revisions if one.manifest != now]
    latest = [one for one in revisions if not others or one.number > others[-1].number]
    for entry in [unfinished] if unfinished else reversed(latest):
        if entry.operation == NAME and (not number or entry.detail == f"to {number}"):
            again = note("", f"it is rolled back {entry.detail} already", "For another, pass --to")
            return entry, entry.detail, [] if unfinished or number else [again]
    candidates = revisions if unfinished or number else others
    if chosen := [one for one in candidates if number in (None, one.number)]:
        return chosen[-1], f"to {chosen[-1].number}", []
    numbers = ", ".join(str(one.number) for one in revisions) or "none"
    lacking = f"no revision {number}" if number else "no earlier revision"
    raise MoorageError(f"{history.identity} has {lacking}. Its journal has {numbers}")


def _other_logins(wanted: Any, present: Any, steps: tuple[str | int, ...] = ()) -> Iterator[str]:
    """The blocks of `wanted` whose secrets, as they are now, belong to another login."""
    if isinstance(wanted, list) and isinstance(present, list):
        by_name = {item.get("name"): item for item in present if isinstance(item, dict)}
        for index, item in enumerate(wanted):
            if isinstance(item, dict):
                yield from _other_logins(item, by_name.get(item.get("name")), (*steps, index))
    elif isinstance(wanted, dict) and isinstance(present, dict):
        if _login(wanted) != _login(present):
            yield format_path(steps)
        for key, value in wanted.items():
            yield from _other_logins(value, present.get(key), (*steps, key))


def _login(block: Json) -> Json:
    plain = {key: value for key, value in block.items() if not isinstance(value, dict)}
    return {key: value for key, value in plain.items() if _PART_OF_A_LOGIN.fullmatch(key)}


def _block_of(path: str) -> str:
    return path.rpartition(".")[0]


@dataclass
class _Rollback(Procedure):
    options: Options
    notes: CursorNotes
    notices: Sequence[Notice]
    other_logins: set[str]
    """The blocks whose secrets are read again."""
    present: str
    """The manifests that it leaves, as JSON."""
    shown: Plan = field(default=Plan(()), init=False)
    results: list[Result] = field(default_factory=list, init=False)

    def tasks(self, engines: Engines, cursors: Cursors) -> Iterator[Task]:
        def take(turn: Turn) -> None:
            self.results.append(turn.planned().carry_out(None))

        title = f"go back {self.notes.detail}"
        yield Task(self.members[0], title, take, notes=self.notes, is_repeated=True)

    def plan(self, tasks: Sequence[Task], engines: Engines) -> Plan:
        own = frozenset([MIX_LOGINS.name])
        options = replace(self.options, cursor=Cursor(operation=NAME), raised_later=own)
        try:
            plan = plan_run(self.members, engines, options, self.notices, destroying=False).plan
        except ManifestError as failure:
            raise ManifestError(map(_with_way_on, failure.problems)) from None
        (item,) = plan.installations
        item = preview.with_hazards(item, self.members[0], list(self._mixed(item)), options)
        self.shown = replace(plan, installations=(item,))
        return self.shown

    def _mixed(self, plan: InstallationPlan) -> Iterator[Hazard]:
        """Where both logins name one variable or file, it most likely holds the newer secret."""
        changes = {change.ref: change for change in plan.changes}
        for secret in self.members[0].blueprint.resources():
            for key, source in secret.data.items() if isinstance(secret, ManagedSecret) else ():
                if not isinstance(source, FromEnv | FromFile):
                    continue
                place, change = (
                    source.name if isinstance(source, FromEnv) else source.file,
                    changes[secret.ref],
                )
                is_new = change.action == "create" or any(key in one.path for one in change.fields)
                is_shared = json.dumps(place, ensure_ascii=False) in self.present
                if _block_of(source.path) in self.other_logins and is_shared and not is_new:
                    yield MIX_LOGINS.hazard(
                        f"{source.path} goes back to another login, but its variable or file holds "
                        "the secret of the present one",
                        "Put the older secret there",
                    )


def _with_way_on(problem: Notice) -> Notice:
    problem = replace(problem, position=None)  # the manifest is in no file
    if not re.search("redacted|environment variable|cannot be read", problem.message):
        return problem
    lost = "the cluster no longer has the secret of this login"
    if "redacted" in problem.message:
        return replace(problem, message=lost, fix="The journal has none, so apply the older files")
    return replace(problem, message=f"{problem.message}, and {lost}")
