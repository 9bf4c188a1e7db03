"""The files of an exported Pulumi project. Writing them needs no Pulumi."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from moorage.charts.documents import dump_yaml
from moorage.engines.export_folder import write_export
from moorage.manifest.secret_value import REDACTED
from moorage.objects import Json, dig
from moorage.stack import Member

_PROGRAM = """\
from pathlib import Path

import moorage.pulumi

manifests = Path(__file__).with_name("manifests.yaml")
moorage.pulumi.deploy(manifests{options}).export()
"""
_README = """\
# Written by `moorage export pulumi`

Edit `manifests.yaml` to change the deployment. It goes to kubectl's current context, or to the one
in the stack's `kubernetes:context`.

```sh
pulumi stack init dev
pulumi up
```

`pulumi up` checks none of moorage's hazards. Resources that hold data are protected until you pass
`delete_data=True` to `deploy` and run `pulumi up` once more.

`requirements.txt` points to where moorage was installed from. Change it for another machine.
"""


def export(
    members: Sequence[Member], folder: Path, *, delete_data: bool, sandbox: bool
) -> list[Path]:
    variables: list[str] = []
    documents = [
        _without_secrets(member.manifest.to_mapping(), [member.identity.name], variables)
        for member in members
    ]
    project = {
        "name": re.sub(r"[^-\w.]", "-", folder.resolve().name, flags=re.ASCII),
        "runtime": {"name": "python", "options": {"virtualenv": "venv"}},
        "config": {"kubernetes:upsertExistingObjects": {"value": "true"}},
    }
    options = ", delete_data=True" * delete_data + ", wait=False, run_hooks=False" * sandbox
    secrets = "".join(
        f"\nSet `{name}` first: its secret was not written here.\n" for name in variables
    )
    files = {
        "Pulumi.yaml": dump_yaml([project]),
        "__main__.py": _PROGRAM.format(options=options),
        "manifests.yaml": dump_yaml(documents),
        "requirements.txt": _requirement(),
        "README.md": _README + secrets,
    }
    return write_export(folder, {name: text.encode() for name, text in files.items()}, {})


def _without_secrets(node: Any, path: list[str], variables: list[str]) -> Any:
    """A secret that the manifest spelt out is read from the environment instead."""
    if node == {"value": REDACTED}:
        variables.append(
            re.sub(r"\W", "_", "_".join(["moorage", *path]).replace("_spec", "")).upper()
        )
        return {"env": variables[-1]}
    if isinstance(node, dict):
        return {
            key: _without_secrets(value, [*path, key], variables) for key, value in node.items()
        }
    if isinstance(node, list):
        return [
            _without_secrets(item, [*path, str(index)], variables)
            for index, item in enumerate(node)
        ]
    return node


def _requirement() -> str:
    """moorage is on no package index, so its bare name would find someone else's package."""
    origin: Json = json.loads(distribution("moorage").read_text("direct_url.json") or "{}")
    if not origin:
        return "# Name where you get moorage from:\nmoorage[pulumi] @ file:///path/to/moorage\n"
    commit = dig(origin, "vcs_info", "commit_id")
    address = (
        f"{dig(origin, 'vcs_info', 'vcs')}+{origin['url']}@{commit}" if commit else origin["url"]
    )
    return f"moorage[pulumi] @ {address}\n"
