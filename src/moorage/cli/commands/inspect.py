"""Commands that show what is installed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import moorage
from moorage.cli import exit_codes, flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError

if TYPE_CHECKING:
    from moorage.results import Installation


@with_invocation()
def outputs(
    given: Invocation,
    key: Annotated[
        str | None, Option("--key", metavar="KEY", help="Print this one value, bare.")
    ] = None,
    output: flags.Format = "text",
) -> None:
    """Print the outputs of what was last applied. Also takes KIND/NAME."""
    from moorage.cli.views import result_view

    loaded = given.load(recorded_too=True)
    terminal.show_notices(loaded.notices)
    found = moorage.outputs(loaded, given.target, progress=given.progress)
    terminal.show_notices(notice for item in found for notice in item.notices)
    if key:
        values = [item.outputs[key] for item in found if key in item.outputs]
        if len(values) != 1:
            known = ", ".join(dict.fromkeys(name for item in found for name in item.outputs))
            raise MoorageError(
                f"several installations have {key}: name one"
                if values
                else f"no output {key}. There are: {known}"
            )
        if output == "json":
            terminal.write_json(values[0])
        else:
            terminal.write_verbatim([result_view.output_text(values[0])])
    elif output == "json":
        terminal.write_json(json_view.installations(found))
    else:
        for item in found:
            terminal.write([(str(item.identity), "bold"), *result_view.outputs(item.outputs)])


@with_invocation()
def status(
    given: Invocation,
    check: Annotated[
        bool, Option("--check", help="Exit with 4 if anything is unhealthy, or nothing runs.")
    ] = False,
    watch: Annotated[bool, Option("--watch", help="Keep it on screen, until Ctrl-C.")] = False,
    output: flags.Format = "text",
) -> None:
    """Show health with its reasons, and drift. With no PATH, of the whole cluster.

    Also takes KIND/NAME.
    """
    if watch and (check or output == "json"):
        raise MoorageError("--watch never ends, so it goes with neither --check nor -o json")
    loaded = given.load(recorded_too=True) if given.names_manifests else None
    terminal.show_notices(loaded.notices if loaded else ())

    def look() -> list["Installation"]:
        if loaded:
            return moorage.status(loaded, given.target, progress=given.progress)
        return moorage.overview(given.target, namespace=given.namespace, progress=given.progress)

    if watch:
        terminal.keep_showing(lambda: list(_status_text(given, look())))
        return
    found = look()
    terminal.show_notices(notice for item in found for notice in item.notices if loaded)
    if output == "json":
        terminal.write_json(json_view.installations(found, with_health=True))
    else:
        terminal.write(_status_text(given, found))
    is_empty = all(item.state == "kept" for item in found)
    if check and (is_empty or any(item.is_in_trouble for item in found)):
        raise Exit(exit_codes.UNHEALTHY)


def _status_text(given: Invocation, found: list["Installation"]) -> Iterator[terminal.Line]:
    from moorage.cli import hints
    from moorage.cli.views import result_view

    def for_cluster(command: str) -> str:
        return hints.for_cluster(command, given.context or "", given.kubeconfig, given.sandbox)

    if not found:
        yield "No installations."
    for target in dict.fromkeys(item.target for item in found):
        yield f"Target: {target}", "bold"
        if not given.names_manifests:
            yield from ("", *result_view.overview(found, for_cluster))
            continue
        for item in sorted(found, key=lambda item: not item.is_in_trouble):
            yield from ("", *result_view.status(item)) if item.target == target else ()


@with_invocation()
def history(given: Invocation, output: flags.Format = "text") -> None:
    """List the last ten applies, with who made them and what they changed. Also takes KIND/NAME."""
    from moorage.cli.views import operation_view

    found = moorage.history(given.load(recorded_too=True), given.target, progress=given.progress)
    if output == "json":
        terminal.write_json(json_view.histories(found))
    else:
        terminal.write(line for item in found for line in operation_view.history(item))


@with_invocation(
    without=("paths", "files", "stack_input", "overlays", "sets", "only", "engine", "stack")
)
def list_installations(given: Invocation, output: flags.Format = "text") -> None:
    """List the installations in the cluster, or in one namespace."""
    from moorage.cli.views import result_view

    found = moorage.installations(given.target, namespace=given.namespace, progress=given.progress)
    if output == "json":
        terminal.write_json(json_view.installations(found))
    elif found:
        terminal.write(result_view.listing(found))
    else:
        terminal.say("No installations.")
