"""Commands for the embedded control plane."""

import subprocess

from typer import Context, Exit

from moorage.cli import flags, terminal
from moorage.cli.folding import verbatim
from moorage.cli.progress import ProgressDisplay


def _show(key: str, value: object, text: str, output: str) -> None:
    if output == "json":
        terminal.write_json({key: value})
    else:
        terminal.write([text])


def up(output: flags.Format = "text") -> None:
    """Start the sandbox, unless it runs."""
    from moorage.sandbox import Sandbox

    with ProgressDisplay() as progress:
        path = Sandbox().up(progress)
    _show(
        "kubeconfig",
        str(path),
        f"The sandbox is up. It has no nodes, so nothing runs in it.\nKubeconfig: {path}",
        output,
    )


def down(output: flags.Format = "text") -> None:
    """Stop the sandbox, and delete all that it stored."""
    from moorage.sandbox import Sandbox

    stopped = Sandbox().down()
    _show(
        "stopped",
        stopped,
        "The sandbox is stopped and deleted." if stopped else "There is no sandbox.",
        output,
    )


def kubeconfig(output: flags.Format = "text") -> None:
    """Print the path of the sandbox's kubeconfig."""
    from moorage.sandbox import Sandbox

    sandbox = Sandbox()
    # It starts the sandbox, since a failure would leave `KUBECONFIG=$(...)` empty, and kubectl
    # would then use the real cluster.
    with ProgressDisplay() as progress:
        path = str(sandbox.up(progress))
    _show("kubeconfig", path, verbatim(path), output)


def kubectl(context: Context) -> None:
    """Run kubectl on the sandbox. It is fetched if it is not on PATH."""
    from moorage.base import tools
    from moorage.sandbox import Sandbox

    with ProgressDisplay() as progress:
        path, program = Sandbox().up(progress), tools.locate("kubectl", tools.KUBECTL, progress)
    raise Exit(
        subprocess.call(
            [
                program,
                f"--kubeconfig={path}",
                f"--cache-dir={path.parent / 'kubectl'}",
                *context.args,
            ]
        )
    )
