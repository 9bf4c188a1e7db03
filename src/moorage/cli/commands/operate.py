"""Commands that take an installation through steps."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import moorage
from moorage.cli import consent, exit_codes, flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import UpgradeFailed

if TYPE_CHECKING:
    from moorage.results import Upgrade

Soak = Annotated[
    float | None,
    Option(
        "--soak",
        parser=flags.seconds,
        metavar="TIME",
        help="How long each step must stay healthy. The default is each system's own advice.",
    ),
]


@with_invocation()
def verify(
    given: Invocation,
    timeout: flags.Timeout = 900,
    lock_timeout: flags.LockTimeout = 300,
    output: flags.Format = "text",
) -> None:
    """Prove from inside the cluster that it works. Also takes KIND/NAME.

    Exits with 4 if a check fails.
    """
    from moorage.cli.views import operation_view

    loaded = given.load(recorded_too=True)
    terminal.show_notices(loaded.notices)
    with given.progress:
        found = moorage.verify(
            loaded,
            given.target,
            timeout=timeout,
            lock_timeout=lock_timeout,
            progress=given.progress,
        )
    if output == "json":
        terminal.write_json(json_view.verifications(found))
    else:
        terminal.write(operation_view.verifications(found))
    if any(item.state == "failed" for item in found):
        raise Exit(exit_codes.UNHEALTHY)


@with_invocation()
def upgrade(
    given: Invocation,
    yes: flags.Yes = False,
    allow: flags.Allow = None,
    soak: Soak = None,
    timeout: flags.Timeout = 900,
    lock_timeout: flags.LockTimeout = 300,
    output: flags.Format = "text",
) -> None:
    """Step from the live versions to the manifests'. Each step is applied, verified and soaked.

    It shows the steps and asks once. After a failure, running it again goes on.
    """
    from moorage.cli.views import operation_view

    def confirm(planned: "Upgrade") -> bool:
        consent.show_plan(planned.plan, output)
        terminal.write(operation_view.steps(planned, given.sandbox), consent.plan_stream(output))
        return yes or not planned.steps or consent.ask("Take these steps", planned.plan)

    try:
        with consent.reporting_refusals(given, output, {"steps": []}):
            result = moorage.upgrade(
                given.load(),
                given.target,
                allow=allow or (),
                soak=soak,
                timeout=timeout,
                lock_timeout=lock_timeout,
                confirm=confirm,
                progress=given.progress,
            )
    except UpgradeFailed as failure:
        result = failure.upgrade
    if output == "json":
        terminal.write_json(json_view.upgrade(result))
    else:
        terminal.write(operation_view.outcome(result))
    for step in (step for step in result.steps if step.error):
        terminal.say(
            "",
            (terminal.wrapped(f"error: {step.identity}: {step.title}: {step.error}"), "red"),
            "Nothing was rolled back. Running the same command again carries on from this step.",
        )
        raise Exit(1)
