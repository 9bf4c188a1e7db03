"""The page that `moorage --help` prints."""

from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Write a manifest": ("init", "explain", "validate", "schema"),
    "Deploy": ("plan", "apply", "destroy", "sandbox"),
    "See what runs": ("status", "list", "outputs", "history", "verify"),
    "Keep it running": ("upgrade", "rollback", "rotate", "backup", "restore"),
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
