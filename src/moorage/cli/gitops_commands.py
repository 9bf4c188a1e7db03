"""Commands that write a folder for Flux or Argo CD."""

from typing import Annotated

from typer import Option

from moorage.cli import flags
from moorage.cli.export_commands import Folder, Unprotected, write
from moorage.cli.invocation import Invocation, with_invocation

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
