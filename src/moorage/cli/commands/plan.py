"""`plan`: against a live target, or against an older version of the manifests."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

import moorage
from moorage.base.notices import no_effect, warning
from moorage.cli import consent, exit_codes, flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError

if TYPE_CHECKING:
    from moorage.loading import Source
    from moorage.results import Plan

Against = Annotated[
    list[str] | None,
    Option(
        "--against",
        metavar="OLD_PATH",
        help="Compare with these older manifests, or with an export's folder. Uses no cluster.",
    ),
]
AgainstOverlays = Annotated[
    list[str] | None,
    Option("--against-overlay", metavar="FILE", help="An overlay of the older manifests."),
]


@with_invocation()
def plan(
    given: Invocation,
    allow: flags.Allow = None,
    adopt: flags.Adopt = False,
    destroy: Annotated[bool, Option("--destroy", help="Plan a destroy instead.")] = False,
    delete_data: flags.DeleteData = False,
    against: Against = None,
    against_overlays: AgainstOverlays = None,
    hazards_only: Annotated[
        bool,
        Option("--hazards-only", help="Only check for hazards, whoever manages the live objects."),
    ] = False,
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
    if delete_data and not destroy:
        raise MoorageError("--delete-data goes with --destroy")
    if against_overlays and not against:
        raise MoorageError("--against-overlay goes with --against")
    if detailed_exitcode and hazards_only:
        raise MoorageError("--hazards-only looks for no changes: leave out --detailed-exitcode")
    modes = {"--destroy": destroy, "--against": against, "--hazards-only": hazards_only}
    terminal.show_notices(
        no_effect("--adopt", f"with {mode}") for mode in modes if adopt and modes[mode]
    )
    if graph and output == "json":
        terminal.show_notices([no_effect("--graph", "with -o json, where `after` has the order")])
    result = moorage.plan(
        given.load(recorded_too=destroy, offline=bool(against)),
        given.target,
        allow=allow or (),
        adopt=adopt,
        destroy=destroy,
        delete_data=delete_data,
        against=_older(given, against, against_overlays or []) if against else None,
        hazards_only=hazards_only,
        progress=given.progress,
    )
    _show(result, output, graph, given.as_typed)
    consent.suggest_upgrade(given, result)
    if result.is_refused:
        raise consent.refuse(given, result)
    if detailed_exitcode and result.has_changes:
        raise Exit(exit_codes.CHANGES_PENDING)


def _older(given: Invocation, paths: list[str], overlays: list[str]) -> "Source":
    """--namespace holds for both versions. --set and --overlay make the newer one."""
    from moorage.exports.folder import is_export
    from moorage.loading import load

    if len(paths) == 1 and not overlays and is_export(paths[0]):
        return paths[0]
    if given.overlays and not overlays:
        fix = "If the older version had one too, name it with --against-overlay"
        terminal.show_notices([warning("--overlay", "changes only the newer version", fix)])
    if len(paths) == 1 and not overlays and not given.namespace:
        return paths[0]  # so that the plan can name it
    return load(paths, overlays=overlays, namespace=given.namespace)


def _show(result: "Plan", output: str, graph: bool, files: str) -> None:
    from moorage.cli.views import markdown_view, plan_view

    terminal.show_notices(plan_view.notices(result))
    if output == "json":
        terminal.write_json(json_view.plan(result))
    elif graph:
        lines = list(plan_view.graph(result))
        terminal.write_verbatim(["```mermaid", *lines, "```"] if output == "markdown" else lines)
    elif output == "markdown":
        terminal.write_verbatim([markdown_view.plan(result, files)])
    else:
        terminal.write(plan_view.text(result))
        if result.digest and result.has_changes and not result.is_refused:
            terminal.write([(f"To apply only this plan: --expect {result.digest}", "dim")])
