"""Commands that write a folder for another tool."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import moorage
from moorage.base.notices import Notice, warning
from moorage.cli import consent, flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.cli.views import json_view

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
    from moorage.cli.views import plan_view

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
    loaded, plans = given.load(), []

    def note_down(plan: "Plan") -> bool:
        plans.append(plan)
        return True

    with consent.reporting_refusals(given, output, {"folder": out, "files": []}):
        files = moorage.export(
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
    _show_comparison(plans[0], moorage.validate(loaded), output)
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


Guard = Annotated[
    bool, Option("--guard", help="Add policies by which the cluster refuses the worst changes.")
]
InRepository = Annotated[
    str | None,
    Option(
        "--path", metavar="DIR", help="Its path in the repository, if not that in this checkout."
    ),
]
ToolNamespace = Annotated[
    str | None,
    Option("--tool-namespace", metavar="NAME", help="If not flux-system, or argocd."),
]
Source = Annotated[
    str, Option("--source", metavar="KIND/NAME", help="The Flux source that holds the folder.")
]
Repository = Annotated[
    str | None,
    Option("--repo", metavar="URL", help="The repository, if not this checkout's origin."),
]
Revision = Annotated[str, Option("--revision", metavar="REF", help="The branch or tag to follow.")]
Project = Annotated[str, Option("--project", metavar="NAME", help="The Argo CD project.")]
_NO_CLUSTER = ("kubeconfig", "context", "engine", "stack")


@with_invocation(without=_NO_CLUSTER)
def flux(
    given: Invocation,
    out: Folder,
    guard: Guard = False,
    path: InRepository = None,
    source: Source = "GitRepository/flux-system",
    tool_namespace: ToolNamespace = None,
    delete_data: Unprotected = False,
    allow: flags.Allow = None,
    output: flags.Format = "text",
) -> None:
    """Write a folder of Kustomizations and HelmReleases for Flux."""
    from moorage.exports.gitops.options import GitOps

    options = GitOps(
        guard=guard,
        path=path,
        source=source,
        tool_namespace=tool_namespace,
    )
    write("flux", given, out, delete_data, allow, output, options)


@with_invocation(without=(*_NO_CLUSTER, "sandbox"))
def argocd(
    given: Invocation,
    out: Folder,
    guard: Guard = False,
    path: InRepository = None,
    repo: Repository = None,
    revision: Revision = "HEAD",
    project: Project = "default",
    tool_namespace: ToolNamespace = None,
    delete_data: Unprotected = False,
    allow: flags.Allow = None,
    output: flags.Format = "text",
) -> None:
    """Write a folder of Applications and rendered objects for Argo CD."""
    from moorage.exports.gitops.options import GitOps

    options = GitOps(
        guard=guard,
        path=path,
        repo=repo,
        revision=revision,
        project=project,
        tool_namespace=tool_namespace,
    )
    write("argocd", given, out, delete_data, allow, output, options)
