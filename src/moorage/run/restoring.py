"""`restore`: applies and Jobs in turn. Until the backup has been read whole, no data is touched."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from moorage.base.notices import Notice
from moorage.blueprint import Hazard, general_hazards
from moorage.blueprint.backups import STAGE, Backup, Contents
from moorage.blueprint.member import RunMember
from moorage.engines.base import Options, allowances
from moorage.engines.kube import restore as steps
from moorage.engines.kube.backups import backups_of
from moorage.engines.kube.operate import NOTHING_RUNS
from moorage.engines.restore_point import RestorePoint
from moorage.errors import Declined, MoorageError, Refused, RestoreFailed, RunFailed
from moorage.results import Event, Plan, Restore, StepResult
from moorage.run.choosing import choose, other_environment
from moorage.run.runner import plan_run
from moorage.run.targets import Engines

Confirm = Callable[[Restore], bool]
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
    confirm: Confirm | None,
) -> Restore:
    if engines.engine_of(member) != "kube":
        raise MoorageError("`restore` needs the kube engine, since it applies stage by stage")
    backups = backups_of(member)
    record = engines.cluster(member.place).cluster.record(member.identity)
    earlier = RestorePoint.of(record.cursor) if record else None
    if earlier and wanted and wanted == earlier.replaced:  # the copy is never in another's folder
        folder = folder or backups.prefix
    point = starting_point(earlier, wanted, folder)
    point = point or RestorePoint("prepare", folder or backups.prefix, record is None, wanted or "")
    solved = frozenset(one.name for one in (general_hazards.LOST_DATA, *backups.restoring.solves))
    run = _Run(member, engines, replace(options, solved=solved), point, confirm)
    return run.carry_out(notices)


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
class _Run:
    member: RunMember
    engines: Engines
    options: Options
    point: RestorePoint
    confirm: Confirm | None
    plan: Plan = field(default=Plan(()), init=False)
    backup: Backup | None = field(default=None, init=False)
    contents: Contents = field(default=Contents(), init=False)
    taken: list[StepResult] = field(default_factory=list, init=False)

    def carry_out(self, notices: Sequence[Notice]) -> Restore:
        self.plan = self._plan(notices)
        overwrite, discard = self._hazards()
        has_data = not self.point.is_new and self.point.step not in ("load", "start")
        self._consent_to([discard if self._allows(discard) else overwrite] if has_data else [])
        if self.engines.cluster(self.member.place).cluster.sandbox:
            self._ask("nothing was written")
            self.taken.append(StepResult("the backup is loaded", "skipped", NOTHING_RUNS))
        else:
            backup = self.backup = self._find_backup()
            is_begun = self.point.is_new and self.point.step == "prepare"
            untouched = f"no data was touched{_LEFT_BEHIND if is_begun else ''}"
            if not self.point.may_have_new_data:
                environment = self.member.blueprint.environment
                self._consent_to(other_environment(backup, environment), untouched)
                self._settle_connections(backup)
            self._ask(untouched)
            if not self.point.may_have_new_data:
                self._replace_data(backup)
            elif self.point.step == "load":
                with self._step("the backup is loaded"), self._locked() as locked:
                    self._finish(locked)
            self._start()
        with self._step("the manifest is applied, with its scheduled backups"):
            self._apply(None)
        return self._so_far()

    def _plan(self, notices: Sequence[Notice]) -> Plan:
        own = (*self._hazards(), general_hazards.CHANGE_ENVIRONMENT, general_hazards.CONNECT_CLONE)
        names = frozenset(one.name for one in own)
        options = replace(self.options, raised_later=names, cursor=self.point.cursor)
        return plan_run([self.member], self.engines, options, notices, destroying=False).plan

    def _consent_to(self, hazards: Iterable[Hazard], reassurance: str = "") -> None:
        """Adds them to the plan, and raises Refused if that has any which is not allowed."""
        (item,) = self.plan.installations
        refused, allowed = self.options.sort_hazards(self.member, hazards)
        item = replace(item, refused=(*item.refused, *refused), allowed=(*item.allowed, *allowed))
        self.plan = replace(self.plan, installations=(item,))
        if self.plan.is_refused:
            raise Refused(self.plan, reassurance)

    def _hazards(self) -> tuple[Hazard, Hazard]:
        lost = "its data would be replaced by the backup's"
        overwrite = general_hazards.OVERWRITE_DATA.hazard(
            f"{lost}. A copy of it goes to the bucket first",
            "To look at a backup without that, restore it into another name with --from",
        )
        return overwrite, general_hazards.DISCARD_DATA.hazard(f"{lost}, and no copy kept")

    def _allowances(self, hazard: Hazard) -> set[str]:
        return allowances(self.member.identity, self.member.scope, hazard)

    def _allows(self, hazard: Hazard) -> bool:
        return bool(self.options.allow & self._allowances(hazard))

    def _find_backup(self) -> Backup:
        identity, restoring = self.member.identity, backups_of(self.member).restoring
        if self._would_change(restoring.stages_to_list):
            self._ask("nothing was written")
            with self._step("the Secrets for the bucket are in place"):
                self._apply(restoring.stages_to_list)
        with self._step("the bucket has a backup that fits"), self._locked() as locked:
            backup = choose(locked.listed(self.point.folder), identity.kind, self.point)
            mismatches = list(restoring.mismatches(backup))
            if not mismatches:
                self.contents = locked.contents(self.point.folder, backup)
                mismatches += (
                    self.contents.mismatches_elsewhere if self._is_clone_of(backup) else ()
                )
            if mismatches:
                other = "Or name another backup with --backup"
                raise MoorageError(
                    "\n".join([*(f"{backup.id}: {one}" for one in mismatches), other])
                )
        return backup

    def _is_clone_of(self, backup: Backup) -> bool:
        identity, environment = self.member.identity, self.member.blueprint.environment
        is_namesake = backup.source == f"{identity.namespace}/{identity.name}"
        return not is_namesake or any(other_environment(backup, environment))

    def _settle_connections(self, backup: Backup) -> None:
        """The cursor keeps the answer, so a run that goes on need not be told again."""
        names = ", ".join(connection.name for connection in self.contents.connections)
        hazard = general_hazards.CONNECT_CLONE.hazard(
            f"it will consume and write where {backup.source} does, through {names}"
        )
        if names and self._is_clone_of(backup) and self._allows(hazard):
            self._consent_to([hazard])
            self.point = replace(self.point, connects=True)

    @property
    def _leaves_out(self) -> bool:
        return bool(self.backup and self._is_clone_of(self.backup) and not self.point.connects)

    @property
    def _variables(self) -> Mapping[str, str]:
        return self.contents.unconnected if self._leaves_out else self.contents.whole

    def _replace_data(self, backup: Backup) -> None:
        restoring, (overwrite, discard) = backups_of(self.member).restoring, self._hazards()
        # Even with nothing to change, this has an operator make lost volumes anew.
        if not self.point.is_new or self._would_change(restoring.stages_to_load):
            with self._step("the database is running"):
                self._apply((*restoring.stages_to_list, *restoring.stages_to_load))
        point = replace(self.point, backup=backup.id)
        is_begun = point.step == "load"
        may_overwrite = is_begun or self._allows(overwrite) or self._allows(discard)
        keeping = may_overwrite and not is_begun and not self._allows(discard)
        way_out = f"--allow {self.member.identity.name}:{discard.name} goes without"
        with contextlib.ExitStack() as held:
            with self._step("the backup can be read whole"):
                locked = held.enter_context(self._locked())
                if is_begun and locked.point() is None:
                    raise MoorageError("another run has changed it in the meantime")
                locked.check(point, overwrite=may_overwrite)
            with self._step("nothing writes to the data", f"{way_out} a copy" * keeping):
                self._move(locked, point if is_begun else point.at("stop"))
                locked.stop(keeping=keeping)
            if keeping:
                with self._step("a copy of the data is in the bucket", way_out):
                    point = replace(point, replaced=locked.keep_a_copy())
            with self._step("the backup is loaded"):
                self._move(locked, point.at("load"))
                locked.load(point, backup, self._variables)
                self._move(locked, replace(self.point, is_loaded=True))
                self._finish(locked)

    def _finish(self, locked: steps.Steps) -> None:
        locked.finish(self.point, self._variables)
        self._move(locked, self.point.at("start"))

    def _start(self) -> None:
        """Scheduled backups stay off until it has passed, so that none prunes the copy."""
        with self._step("it is running again"):
            self._apply(stage.name for stage in self.member.blueprint.stages if stage.name != STAGE)
            with self._locked() as locked:
                checked = locked.verify()
        self.taken += checked
        if any(one.state == "failed" for one in checked):
            raise RestoreFailed(self._so_far())

    def _move(self, locked: steps.Steps, point: RestorePoint) -> None:
        locked.move_to(point)
        self.point = point

    def _locked(self) -> contextlib.AbstractContextManager[steps.Steps]:
        cluster = self.engines.without_cache().cluster(self.member.place).cluster
        return steps.locked(cluster, self.member, self.options)

    def _would_change(self, names: Sequence[str]) -> bool:
        stages = (stage for stage in self.member.blueprint.stages if stage.name in names)
        refs = {resource.ref for stage in stages for resource in stage.resources}
        return any(change.ref in refs for change in self.plan.installations[0].pending)

    def _apply(self, stages: Iterable[str] | None) -> None:
        """Without stages it is whole, and takes the cursor off the record."""
        only = None if stages is None else frozenset(stages)
        cursor = None if only is None else self.point.cursor
        options = replace(self.options, only_stages=only, cursor=cursor)
        run = plan_run([self.member], self.engines.without_cache(), options, (), destroying=False)
        try:
            run.carry_out(None)
        except RunFailed as failure:
            raise MoorageError(failure.result.installations[0].error) from None

    def _ask(self, reassurance: str) -> None:
        if self.confirm and not self.confirm(self._so_far()):
            raise Declined(f"cancelled: {reassurance}")

    def _so_far(self) -> Restore:
        left_out = self.contents.connections if self._leaves_out else ()
        return Restore(self.plan, self.backup, self.point.replaced, tuple(self.taken), left_out)

    @contextlib.contextmanager
    def _step(self, title: str, way_out: str = "") -> Iterator[None]:
        self.options.progress(Event(self.member.identity, title, "working"))
        try:
            yield
        except MoorageError as problem:
            self.options.progress(Event(self.member.identity, title, "failed"))
            self.taken.append(StepResult(title, "failed", f"{problem}\n{way_out}".strip()))
            raise RestoreFailed(self._so_far()) from None
        self.options.progress(Event(self.member.identity, title, "done", "passed"))
        self.taken.append(StepResult(title, "passed"))
