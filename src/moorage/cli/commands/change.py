"""Commands that make a change to a live target."""

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import moorage
from moorage.base.notices import no_effect
from moorage.cli import consent, exit_codes, flags, terminal
from moorage.cli.invocation import CHANGING, Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError, RunFailed

if TYPE_CHECKING:
    from moorage.results import Plan, Result, Verification


def _carry_out(
    given: Invocation,
    verb: Callable[[Callable[["Plan"], bool]], "Result"],
    question: str,
    output: str,
    verify: Callable[[], list["Verification"]] | None = None,
) -> None:
    """What the commands that write share: show the plan, ask, and report however it ends."""

    def confirm(plan: "Plan") -> bool:
        consent.show_plan(plan, output)
        consent.suggest_upgrade(given, plan)
        return given.yes or not plan.has_changes or consent.ask(question, plan)

    try:
        with consent.reporting_refusals(given, output, {"installations": []}):
            result = verb(confirm)
    except RunFailed as failure:
        result = failure.result
    with given.progress:
        is_due = verify and not any(item.error for item in result.installations)
        verified = verify() if verify and is_due else None
    _report(result, verified, output, given.sandbox)
    if any(item.state == "failed" for item in verified or ()):
        raise Exit(exit_codes.UNHEALTHY)


def _report(
    result: "Result", verified: list["Verification"] | None, output: str, sandbox: bool
) -> None:
    from moorage.cli.views import operation_view, result_view

    if output == "json":
        checks = {} if verified is None else json_view.verifications(verified)
        terminal.write_json(json_view.result(result) | checks)
    else:
        lines = result_view.result(result, with_aliases=not terminal.is_terminal(sys.stdout))
        terminal.write([*lines, *operation_view.verifications(verified or ())])
    terminal.show_notices(notice for item in result.installations for notice in item.notices)
    if failed := [item for item in result.installations if item.error]:
        terminal.say(
            "",
            *(
                (terminal.wrapped(f"error: {item.identity}: {item.error}"), "red")
                for item in failed
            ),
        )
        terminal.say(
            "Nothing was rolled back. Running the same command again carries on from here."
        )
        raise Exit(1)
    if sandbox and not result.plan.destroying:
        terminal.say(
            "", "This is the sandbox: it has no nodes, so objects are stored but nothing runs."
        )


def _apply_command(*, rotate: bool, summary: str) -> Callable[..., None]:
    def command(
        given: Invocation,
        adopt: flags.Adopt = False,
        expect: Annotated[
            str | None,
            Option("--expect", metavar="DIGEST", help="Apply only the plan that had this digest."),
        ] = None,
        wait: flags.Wait = True,
        verify: Annotated[bool, Option("--verify", help="Then prove that it works.")] = False,
        output: flags.Format = "text",
    ) -> None:
        if verify and not wait:
            raise MoorageError("--verify needs the wait: leave out --no-wait")
        loaded = given.load()

        def check() -> list["Verification"]:
            return moorage.verify(loaded, given.target, **given.locking)

        def verb(confirm: Callable[["Plan"], bool]) -> "Result":
            return moorage.apply(
                loaded,
                given.target,
                adopt=adopt,
                rotate=rotate,
                expect=expect,
                wait=wait,
                confirm=confirm,
                **given.changing,
            )

        question = "Replace these passwords" if rotate else "Apply this"
        _carry_out(given, verb, question, output, check if verify else None)

    command.__doc__ = summary
    return with_invocation(also=CHANGING)(command)


apply = _apply_command(
    rotate=False, summary="Show the plan, ask, apply it, wait, and print the outputs."
)
rotate = _apply_command(
    rotate=True, summary="Replace the generated passwords, and restart their readers."
)


@with_invocation(also=CHANGING)
def rollback(
    given: Invocation,
    to: Annotated[
        int | None, Option("--to", metavar="N", min=1, help="The revision, as `history` lists it.")
    ] = None,
    wait: flags.Wait = True,
    output: flags.Format = "text",
) -> None:
    """Apply an earlier manifest from the journal, with the same hazards. Also takes KIND/NAME."""
    loaded = given.load(recorded_too=True)
    for path in (text.partition("=")[0] for text in given.sets or ()):
        if not re.search(r"(^|:)metadata\.|\bnamespace$", path):
            terminal.show_notices([no_effect(f"--set {path}", "on a manifest from the journal")])

    def verb(confirm: Callable[["Plan"], bool]) -> "Result":
        return moorage.rollback(
            loaded, given.target, to=to, wait=wait, confirm=confirm, **given.changing
        )

    _carry_out(given, verb, "Roll back to this", output)
    terminal.say("Your files are as they were, and applying them undoes this.")


@with_invocation(also=CHANGING)
def destroy(
    given: Invocation,
    delete_data: flags.DeleteData = False,
    output: flags.Format = "text",
) -> None:
    """Remove installations in the safe order, and keep their data. Also takes KIND/NAME."""
    loaded = given.load(recorded_too=True)

    def verb(confirm: Callable[["Plan"], bool]) -> "Result":
        return moorage.destroy(
            loaded, given.target, delete_data=delete_data, confirm=confirm, **given.changing
        )

    _carry_out(given, verb, "Destroy this AND ITS DATA" if delete_data else "Destroy this", output)
