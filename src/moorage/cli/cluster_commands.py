"""Commands that work on a live target."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from moorage.cli import flags, json_view, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.errors import MoorageError, Refused, RunFailed

if TYPE_CHECKING:
    from moorage.results import Plan, Result

CHANGES_PENDING = 2
REFUSED = 3


def _show_plan(plan: "Plan", output: str) -> None:
    from moorage.cli import plan_view

    terminal.show_notices(plan_view.notices(plan))
    terminal.write(plan_view.text(plan), sys.stdout if output == "text" else sys.stderr)


def _refuse(given: Invocation, plan: "Plan") -> Exit:
    from moorage.cli import plan_view

    terminal.say(*plan_view.refusals(plan, given.kubeconfig, given.sandbox))
    return Exit(REFUSED)


@with_invocation()
def plan(
    given: Invocation,
    allow: flags.Allow = None,
    adopt: flags.Adopt = False,
    destroy: Annotated[bool, Option("--destroy", help="Plan a destroy instead.")] = False,
    delete_data: flags.DeleteData = False,
    detailed_exitcode: Annotated[
        bool, Option("--detailed-exitcode", help="Exit with 2 if there are changes.")
    ] = False,
    graph: Annotated[
        bool, Option("--graph", help="Draw the order of the manifests, as Mermaid.")
    ] = False,
    output: Annotated[
        Literal["text", "json", "markdown"],
        Option("-o", "--output", help="The form of the result."),
    ] = "text",
) -> None:
    """Show what apply would change, field by field, and its hazards. Writes nothing."""
    from moorage import api
    from moorage.cli import plan_view

    if delete_data and not destroy:
        raise MoorageError("--delete-data goes with --destroy")
    result = api.plan(
        given.load(recorded_too=destroy),
        given.target,
        allow=allow or (),
        adopt=adopt,
        destroy=destroy,
        delete_data=delete_data,
        progress=given.progress,
    )
    terminal.show_notices(plan_view.notices(result))
    if output == "json":
        terminal.write_json(json_view.plan(result))
    elif graph:
        lines = list(plan_view.graph(result))
        terminal.write(["```mermaid", *lines, "```"] if output == "markdown" else lines)
    else:
        terminal.write(
            plan_view.markdown(result) if output == "markdown" else plan_view.text(result)
        )
    if result.is_refused:
        raise _refuse(given, result)
    if detailed_exitcode and result.has_changes:
        raise Exit(CHANGES_PENDING)


def _ask(question: str) -> bool:
    if not sys.stdin or not sys.stdin.isatty():
        raise MoorageError(
            "there is no terminal to ask on, and nothing was written. Pass --yes to go ahead"
        )
    sys.stderr.write(f"{question} [y/N] ")
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _carry_out(
    given: Invocation,
    verb: Callable[[Callable[["Plan"], bool]], "Result"],
    question: str,
    yes: bool,
    output: str,
) -> None:
    """What apply, rotate and destroy share: show the plan, ask, and report however it ends."""

    def confirm(plan: "Plan") -> bool:
        _show_plan(plan, output)
        targets = " and ".join(dict.fromkeys(item.target for item in plan.installations))
        return yes or not plan.has_changes or _ask(f"{question} on {targets}?")

    try:
        with given.progress:
            result = verb(confirm)
    except Refused as refusal:
        _show_plan(refusal.plan, output)
        if output == "json":
            terminal.write_json({"installations": [], "plan": json_view.plan(refusal.plan)})
        raise _refuse(given, refusal.plan) from None
    except RunFailed as failure:
        result = failure.result
    _report(result, output, given.sandbox)


def _report(result: "Result", output: str, sandbox: bool) -> None:
    from moorage.cli import result_view

    if output == "json":
        terminal.write_json(json_view.result(result))
    else:
        terminal.write(result_view.result(result))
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
        yes: flags.Yes = False,
        allow: flags.Allow = None,
        adopt: flags.Adopt = False,
        wait: flags.Wait = True,
        timeout: flags.Timeout = 900,
        lock_timeout: flags.LockTimeout = 300,
        output: flags.Format = "text",
    ) -> None:
        from moorage import api

        loaded = given.load()

        def verb(confirm: Callable[["Plan"], bool]) -> "Result":
            return api.apply(
                loaded,
                given.target,
                allow=allow or (),
                adopt=adopt,
                rotate=rotate,
                wait=wait,
                timeout=timeout,
                lock_timeout=lock_timeout,
                confirm=confirm,
                progress=given.progress,
            )

        _carry_out(given, verb, "Replace these passwords" if rotate else "Apply this", yes, output)

    command.__doc__ = summary
    return with_invocation()(command)


apply = _apply_command(
    rotate=False, summary="Show the plan, ask, apply it, wait, and print the outputs."
)
rotate = _apply_command(
    rotate=True, summary="Replace the generated passwords, and restart their readers."
)


@with_invocation()
def destroy(
    given: Invocation,
    yes: flags.Yes = False,
    delete_data: flags.DeleteData = False,
    allow: flags.Allow = None,
    timeout: flags.Timeout = 900,
    lock_timeout: flags.LockTimeout = 300,
    output: flags.Format = "text",
) -> None:
    """Remove installations in the safe order, and keep their data. Also takes KIND/NAME."""
    from moorage import api

    loaded = given.load(recorded_too=True)

    def verb(confirm: Callable[["Plan"], bool]) -> "Result":
        return api.destroy(
            loaded,
            given.target,
            delete_data=delete_data,
            allow=allow or (),
            timeout=timeout,
            lock_timeout=lock_timeout,
            confirm=confirm,
            progress=given.progress,
        )

    _carry_out(
        given, verb, "Destroy this AND ITS DATA" if delete_data else "Destroy this", yes, output
    )


@with_invocation()
def outputs(
    given: Invocation,
    key: Annotated[
        str | None, Option("--key", metavar="KEY", help="Print this one value, bare.")
    ] = None,
    output: flags.Format = "text",
) -> None:
    """Print the outputs of what was last applied. Also takes KIND/NAME."""
    from moorage import api
    from moorage.cli import result_view

    found = api.outputs(given.load(recorded_too=True), given.target, progress=given.progress)
    if key:
        values = [item.outputs[key] for item in found if key in item.outputs]
        if len(values) != 1:
            known = ", ".join(dict.fromkeys(name for item in found for name in item.outputs))
            raise MoorageError(
                f"several installations have {key}: name one"
                if values
                else f"no output {key}. There are: {known}"
            )
        terminal.write_json(values[0]) if output == "json" else terminal.write(
            [result_view.output_text(values[0])]
        )
    elif output == "json":
        terminal.write_json(json_view.installations(found))
    else:
        for item in found:
            terminal.write([(str(item.identity), "bold"), *result_view.outputs(item.outputs)])


@with_invocation()
def status(given: Invocation, output: flags.Format = "text") -> None:
    """Show health with its reasons, and drift. Also takes KIND/NAME."""
    from moorage import api
    from moorage.cli import result_view

    found = api.status(given.load(recorded_too=True), given.target, progress=given.progress)
    terminal.show_notices(notice for item in found for notice in item.notices)
    if output == "json":
        terminal.write_json(json_view.installations(found, with_health=True))
        return
    for target in dict.fromkeys(item.target for item in found):
        terminal.write([(f"Target: {target}", "bold")])
        for item in (item for item in found if item.target == target):
            terminal.write(["", *result_view.status(item)])


@with_invocation(without=("paths", "files", "stack_input", "overlays", "sets", "engine", "stack"))
def list_installations(given: Invocation, output: flags.Format = "text") -> None:
    """List the installations in the cluster, or in one namespace."""
    from moorage import api
    from moorage.cli import result_view

    found = api.installations(given.target, namespace=given.namespace, progress=given.progress)
    if output == "json":
        terminal.write_json(json_view.installations(found))
    elif found:
        terminal.write(result_view.listing(found))
    else:
        terminal.say("No installations.")
