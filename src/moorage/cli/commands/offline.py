"""Commands that read manifests and need no cluster."""

from typing import Annotated

from typer import Option

import moorage
from moorage.base.notices import warning
from moorage.cli import flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.cli.views import json_view
from moorage.errors import MoorageError


@with_invocation()
def validate(given: Invocation, output: flags.Format = "text") -> None:
    """Check manifests. Needs no cluster, chart or Helm."""
    from moorage.api import validation

    loaded = given.load(offline=True)
    notices = validation.validate(loaded)
    terminal.show_notices(notices)
    if output == "json":
        manifests = [
            {"kind": one.kind, "namespace": one.namespace, "name": one.name} for one in loaded
        ]
        terminal.write_json(
            {"valid": True, "manifests": manifests, "notices": json_view.notices(notices)}
        )
    else:
        terminal.write(f"{one.kind}/{one.name} is valid" for one in loaded)


@with_invocation()
def render(
    given: Invocation,
    blueprint: Annotated[bool, Option("--blueprint", help="Stop before the charts.")] = False,
    output: flags.DocumentFormat = "yaml",
) -> None:
    """Print the final objects, with charts expanded and secrets masked.

    One Azure manifest alone gives its ARM template, always as JSON.
    """
    from moorage.run.rendering import AZURE_TEMPLATE

    loaded = given.load(offline=True)
    terminal.show_notices(moorage.validate(loaded))
    objects = moorage.render(loaded, expand_charts=not blueprint, progress=given.progress)
    if [obj["kind"] for obj in objects] == [AZURE_TEMPLATE]:
        terminal.write_json(objects[0]["template"])
    elif output == "json":
        terminal.write_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        terminal.write_yaml(objects)


@with_invocation()
def images(given: Invocation, output: flags.Format = "text") -> None:
    """List every image that the pods pull, one a line."""
    loaded = given.load(offline=True)
    terminal.show_notices(loaded.notices)
    found = moorage.images(loaded, progress=given.progress)
    if output == "json":
        terminal.write_json({"images": found})
    else:
        terminal.write_verbatim(found)


@with_invocation()
def convert(
    given: Invocation,
    in_place: Annotated[
        bool, Option("--in-place", help="Rewrite the files, and keep each as FILE.bak.")
    ] = False,
    output: flags.DocumentFormat = "yaml",
) -> None:
    """Write manifests as moorage/v1, with the defaults that Planton would have used."""
    from moorage.loading.planton.convert import converted, rewrite
    from moorage.run.plain_credentials import plain_credentials

    changes = {"--overlay": given.overlays, "--set": given.sets, "--namespace": given.namespace}
    if in_place and (flag := next(filter(changes.get, changes), None)):
        raise MoorageError(
            f"--in-place would write what {flag} gives into the base file. Leave out one of the two"
        )
    loaded = given.load(offline=True)
    notices = list(loaded.notices)
    for one in loaded:
        in_clear = (warning(it.field, it.message, it.fix) for it in plain_credentials(one))
        notices += [*one.notices, *map(one.locate, in_clear)]
    terminal.show_notices(notices)
    if in_place:
        files = rewrite(loaded, is_selection=bool(given.only))
        if output == "json":
            terminal.write_json({"files": list(files)})
        else:
            terminal.write(f"rewrote {file}" for file in files)
        return
    documents = list(map(converted, loaded))
    if output == "json":
        terminal.write_json({"apiVersion": "v1", "kind": "List", "items": documents})
    else:
        terminal.write_yaml(documents)


@with_invocation()
def pull_charts(given: Invocation, output: flags.Format = "text") -> None:
    """Fill the chart folder and fetch Helm, for offline use."""
    loaded = given.load(offline=True)
    terminal.show_notices(loaded.notices)
    paths = [str(path) for path in moorage.pull_charts(loaded, progress=given.progress)]
    if output == "json":
        terminal.write_json({"charts": paths})
    else:
        terminal.write_verbatim(paths or ["These manifests use no chart."])
