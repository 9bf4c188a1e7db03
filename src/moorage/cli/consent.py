"""Showing a plan, asking whether to go on, and reporting a refusal."""

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from typer import Exit

from moorage.base.objects import Json
from moorage.cli import exit_codes, terminal
from moorage.cli.invocation import Invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError, NotAsReviewed, Refused

if TYPE_CHECKING:
    from moorage.results import Plan


def plan_stream(output: str) -> TextIO:
    """With `-o json`, standard output holds nothing else."""
    return sys.stdout if output == "text" else sys.stderr


def show_plan(plan: "Plan", output: str) -> None:
    from moorage.cli.views import plan_view

    terminal.show_notices(plan_view.notices(plan))
    terminal.write(plan_view.text(plan), plan_stream(output))


def suggest_upgrade(given: Invocation, plan: "Plan") -> None:
    from moorage.cli.views import plan_view

    if given.engine != "pulumi":
        terminal.say(*plan_view.upgrade_hint(plan, given.kubeconfig, given.sandbox, given.as_typed))


def ask(action: str, plan: "Plan") -> bool:
    if not sys.stdin or not sys.stdin.isatty():
        raise MoorageError(
            "there is no terminal to ask on, and nothing was written. Pass --yes to go ahead"
        )
    targets = " and ".join(dict.fromkeys(item.target for item in plan.installations))
    sys.stderr.write(terminal.shown(f"{action} on {targets}? [y/N]", sys.stderr) + " ")
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def refuse(given: Invocation, plan: "Plan", reassurance: str = Refused.reassurance) -> Exit:
    from moorage.cli.views import plan_view

    terminal.say(*plan_view.refused(plan, given.kubeconfig, given.sandbox, given.as_typed))
    terminal.say("", terminal.wrapped(terminal.sentence(reassurance), "", ""))
    return Exit(exit_codes.REFUSED)


@contextlib.contextmanager
def reporting_refusals(given: Invocation, output: str, nothing_done: Json) -> Iterator[None]:
    """`nothing_done` has the keys that the command's JSON gives beside `plan`."""
    try:
        with given.progress:
            yield
    except Refused as refusal:
        show_plan(refusal.plan, output)
        if output == "json":
            terminal.write_json(nothing_done | {"plan": json_view.plan(refusal.plan)})
        if isinstance(refusal, NotAsReviewed):
            advice = f"Review the plan above, and then pass --expect {refusal.plan.digest}"
            terminal.say("", ("Refused: not the reviewed plan", "red"))
            terminal.say(terminal.wrapped(f"{terminal.sentence(str(refusal))} {advice}.", "  "))
        raise refuse(given, refusal.plan, refusal.reassurance) from None
