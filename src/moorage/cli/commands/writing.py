"""Commands that help to write a manifest, or write one for what already runs."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import moorage
from moorage.cli import flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError

if TYPE_CHECKING:
    from moorage.blueprint import HazardType


def _complete_kind(incomplete: str) -> list[str]:
    from moorage.components.component import kinds

    return [kind for kind in kinds() if kind.startswith(incomplete)]


Kind = Annotated[str, Argument(metavar="KIND", autocompletion=_complete_kind)]


def init(
    kind: Kind,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The manifest's name.")
    ] = None,
    output: flags.DocumentFormat = "yaml",
) -> None:
    """Print a commented starter manifest."""
    from moorage.components import component as registry
    from moorage.loading import load
    from moorage.manifest.parsing import parse

    component = registry.get(kind)
    text = component.starter.replace("{name}", name or component.usual_name)
    document = parse(text.encode(), "--name")[0]
    load(document)  # a name that will not do is refused now
    terminal.write_json(document) if output == "json" else sys.stdout.write(text)


def explain(
    subject: Annotated[
        str | None, Argument(metavar="KIND[.FIELD] | [KIND:]HAZARD", autocompletion=_complete_kind)
    ] = None,
    output: flags.Format = "text",
) -> None:
    """Explain a kind, a field or a hazard. With no argument, list the kinds."""
    from moorage import reference
    from moorage.components.component import kinds

    if subject and (meanings := reference.hazards_called(subject)):
        _explain_hazard(meanings, output)
        return
    hazards = reference.hazards(subject) if subject and "." not in subject else []
    if subject:
        field, beneath = reference.explain(subject)
    else:
        field = reference.FieldHelp("kind", "text", "required", "", "What a manifest deploys.")
        beneath = [
            reference.FieldHelp(kind, "kind", "", "", reference.explain(kind)[0].meaning)
            for kind in kinds()
        ]
    if output == "json":
        document = asdict(field) | {"fields": [asdict(item) for item in beneath]}
        if hazards:
            document["hazards"] = [asdict(entry) for entry in hazards]
        terminal.write_json(document)
        return
    for item, indent in ((field, ""), *((item, "  ") for item in beneath)):
        name = item.path.rpartition(".")[2] if indent else item.path
        default = {"": "", "required": ", required"}.get(item.default, f", default {item.default}")
        details = [item.meaning, *([f"Limits: {item.limits}."] if item.limits else [])]
        terminal.write(
            [(terminal.wrapped(f"{name} ({item.type}{default})", indent, indent + "  "), "bold")]
        )
        terminal.write(terminal.wrapped(text, indent + "    ", indent + "    ") for text in details)
    if hazards:
        terminal.write(["", ("hazards (explain one by its name)", "bold")])
    for entry in hazards:
        terminal.write([terminal.wrapped(f"{entry.name}: {entry.raised_by}.", "  ", "      ")])


def _explain_hazard(meanings: "dict[HazardType, list[str]]", output: str) -> None:
    from moorage.reference import allowance

    if output == "json":
        entries = [asdict(entry) | {"kinds": kinds} for entry, kinds in meanings.items()]
        terminal.write_json({"hazards": entries})
        return
    for entry, kinds in meanings.items():
        terminal.write([(terminal.wrapped(f"{entry.name} ({', '.join(kinds)})", "", "  "), "bold")])
        details = (
            f"Raised by: {entry.raised_by}.",
            f"What would happen: {entry.effect}.",
            f"Can be allowed with --allow NAME:{entry.name}: {allowance(entry)}.",
        )
        terminal.write(terminal.wrapped(text, "    ", "      ") for text in details)


def schema(
    kind: Annotated[str | None, Argument(metavar="[KIND]", autocompletion=_complete_kind)] = None,
    output: flags.DocumentFormat = "json",
) -> None:
    """Print a JSON Schema, for completion in editors."""
    from moorage import reference
    from moorage.components.component import kinds

    document = reference.json_schema([kind] if kind else kinds())
    terminal.write_json(document) if output == "json" else terminal.write_yaml([document])


Name = Annotated[
    str | None, Argument(metavar="NAME", help="A Helm release or a ClickHouseInstallation.")
]
Values = Annotated[
    list[str] | None,
    Option("--values", metavar="FILE", help="Read this values file, and no cluster. Repeatable."),
]
Chart = Annotated[
    str | None, Option("--chart", metavar="CHART@VERSION", help="The chart that --values is for.")
]


@with_invocation(without=("paths", "files", "stack_input", "overlays", "sets", "engine", "stack"))
def import_(
    given: Invocation,
    name: Name = None,
    values: Values = None,
    chart: Chart = None,
    output: flags.DocumentFormat = "yaml",
) -> None:
    """Print the manifest for a Helm release or a ClickHouseInstallation. Writes nothing.

    Take it over with `moorage apply --adopt`.
    """
    if values and chart:
        found = moorage.import_values(
            values, chart, name=name, namespace=given.namespace, progress=given.progress
        )
    elif values or chart:
        raise MoorageError("--values and --chart go together: --values FILE --chart CHART@VERSION")
    elif name and given.namespace:
        found = moorage.import_running(name, given.namespace, given.target, progress=given.progress)
    else:
        raise MoorageError("say what to import: NAME -n NAMESPACE, or --values with --chart")
    terminal.show_notices(found.notices)
    if output == "json":
        terminal.write_json(
            {"manifest": found.manifest, "notices": json_view.notices(found.notices)}
        )
    else:
        terminal.write_yaml([found.manifest])
