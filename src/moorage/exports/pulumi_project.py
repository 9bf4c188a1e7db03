"""The files of an exported Pulumi project. Writing them needs no Pulumi."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from moorage.base.objects import Json, dig
from moorage.base.trees import Place, rewritten
from moorage.blueprint import Blueprint
from moorage.blueprint.azure import AzureTemplate
from moorage.blueprint.member import RunMember
from moorage.charts.documents import dump_yaml
from moorage.charts.rendering import Renderer
from moorage.engines import translation
from moorage.exports.folder import Contents
from moorage.manifest.secret_value import REDACTED

_PROGRAM = """\
from pathlib import Path

import moorage.pulumi

manifests = Path(__file__).with_name("manifests.yaml")
moorage.pulumi.deploy(manifests{options}).export()
"""
_README = """\
# Written by `moorage export pulumi`

To change it, edit the manifests and export to this folder again. That is checked against the last
export, which `.moorage-export.json` records. An edit of `manifests.yaml` here is not checked.

It goes to the context in the config `kubernetes:context`, or else to kubectl's current one.

```sh
pulumi stack init dev
pulumi up
```

`pulumi up` checks none of moorage's hazards. What holds data is protected: to remove it, first run
`pulumi state unprotect` on the URN that Pulumi names. Never pass `--skip-preview`, which would let
a Helm release drop its data before Pulumi objects.

A new stack never overwrites a password that an earlier one left in the cluster. It fails with a
field conflict on that Secret. Do not force it, but take the password over:

```sh
pulumi config set moorage:keptSecrets NAMESPACE/NAME,NAMESPACE/OTHER
```

`requirements.txt` points to where moorage was installed from. Change it for another machine.
"""


def export(
    members: Sequence[RunMember],
    folder: Path,
    renderer: Renderer,
    *,
    delete_data: bool,
    sandbox: bool,
) -> Contents:
    variables: list[str] = []
    names = translation.unique_names([member.identity for member in members])
    documents = [
        _without_secrets(member.manifest.to_mapping(), name, variables)
        for name, member in zip(names, members, strict=True)
    ]
    config = {"kubernetes:upsertExistingObjects": {"value": "true"}}
    context = translation.context_of(members)
    if sandbox:  # a cluster of its own, whichever the manifests name
        for document in documents:
            document["metadata"].pop("context", None)
    elif context:
        config["kubernetes:context"] = {"value": context}
    project = {
        "name": re.sub(r"[^-\w.]", "-", folder.resolve().name, flags=re.ASCII),
        "runtime": {"name": "python", "options": {"virtualenv": "venv"}},
        "config": config,
    }
    options = ", delete_data=True" if delete_data else ""
    options += ", wait=False, run_hooks=False" if sandbox else ""
    secrets = "".join(
        f"\nSet `{name}` first: its secret was not written here.\n" for name in variables
    )
    is_all_kubernetes = all(member.blueprint.is_on_kubernetes for member in members)
    texts = {
        "Pulumi.yaml": dump_yaml([project]),
        "__main__.py": _PROGRAM.format(options=options),
        "manifests.yaml": dump_yaml(documents),
        "requirements.txt": _requirement("pulumi" if is_all_kubernetes else "pulumi,azure"),
        "README.md": _README + secrets,
    }
    files = {name: text.encode() for name, text in texts.items()}
    holders = [name for member in members for name in _holders(member.blueprint, renderer)]
    return Contents(files, holders)


def _holders(blueprint: Blueprint, renderer: Renderer) -> Iterator[str]:
    for resource in (resource for step in blueprint.steps() for resource in step):
        if not isinstance(resource, AzureTemplate):
            yield from map(str, translation.data_holders(blueprint, resource, renderer))
        elif translation.azure_holds_data(resource):
            yield f"deployment stack {resource.resource_group}/{resource.stack_name}"


def _without_secrets(document: Json, name: str, variables: list[str]) -> Any:
    """A secret that the manifest spelt out is read from the environment instead."""

    def refer(node: Any, place: Place) -> Any:
        if node != {"value": REDACTED}:
            return node
        path = "_".join(["moorage", name, *map(str, place)]).replace("_spec", "")
        variables.append(re.sub(r"\W", "_", path).upper())
        return {"env": variables[-1]}

    return rewritten(document, refer)


def _requirement(extras: str) -> str:
    """moorage is on no package index, so its bare name would find someone else's package."""
    origin: Json = json.loads(distribution("moorage").read_text("direct_url.json") or "{}")
    if not origin:
        return f"# Name where you get moorage from:\nmoorage[{extras}] @ file:///path/to/moorage\n"
    commit = dig(origin, "vcs_info", "commit_id")
    address = (
        f"{dig(origin, 'vcs_info', 'vcs')}+{origin['url']}@{commit}" if commit else origin["url"]
    )
    return f"moorage[{extras}] @ {address}\n"
