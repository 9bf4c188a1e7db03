"""Commands that write a module for another tool."""

from collections.abc import Callable
from typing import Annotated, Literal

from typer import Option

from moorage.cli import flags, terminal
from moorage.cli.invocation import Invocation, with_invocation
from moorage.diagnostics import warning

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
}


def _command(tool: Literal["tofu", "pulumi"], summary: str) -> Callable[..., None]:
    def command(
        given: Invocation,
        out: Folder,
        delete_data: Unprotected = False,
        output: flags.Format = "text",
    ) -> None:
        from moorage import api

        loaded = given.load()
        files = api.export(
            tool,
            loaded,
            out,
            delete_data=delete_data,
            sandbox=given.sandbox,
            progress=given.progress,
        )
        terminal.show_notices(api.validate(loaded))
        if delete_data:
            fix = "To protect what stays, export again without --delete-data"
            terminal.show_notices([warning("", _UNPROTECTED[tool], fix)])
        if output == "json":
            terminal.write_json({"folder": out, "files": list(map(str, files))})
        else:
            terminal.write(
                [f"Wrote {len(files)} files to {out}. Its README.md says how to apply it."]
            )

    command.__doc__ = summary
    return with_invocation(without=("kubeconfig", "context", "engine", "stack"))(command)


tofu = _command("tofu", "Write a module for OpenTofu or Terraform.")
pulumi = _command("pulumi", "Write a Pulumi project.")
