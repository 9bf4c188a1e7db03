"""The command tree, and the one place where errors become messages and exit codes."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from moorage import __version__
from moorage.base.notices import Notice
from moorage.cli import hints, terminal
from moorage.cli.help_page import CommandsByTask, PlainCommand
from moorage.errors import ManifestError, MoorageError

_INTERRUPTED = 130
# By name, so that a run imports only its own.
_COMMANDS = {
    "validate": "offline:validate",
    "render": "offline:render",
    "plan": "plan:plan",
    "apply": "change:apply",
    "verify": "operate:verify",
    "upgrade": "operate:upgrade",
    "operate": "operate:operate",
    "restore": "backup:restore",
    "status": "inspect:status",
    "history": "inspect:history",
    "rollback": "change:rollback",
    "outputs": "inspect:outputs",
    "list": "inspect:list_installations",
    "rotate": "change:rotate",
    "destroy": "change:destroy",
    "init": "writing:init",
    "explain": "writing:explain",
    "schema": "writing:schema",
    "import": "writing:import_",
    "images": "offline:images",
    "convert": "offline:convert",
}
_PLANTON_NAMES = {
    "preview": "plan",
    "delete": "destroy",
    "validate-manifest": "validate",
    "load-manifest": "convert",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.write([f"moorage {__version__}"])
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Deploy Temporal, ClickHouse, Rook Ceph and GitHub Actions runners from short manifests.

    Exit codes: 0 done, 1 error, 2 changes pending (plan --detailed-exitcode), 3 refused,
    4 unhealthy (status --check, verify, backup drill).
    """


def _groups() -> dict[str, typer.Typer]:
    from moorage.cli.commands import backup as backup_commands
    from moorage.cli.commands import export as export_commands
    from moorage.cli.commands import offline
    from moorage.cli.commands import sandbox as sandbox_commands

    backup = typer.Typer(help="Take a backup now, list those in the bucket, or try the newest.")
    backup.command("create", cls=PlainCommand)(backup_commands.create)
    backup.command("list", cls=PlainCommand)(backup_commands.list_backups)
    backup.command("drill", cls=PlainCommand)(backup_commands.drill)
    charts = typer.Typer(help="The Helm charts that manifests need.")
    charts.command("pull", cls=PlainCommand)(offline.pull_charts)
    sandbox = typer.Typer(help="An embedded Kubernetes control plane to try things on.")
    for command in (sandbox_commands.up, sandbox_commands.down, sandbox_commands.kubeconfig):
        sandbox.command()(command)
    passing_through = {"allow_extra_args": True, "ignore_unknown_options": True}
    sandbox.command(context_settings=passing_through, add_help_option=False)(
        sandbox_commands.kubectl
    )
    export = typer.Typer(help="Write the same deployment for another tool.")
    export.command("tofu", cls=PlainCommand)(export_commands.tofu)
    export.command("pulumi", cls=PlainCommand)(export_commands.pulumi)
    export.command("flux", cls=PlainCommand)(export_commands.flux)
    export.command("argocd", cls=PlainCommand)(export_commands.argocd)
    return {"backup": backup, "charts": charts, "export": export, "sandbox": sandbox}


def build(first: str = "") -> typer.Typer:
    """Given the first argument, only that command's flags are built, which saves start-up time."""
    app = typer.Typer(
        cls=CommandsByTask,
        callback=_root,
        add_completion=first not in _COMMANDS,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, place in _COMMANDS.items():
        if first == name or first not in _COMMANDS:
            module, _, function = place.partition(":")
            command = getattr(import_module(f"moorage.cli.commands.{module}"), function)
            summary = re.split(r"(?<=\.)\s", command.__doc__ or "")[0]
            app.command(name, cls=PlainCommand, short_help=summary)(command)
    if first not in _COMMANDS:
        for name, group in _groups().items():
            app.add_typer(group, name=name)
    return app


def run(arguments: Sequence[str]) -> int:
    arguments = list(arguments) or ["--help"]
    if arguments[0] in ("-v", "--verbose") and len(arguments) > 1:
        arguments = [*arguments[1:], "--verbose"]
    arguments[0] = _PLANTON_NAMES.get(arguments[0], arguments[0])
    try:
        status = build(arguments[0])(arguments, prog_name="moorage", standalone_mode=False)
    except ManifestError as failure:
        return _fail(failure.problems, arguments)
    except MoorageError as failure:
        return _fail([Notice("error", str(failure))], arguments)
    except typer.TyperException as misuse:
        command = getattr(getattr(misuse, "ctx", None), "command_path", "moorage")
        message = getattr(misuse, "format_message", misuse.__str__)().rstrip(".")
        unknown_flag = getattr(misuse, "option_name", None)
        advice = hints.for_unknown_flag(unknown_flag, arguments) or f"See `{command} --help`"
        return _fail([Notice("error", message.replace("Value error, ", ""), fix=advice)], arguments)
    except BrokenPipeError:
        raise
    except OSError as failure:  # a full disk, a folder that cannot be written
        return _fail(
            [Notice("error", f"{failure.filename or 'a system call failed'}: {failure.strerror}")],
            arguments,
        )
    except typer.Abort:
        status = _INTERRUPTED
    if status == _INTERRUPTED:
        return _fail(
            [Notice("error", "interrupted. Running the same command again is safe")], arguments
        )
    return status if isinstance(status, int) else 0


def _fail(problems: Sequence[Notice], arguments: Sequence[str]) -> int:
    terminal.show_notices(problems)
    forms = re.findall(r"(?:^| )(?:-o|--output)[ =]?(\w+)(?= |$)", " ".join(arguments))
    if forms[-1:] == ["json"]:
        from moorage.cli.views import json_view

        terminal.write_json({"errors": json_view.notices(problems)})
    elif forms[-1:] == ["markdown"] and arguments[0] == "plan":
        from moorage.cli.views import markdown_view

        terminal.write_verbatim([markdown_view.failure(problems)])
    return 1
