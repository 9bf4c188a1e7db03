"""Commands that take an installation through steps."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import moorage
from moorage.cli import consent, exit_codes, flags, terminal
from moorage.cli.invocation import CHANGING, LOCKING, Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError, OperationFailed

if TYPE_CHECKING:
    from moorage.results import OperationReport

Soak = Annotated[
    float | None,
    Option(
        "--soak",
        parser=flags.seconds,
        metavar="TIME",
        help="How long each step must stay healthy. The default is each system's own advice.",
    ),
]


@with_invocation(also=LOCKING)
def verify(given: Invocation, output: flags.Format = "text") -> None:
    """Prove from inside the cluster that it works. Also takes KIND/NAME.

    Exits with 4 if a check fails.
    """
    from moorage.cli.views import operation_view

    loaded = given.load(recorded_too=True)
    terminal.show_notices(loaded.notices)
    with given.progress:
        found = moorage.verify(loaded, given.target, **given.locking)
    if output == "json":
        terminal.write_json(json_view.verifications(found))
    else:
        terminal.write(operation_view.verifications(found))
    if any(item.state == "failed" for item in found):
        raise Exit(exit_codes.UNHEALTHY)


@with_invocation(also=CHANGING)
def upgrade(given: Invocation, soak: Soak = None, output: flags.Format = "text") -> None:
    """Step from the live versions to the manifests'. Each step is applied, verified and soaked.

    It shows the steps and asks once. After a failure, running it again goes on.
    """
    _take_steps(
        given,
        output,
        lambda confirm: moorage.upgrade(
            given.load(), given.target, soak=soak, confirm=confirm, **given.changing
        ),
    )


@with_invocation(also=CHANGING)
def operate(given: Invocation, output: flags.Format = "text") -> None:
    """Run an operation of a kind: PATH NAME key=value. With no NAME, list them.

    It shows the steps and asks once. After a failure, running it again goes on. Also takes
    KIND/NAME for PATH.
    """
    from moorage.cli.views import operation_view

    name, params = _take_operation(given)
    loaded = given.load(recorded_too=True)
    if name:
        _take_steps(
            given,
            output,
            lambda confirm: moorage.operate(
                loaded, name, params, given.target, confirm=confirm, **given.changing
            ),
        )
    elif output == "json":
        terminal.write_json(json_view.operations(moorage.list_operations(loaded)))
    else:
        terminal.write(operation_view.offered(moorage.list_operations(loaded)))


def _take_operation(given: Invocation) -> tuple[str, dict[str, str]]:
    """Takes the name and its parameters off the end of the paths."""
    words, params = list(given.paths or ()), {}
    while words and (pair := re.fullmatch(r"([A-Za-z]\w*)=(.*)", words[-1], re.DOTALL)):
        if pair[1] in params:
            raise MoorageError(f"{pair[1]} is given twice")
        params[pair[1]] = pair[2]
        words.pop()
    has_manifests = len(words) > 1 or given.files or given.stack_input
    is_name = words and has_manifests and re.fullmatch(r"[a-z][-a-z0-9]*", words[-1])
    name = words.pop() if is_name and (params or not Path(words[-1]).exists()) else ""
    if params and not name:
        raise MoorageError("name the operation before its parameters: operate PATH NAME key=value")
    given.paths = words
    return name, params


def _take_steps(
    given: Invocation,
    output: str,
    verb: Callable[[Callable[["OperationReport"], bool]], "OperationReport"],
) -> None:
    from moorage.cli.views import operation_view

    def confirm(shown: "OperationReport") -> bool:
        consent.show_plan(shown.plan, output)
        terminal.write(operation_view.steps(shown, given.sandbox), consent.plan_stream(output))
        return given.yes or not shown.steps or consent.ask("Take these steps", shown.plan)

    try:
        with consent.reporting_refusals(given, output, {"steps": []}):
            report = verb(confirm)
    except OperationFailed as failure:
        report = failure.report
    if output == "json":
        terminal.write_json(json_view.operation(report))
    else:
        terminal.write(operation_view.outcome(report))
    for step in (step for step in report.steps if step.error):
        terminal.say(
            "",
            (terminal.wrapped(f"error: {step.identity}: {step.title}: {step.error}"), "red"),
            "Nothing was rolled back. Running the same command again carries on from this step.",
        )
        raise Exit(1)
