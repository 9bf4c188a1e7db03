"""The files of an exported module."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from moorage.base.objects import Json
from moorage.blueprint import Output
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines.translation import context_of, unique_names
from moorage.exports.folder import Contents
from moorage.exports.tofu.hcl import Block, Code, document, identifier
from moorage.exports.tofu.module import Module

_PROVIDERS = {
    "helm": {"source": "hashicorp/helm", "version": "~> 3.1"},
    "kubernetes": {"source": "hashicorp/kubernetes", "version": ">= 2.38, < 4.0"},
    "random": {"source": "hashicorp/random", "version": "~> 3.6"},
    "azapi": {"source": "Azure/azapi", "version": "~> 2.0"},
}
_README = """\
# Written by `moorage export tofu`

To change it, edit the manifests and export to this folder again. Your own files here stay.

It configures no provider, so it can be called from your root module. To apply it as it is:

```sh
export KUBE_CONFIG_PATH=~/.kube/config KUBE_CTX={context}
tofu init
tofu apply
```

An export is checked against the last one, which `.moorage-export.json` records, so keep that file.
`tofu apply` checks none of moorage's hazards. Resources that hold data have `prevent_destroy`,
unless the export was made with `--delete-data`. A destroy then deletes the namespaces that the
module made, with everything in them.
"""


def export(
    members: Sequence[RunMember],
    folder: Path,
    renderer: Renderer,
    *,
    delete_data: bool,
    sandbox: bool,
) -> Contents:
    named = context_of(members)
    context = shlex.quote(named) if named and not sandbox else "your-context"
    module = Module(renderer, delete_data=delete_data)
    module.add(members)
    used = {block.labels[0].partition("_")[0] for block in module.blocks.values()}
    providers = Block(
        "required_providers", (), {name: spec for name, spec in _PROVIDERS.items() if name in used}
    )
    files = {
        "README.md": _README.format(context=context).encode(),
        "versions.tf": document(
            [Block("terraform", (), {"required_version": ">= 1.6"}, (providers,))]
        ),
        "variables.tf": document(
            [*module.variables, *(_switches(sandbox) if "helm" in used else ())]
        ),
        "main.tf": document(list(module.blocks.values())),
        "outputs.tf": document(
            [Block("output", (key,), {"value": value}) for key, value in _outputs(members).items()]
        ),
        **{f"charts/{name}": content for name, content in module.charts.items()},
    }
    return Contents(files, module.holders)


def _switches(sandbox: bool) -> list[Block]:
    switches = {
        "wait": ("Wait until workloads are ready.", "bool", not sandbox),
        "run_hooks": (
            "Run the charts' hooks. A cluster without nodes cannot.",
            "bool",
            not sandbox,
        ),
        "timeout_seconds": ("How long each release may take.", "number", 900),
    }
    return [
        Block("variable", (name,), {"description": text, "type": Code(type_), "default": default})
        for name, (text, type_, default) in switches.items()
    ]


def _outputs(members: Sequence[RunMember]) -> Json:
    """With several manifests, one object for each."""
    if len(members) == 1:
        return _nested(members[0].blueprint.outputs)
    names = unique_names([member.identity for member in members])
    return {
        identifier(name): _nested(member.blueprint.outputs)
        for name, member in zip(names, members, strict=True)
    }


def _nested(outputs: Mapping[str, Output]) -> Json:
    """An output's name can hold no dot, so `a.b` becomes the attribute b of the output a."""
    tree: Json = {}
    for key, value in outputs.items():
        *parents, leaf = key.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return tree
