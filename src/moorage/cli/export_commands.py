"""Commands that write a module for another tool."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from moorage.cli import consent, flags, json_view, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.diagnostics import Notice, warning

if TYPE_CHECKING:
    from moorage.exports.gitops.options import GitOps
    from moorage.results import Plan

Folder = Annotated[str, Option("--out", metavar="DIR", help="Where to write it.")]
Unprotected = Annotated[
    bool,
    Option("--delete-data", help="Protect no data, and drop what the manifests no longer have."),
]
_UNPROTECTED = {
    "tofu": "nothing is protected now: `tofu destroy` deletes the namespaces that the module made, "
    "with all that is in them",
    "pulumi": "nothing is protected after the next `pulumi up`. For what it drops, first run "
    "`pulumi state unprotect` on the URN that Pulumi names",
    "flux": "nothing is protected once Flux has applied this: what then leaves the folder is "
    "deleted, a namespace with all that is in it",
    "argocd": "nothing is protected once Argo CD has synced this: what then leaves the folder is "
    "deleted, a namespace with all that is in it",
}


def _show_comparison(plan: "Plan", notices: Sequence[Notice], output: str) -> None:
    from moorage.cli import plan_view

    terminal.show_notices([*notices, *plan_view.notices(plan)])
    if plan.has_changes and output == "text":
        terminal.write(plan_view.text(plan))


def write(
    tool: Literal["tofu", "pulumi", "flux", "argocd"],
    given: Invocation,
    out: str,
    delete_data: bool,
    allow: list[str] | None,
    output: str,
    gitops: "GitOps | None" = None,
) -> None:
    from moorage import api

    loaded, plans = given.load(), []

    def note_down(plan: "Plan") -> bool:
        plans.append(plan)
        return True

    with consent.reporting_refusals(given, output, {"folder": out, "files": []}):
        files = api.export(
            tool,
            loaded,
            out,
            delete_data=delete_data,
            sandbox=given.sandbox,
            allow=allow or (),
            confirm=note_down,
            gitops=gitops,
            progress=given.progress,
        )
    _show_comparison(plans[0], api.validate(loaded), output)
    if delete_data:
        fix = "To protect what stays, export again without --delete-data"
        terminal.show_notices([warning("", _UNPROTECTED[tool], fix)])
    if output == "json":
        written = {"folder": out, "files": list(map(str, files))}
        terminal.write_json(written | {"plan": json_view.plan(plans[0])})
    else:
        terminal.write([f"Wrote {len(files)} files to {out}. Its README.md says how to apply it."])


def _command(tool: Literal["tofu", "pulumi"], summary: str) -> Callable[..., None]:
    def command(
        given: Invocation,
        out: Folder,
        delete_data: Unprotected = False,
        allow: flags.Allow = None,
        output: flags.Format = "text",
    ) -> None:
        write(tool, given, out, delete_data, allow, output)

    command.__doc__ = summary
    return with_invocation(without=("kubeconfig", "context", "engine", "stack"))(command)


tofu = _command("tofu", "Write a module for OpenTofu or Terraform.")
pulumi = _command("pulumi", "Write a Pulumi project.")
