"""docs/tutorial.md, followed from top to bottom on real servers."""

import shlex
import textwrap
from pathlib import Path

from tests.docs.test_docs import TUTORIAL, blocks
from tests.support.cli import cli

ASKING = ("apply", "upgrade", "destroy", "restore")


def edited(text, diff):
    removed, added = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] == sign)
        for sign in "-+"
    )
    assert removed in text
    return text.replace(removed, added)


def typed(line, node, monkeypatch):
    """What it printed. Only a refusal may fail."""
    match shlex.split(line):
        case ["export", variable]:
            monkeypatch.setenv(*variable.split("="))
            return ""
        case ["moorage", verb, *rest]:
            outcome = cli(verb, *rest, *["--yes"] * (verb in ASKING))
            return outcome.expect(3 if "Refused" in outcome.text else 0).text
        case ["kubectl", "exec", "-n", namespace, deployment, "--", *command]:
            done = node.exec(namespace, deployment.removeprefix("deploy/"), *command)
            assert done.returncode == 0, done.stderr
            return done.stdout
        case ["kubectl", *arguments]:
            return node.cluster.kubectl(*arguments)
    raise AssertionError(f"no way to run: {line}")


def test_the_tutorial(node, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(node.cluster.kubeconfig))
    manifest = Path("temporal.yaml")
    for language, text in blocks(TUTORIAL):
        if language == "yaml":
            with manifest.open("a") as file:  # `blocks` takes away the indent of an addition
                file.write(textwrap.indent(text, "  ") if file.tell() else text)
        elif language == "diff":
            manifest.write_text(edited(manifest.read_text(), text))
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                assert "Refused" not in typed(line, node, monkeypatch)
        else:
            command, *shown = text.splitlines()
            printed = typed(command.removeprefix("$ "), node, monkeypatch)
            assert set(shown) <= {*printed.splitlines(), "..."}, printed
    assert not {"tutorial", "bucket"} & set(node.cluster.names("Namespace"))
