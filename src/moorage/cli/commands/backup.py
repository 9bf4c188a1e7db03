"""`backup create`, `backup list`, `backup drill` and `restore`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import moorage
from moorage.cli import consent, exit_codes, flags, terminal
from moorage.cli.invocation import CHANGING, WAITING, Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import BackupFailed, RestoreFailed

if TYPE_CHECKING:
    from moorage.loading import Loaded
    from moorage.results import BackupReport, Restore

From = Annotated[
    str | None,
    Option("--from", metavar="PREFIX", help="Another installation's folder in the same bucket."),
]
_BUCKET_FIRST = (
    "The bucket is read by a Job, which needs the namespace and the Secrets. Only these are made "
    "now, with the Job's scripts. You are asked again once the backup is known."
)


def _run(
    given: Invocation,
    verb: Callable[["Loaded"], Sequence["BackupReport"]],
    output: str,
    failure_code: int = 1,
) -> None:
    from moorage.cli.views import backup_view

    loaded = given.load(recorded_too=True)
    terminal.show_notices(loaded.notices)
    try:
        with given.progress:
            reports = verb(loaded)
    except BackupFailed as failure:
        reports = failure.reports
    if output == "json":
        terminal.write_json(json_view.backup_reports(reports))
    else:
        terminal.write(backup_view.reports(reports))
    if failed := [report for report in reports if report.state == "failed"]:
        terminal.say(
            *((terminal.wrapped(f"error: {one.identity}: {one.detail}"), "red") for one in failed)
        )
        raise Exit(failure_code)


@with_invocation(also=WAITING)
def create(
    given: Invocation,
    full: Annotated[bool, Option("--full", help="For ClickHouse: not an incremental one.")] = False,
    out: Annotated[
        str | None, Option("--out", metavar="FILE", help="For Ceph: the recovery bundle's file.")
    ] = None,
    encrypt_to: Annotated[
        list[str] | None,
        Option("--encrypt-to", metavar="KEY", help="For Ceph: a public key of age or SSH."),
    ] = None,
    output: flags.Format = "text",
) -> None:
    """Take a backup now, and wait for it. Also takes KIND/NAME."""

    def verb(loaded: "Loaded") -> list["BackupReport"]:
        return moorage.create_backup(
            loaded, given.target, full=full, out=out, encrypt_to=encrypt_to or (), **given.waiting
        )

    _run(given, verb, output)


@with_invocation(also=WAITING)
def list_backups(
    given: Invocation,
    prefix: From = None,
    output: flags.Format = "text",
) -> None:
    """List the backups in the bucket. Also takes KIND/NAME."""

    def verb(loaded: "Loaded") -> list["BackupReport"]:
        return moorage.list_backups(loaded, given.target, prefix=prefix, **given.waiting)

    _run(given, verb, output)


@with_invocation(also=WAITING)
def drill(given: Invocation, output: flags.Format = "text") -> None:
    """Restore the newest backup into a throwaway process, and read it all. Also takes KIND/NAME.

    Exits with 4 if that fails.
    """

    def verb(loaded: "Loaded") -> list["BackupReport"]:
        return moorage.drill(loaded, given.target, **given.waiting)

    _run(given, verb, output, exit_codes.UNHEALTHY)


@with_invocation(also=CHANGING)
def restore(
    given: Invocation,
    backup: Annotated[
        str | None,
        Option(
            "--backup", metavar="ID", help="The default is the newest, if all are of one lineage."
        ),
    ] = None,
    prefix: From = None,
    output: flags.Format = "text",
) -> None:
    """Load a backup, in place or into a new installation.

    It first checks that the backup fits and can be read. After a failure, running it again goes on.
    """
    from moorage.cli.views import backup_view

    shown: list[Restore] = []

    def confirm(planned: "Restore") -> bool:
        if not shown:
            consent.show_plan(planned.plan, output)
        shown.append(planned)
        terminal.write(backup_view.chosen(planned), consent.plan_stream(output))
        action = "Restore it"
        if not (planned.backup or given.sandbox):
            terminal.say(terminal.wrapped(_BUCKET_FIRST, "", ""))
            action = "Read the bucket"
        return given.yes or consent.ask(action, planned.plan)

    try:
        with consent.reporting_refusals(given, output, {"steps": []}):
            result = moorage.restore(
                given.load(),
                given.target,
                backup=backup,
                prefix=prefix,
                confirm=confirm,
                **given.changing,
            )
    except RestoreFailed as failure:
        result, problem = failure.restore, str(failure)
    else:
        problem = ""
    if output == "json":
        terminal.write_json(json_view.restore(result))
    else:
        terminal.write(backup_view.outcome(result))
    if problem:
        advice = "Once that is mended, run `moorage restore` again. It carries on from here."
        terminal.say("", (terminal.wrapped(f"error: {problem}"), "red"), advice)
        raise Exit(1)
