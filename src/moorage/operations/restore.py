"""`restore`: applies and Jobs in turn. Until the backup has been read whole, no data is touched."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from moorage.base.notices import Notice
from moorage.blueprint import Hazard, HazardType
from moorage.blueprint.backups import STAGE, Backup, Contents, Restoring
from moorage.blueprint.general_hazards import (
    CHANGE_ENVIRONMENT,
    CONNECT_CLONE,
    DISCARD_DATA,
    LOST_DATA,
    OVERWRITE_DATA,
)
from moorage.blueprint.member import RunMember
from moorage.engines.base import Cursor, Options, allowances
from moorage.engines.kube.execute import gate, proofs
from moorage.errors import MoorageError, OperationFailed, Refused, RestoreFailed
from moorage.operations import preview, restore_jobs, runner, verify
from moorage.operations.backup import backups_of
from moorage.operations.choosing import choose, other_environment
from moorage.operations.restore_point import NAME, RestorePoint
from moorage.operations.task import Cursors, Procedure, Task, Turn
from moorage.results import NOTHING_RUNS, OperationReport, Plan, Restore, StepReport, StepResult
from moorage.run.runner import plan_run
from moorage.run.targets import Engines

_LOADED = "the backup is loaded"
_LEFT_BEHIND = (
    ". What was made to read the bucket stays, until you run `moorage restore` again or "
    "`moorage destroy`"
)


def restore(
    member: RunMember,
    engines: Engines,
    options: Options,
    notices: Sequence[Notice],
    *,
    wanted: str | None,
    folder: str | None,
    confirm: Callable[[Restore], bool] | None,
) -> Restore:
    cluster, backups = engines.needing_kube_engine(member, NAME), backups_of(member)
    record, cursor = seen = cluster.record_and_cursor(member.identity)
    earlier = RestorePoint.of(cursor)
    if earlier and wanted and wanted == earlier.replaced:  # the copy is never in another's folder
        folder = folder or backups.prefix
    point = starting_point(earlier, wanted, folder)
    point = point or RestorePoint("prepare", folder or backups.prefix, record is None, wanted or "")
    solved = frozenset(one.name for one in (LOST_DATA, *backups.restoring.solves))
    options = replace(options, solved=solved)
    run = _Restore(NAME, [member], options, notices, cluster.sandbox, start=point, point=point)
    try:
        ask = (lambda shown: confirm(run.outcome(shown))) if confirm else None
        return run.outcome(runner.run(run, engines, options, ask, {member: seen}))
    except OperationFailed as failure:
        raise RestoreFailed(run.outcome(failure.report)) from None


def starting_point(
    earlier: RestorePoint | None, wanted: str | None, folder: str | None
) -> RestorePoint | None:
    """Where an unfinished restore goes on. None if this one starts from the beginning."""
    if earlier is None:
        return None
    asked = replace(earlier, folder=folder or earlier.folder)
    is_same = asked == earlier and wanted in (None, earlier.backup)
    if is_same and earlier.step != "prepare":
        return earlier
    # Once the servers have started, they may hold new data, which needs a copy of its own.
    if earlier.may_have_new_data:
        return None
    return replace(asked, backup=wanted or "", connects=False)


@dataclass
class _Restore(Procedure):
    options: Options
    notices: Sequence[Notice]
    in_sandbox: bool
    start: RestorePoint
    """Where this run began, which decides its steps."""
    point: RestorePoint
    as_an_apply: Plan | None = None
    backup: Backup | None = None
    contents: Contents = field(default=Contents())

    @property
    def member(self) -> RunMember:
        return self.members[0]

    @property
    def restoring(self) -> Restoring:
        return backups_of(self.member).restoring

    def tasks(self, engines: Engines, cursors: Cursors) -> Iterator[Task]:
        if self.as_an_apply is None:
            self.as_an_apply = self._plan_apply(engines)
        task = partial(Task, self.member, notes=self.point.notes, is_repeated=True)
        to_list, to_load = self.restoring.stages_to_list, self.restoring.stages_to_load
        if self.in_sandbox:
            yield task(_LOADED, lambda turn: [StepResult(_LOADED, "skipped", NOTHING_RUNS)])
        else:
            if self._would_change(to_list):
                yield task("the Secrets for the bucket are in place", partial(_apply, to_list))
            yield task(
                "the bucket has a backup that fits", self._find, needs_consent=False, reveals=True
            )
            if not self.start.may_have_new_data:
                # Even with nothing to change, this has an operator make lost volumes anew.
                if not self.start.is_new or self._would_change(to_load):
                    yield task("the database is running", partial(_apply, (*to_list, *to_load)))
                yield task("the backup can be read whole", self._read)
                yield task("nothing writes to the data", self._stop)
                if self._keeps_a_copy:
                    yield task("a copy of the data is in the bucket", self._copy)
                yield task(_LOADED, self._load)
            elif self.start.step == "load":
                yield task(_LOADED, self._finish)
            # Scheduled backups stay off until it has passed, so that none prunes the copy.
            others = [stage.name for stage in self.member.blueprint.stages if stage.name != STAGE]
            yield task("it is running again", partial(_apply, others))
            if checks := verify.usual_steps(self.member):
                yield task("it serves", lambda turn: proofs.results(turn.run, checks))
        yield task("the manifest is applied, with its scheduled backups", partial(_apply, None))

    def _plan_apply(self, engines: Engines) -> Plan:
        own = (
            OVERWRITE_DATA,
            DISCARD_DATA,
            CHANGE_ENVIRONMENT,
            CONNECT_CLONE,
        )
        names = frozenset(one.name for one in own)
        options = replace(self.options, raised_later=names, cursor=Cursor(operation=NAME))
        return plan_run([self.member], engines, options, self.notices, destroying=False).plan

    def plan(self, tasks: Sequence[Task], engines: Engines) -> Plan:
        assert self.as_an_apply
        (item,) = self.as_an_apply.installations
        item = preview.with_hazards(item, self.member, list(self._hazards()), self.options)
        return replace(self.as_an_apply, installations=(item,))

    def refusal(self, plan: Plan) -> Refused:
        has_begun = self.start.is_new and self.start.step == "prepare"
        untouched = f"no data was touched{_LEFT_BEHIND if has_begun else ''}"
        return Refused(plan, untouched if self.backup else "")

    def outcome(self, report: OperationReport) -> Restore:
        left_out = self.contents.connections if self._leaves_out else ()
        steps = (result for step in report.steps for result in _results(step))
        return Restore(report.plan, self.backup, self.point.replaced, tuple(steps), left_out)

    def _hazards(self) -> Iterator[Hazard]:
        if not self.start.is_new and self.start.step not in ("load", "start"):
            lost = "its data would be replaced by the backup's"
            if self._allows(DISCARD_DATA):
                yield DISCARD_DATA.hazard(f"{lost}, and no copy kept")
            else:
                yield OVERWRITE_DATA.hazard(
                    f"{lost}. A copy of it goes to the bucket first",
                    "To look at a backup without that, restore it into another name with --from",
                )
        if self.backup and not self.start.may_have_new_data:
            yield from other_environment(self.backup, self.member.blueprint.environment)
            yield from filter(self._allows, self._connecting(self.backup))

    def _connecting(self, backup: Backup) -> Iterator[Hazard]:
        if self.contents.connections and self._is_clone_of(backup):
            names = ", ".join(connection.name for connection in self.contents.connections)
            yield CONNECT_CLONE.hazard(
                f"it will consume and write where {backup.source} does, through {names}"
            )

    def _allows(self, hazard: Hazard | HazardType) -> bool:
        return bool(
            self.options.allow & allowances(self.member.identity, self.member.scope, hazard)
        )

    def _would_change(self, names: Sequence[str]) -> bool:
        assert self.as_an_apply
        stages = (stage for stage in self.member.blueprint.stages if stage.name in names)
        refs = {resource.ref for stage in stages for resource in stage.resources}
        return any(change.ref in refs for change in self.as_an_apply.installations[0].pending)

    def _is_clone_of(self, backup: Backup) -> bool:
        identity, environment = self.member.identity, self.member.blueprint.environment
        is_namesake = backup.source == f"{identity.namespace}/{identity.name}"
        return not is_namesake or any(other_environment(backup, environment))

    @property
    def _keeps_a_copy(self) -> bool:
        return (
            self.start.step != "load"
            and self._allows(OVERWRITE_DATA)
            and not self._allows(DISCARD_DATA)
        )

    @property
    def _leaves_out(self) -> bool:
        return bool(self.backup and self._is_clone_of(self.backup) and not self.point.connects)

    @property
    def _variables(self) -> Mapping[str, str]:
        return self.contents.unconnected if self._leaves_out else self.contents.whole

    def _find(self, turn: Turn) -> None:
        folder = self.point.folder
        backup = choose(restore_jobs.listed(turn, folder), self.member.identity.kind, self.point)
        mismatches = list(self.restoring.mismatches(backup))
        if not mismatches:
            self.contents = restore_jobs.contents(turn, folder, backup)
            mismatches += self.contents.mismatches_elsewhere if self._is_clone_of(backup) else ()
        if mismatches:
            lines = (f"{backup.id}: {mismatch}" for mismatch in mismatches)
            raise MoorageError("\n".join([*lines, "Or name another backup with --backup"]))
        self.backup = backup
        # The cursor keeps the answer, so a run that goes on need not be told again.
        if not self.start.may_have_new_data and any(map(self._allows, self._connecting(backup))):
            self.point = replace(self.point, connects=True)

    def _read(self, turn: Turn) -> None:
        assert self.backup
        self.point = replace(self.point, backup=self.backup.id)
        may_overwrite = self.start.step == "load" or any(
            map(self._allows, (OVERWRITE_DATA, DISCARD_DATA))
        )
        restore_jobs.check(turn, self.point, overwrite=may_overwrite)

    def _stop(self, turn: Turn) -> None:
        self._move(turn, self.point if self.start.step == "load" else self.point.at("stop"))
        with (
            self._naming_the_way_out(" a copy") if self._keeps_a_copy else contextlib.nullcontext()
        ):
            restore_jobs.stop(turn, keeping=self._keeps_a_copy)

    def _copy(self, turn: Turn) -> None:
        with self._naming_the_way_out(""):
            self.point = replace(self.point, replaced=restore_jobs.keep_a_copy(turn))

    def _load(self, turn: Turn) -> None:
        assert self.backup
        self._move(turn, self.point.at("load"))
        restore_jobs.load(turn, self.point, self.backup, self._variables)
        self._move(turn, replace(self.point, is_loaded=True))
        self._finish(turn)

    def _finish(self, turn: Turn) -> None:
        told = {"FOLDER": self.point.folder, "BACKUP": self.point.backup, **self._variables}
        gate.open_after_load(turn.run, self.member, told)
        self._move(turn, self.point.at("start"))

    def _move(self, turn: Turn, point: RestorePoint) -> None:
        turn.save(point.notes)
        self.point = point

    @contextlib.contextmanager
    def _naming_the_way_out(self, what: str) -> Iterator[None]:
        try:
            yield
        except MoorageError as problem:
            flag = f"--allow {self.member.identity.name}:{DISCARD_DATA.name}"
            raise MoorageError(f"{problem}\n{flag} goes without{what}") from None


def _apply(stages: Iterable[str] | None, turn: Turn) -> None:
    turn.planned(stages=stages).carry_out(None)


def _results(step: StepReport) -> Sequence[StepResult]:
    """A step that has results of its own is told by those."""
    if step.state == "pending" or step.checks:
        return step.checks
    return [StepResult(step.title, "failed" if step.error else "passed", step.error)]
