"""The pages that `--help` prints."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

TASKS = {
    "Write a manifest": ("init", "explain", "validate", "schema"),
    "Deploy": ("plan", "apply", "destroy", "sandbox"),
    "See what runs": ("status", "list", "outputs", "history", "verify"),
    "Keep it running": ("upgrade", "rollback", "rotate", "backup", "restore", "operate"),
    "Move in from another tool": ("import", "convert"),
    "Hand over to another tool, or work offline": ("export", "render", "images", "charts"),
}


class CommandsByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        widest = max(map(len, self.commands))
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(widest), self.commands[name].get_short_help_str(200))
                        for name in names
                    ]
                )


class PlainCommand(TyperCommand):
    """Typer would put Python's type after each argument, as in `PATH <list[str]>`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = [(param, param.get_help_record(ctx)) for param in self.get_params(ctx)]
        for kind, title in (("argument", "Arguments"), ("option", "Options")):
            if listed := [
                (row[0].partition(" <")[0] if kind == "argument" else row[0], row[1])
                for one, row in rows
                if row and one.param_type_name == kind
            ]:
                with formatter.section(title):
                    formatter.write_dl(listed)
