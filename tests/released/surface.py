"""Describes what moorage offers to other programs, so that a release can be held to it.

A surface maps each subject (a command, a block of a manifest) to what it offers and
what it requires. To record a release, run this module with that release first on the path:

    PYTHONPATH=RELEASE/src python -m tests.released.surface
"""

import json
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
import typer

import moorage
from moorage.cli import app
from moorage.components import component as registry
from moorage.manifest import shapes
from moorage.run.order import assemble
from tests.support.cli import cli
from tests.support.examples import runs

RECORDED = Path(__file__).with_name("surface.json")
# Beneath these JSON keys is the user's or the cluster's data.
_DATA_KEYS = {"outputs", "tables", "before", "after", "items", "spec", "properties", "definitions"}


def subject(offers=(), requires=()):
    return {"offers": sorted(set(offers)), "requires": sorted(set(requires))}


def breaks(released, today):
    """Each way in which a program written against `released` would fail today."""
    for name, before in released.items():
        if name not in today:
            yield f"{name} is gone"
            continue
        for offer in sorted(set(before["offers"]) - set(today[name]["offers"])):
            yield f"{name} no longer offers {offer}"
        for requirement in sorted(set(today[name]["requires"]) - set(before["requires"])):
            yield f"{name} now requires {requirement}"


def commands():
    found = dict(_commands("moorage", typer.main.get_command(app.build())))
    for older in ("preview", "delete", "validate-manifest", "load-manifest"):
        if cli(older, "--help").code == 0:
            found[f"moorage {older}"] = subject()
    return found


def _commands(name, command):
    offers, requires = [], []
    arguments = [item for item in command.params if item.param_type_name == "argument"]
    for item in command.params:
        if item in arguments:
            spellings = [f"argument {arguments.index(item)}"]
            if item.nargs == -1:
                offers.append("any number of arguments")
        else:
            value = "" if item.is_flag else " VALUE"
            spellings = [flag + value for flag in (*item.opts, *item.secondary_opts)]
            choices = shapes.choices(item.type_descriptor.annotation)
            offers += [f"{item.opts[0]} {choice}" for choice in choices]
            if item.multiple:
                offers.append(f"{item.opts[0]} repeated")
        offers += spellings
        if item.required:
            requires.append(spellings[0])
    yield name, subject(offers, requires)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def manifest_fields():
    found = {}
    roots = {"metadata": moorage.Metadata}
    for kind in registry.kinds():
        roots[f"{kind}.spec"] = registry.get(kind).spec
        found[f"kind {kind}"] = subject(registry.get(kind).planton.kinds)
    for root, model in roots.items():
        found |= _blocks(root, model)
    return found


def _blocks(path, model):
    fields = shapes.fields_of(model)
    choices = [
        f"{key}: {choice}"
        for key, field in fields.items()
        for choice in shapes.choices(shapes.member_of(field.annotation, list) or field.annotation)
    ]
    required = [key for key, field in fields.items() if field.is_required()]
    found = {path: subject([*fields, *choices], required)}
    for key, field in fields.items():
        inner, mark = shapes.nested_model(field.annotation)
        if inner:
            found |= _blocks(f"{path}.{key}{mark}", inner)
    return found


def output_keys():
    keys = defaultdict(set)
    for paths in runs().values():
        for member in assemble(moorage.load(paths), facts_required=False):
            keys[member.manifest.kind].update(member.blueprint.outputs)
    return {f"outputs of {kind}": subject(names) for kind, names in keys.items()}


def json_keys(folder):
    """Takes one installation through its life in a sandbox, so that every list has an item."""
    keys = defaultdict(set)

    def run(command, *arguments, code=0):
        document = cli(*command.split(), *arguments, "-o", "json").expect(code).json()
        keys[command].update(_key_paths(document))

    def clickhouse(name, shards, **metadata):
        spec = {"namespace": "data", "createNamespace": True, "version": "25.8"}
        cluster = {"isEnabled": True, "shardCount": shards, "interserverCredentials": "required"}
        return {
            "apiVersion": "moorage/v1",
            "kind": "KubernetesClickHouse",
            "metadata": {"name": name, "slug": "gives-a-warning", **metadata},
            "spec": spec | {"cluster": cluster},
        }

    both = clickhouse("first", 2), clickhouse("second", 2, relationships=[{"name": "first"}])
    edit = '{"spec": {"configuration": {"clusters": [{"name": "edited"}]}}}'
    for command in ("validate", "render", "convert", "charts pull"):
        run(command, *both)
    run("validate", folder / "missing.yaml", code=1)
    for command in ("init", "explain", "schema"):
        run(command, "KubernetesClickHouse")
    run("export pulumi", *both, "--out", folder / "pulumi")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOORAGE_SANDBOX", str(folder / "sandbox"))
        try:
            run("sandbox up")
            run("sandbox kubeconfig")
            run("export tofu", *both, "--out", folder / "tofu", "--sandbox")
            run("plan", *both, "--sandbox")
            for command in ("apply", "rotate"):
                run(command, *both, "--sandbox", "--yes")
            run("plan", clickhouse("first", 1), "--sandbox", code=3)
            run("apply", clickhouse("first", 1), "--sandbox", "--yes", code=3)
            cli(
                "sandbox", "kubectl", "patch", "-n", "data", "clickhouseinstallation", "second",
                "--type=merge", "-p", edit,
            ).expect(0)  # fmt: skip
            for command in ("status", "outputs"):
                run(command, *both, "--sandbox")
            run("list", "--sandbox")
            run("destroy", both[0], "--sandbox", "--yes")
        finally:
            run("sandbox down")
    return {f"moorage {command} -o json": subject(paths) for command, paths in keys.items()}


def _key_paths(node, above=""):
    if isinstance(node, list):
        for item in node:
            yield from _key_paths(item, f"{above}[]")
    elif isinstance(node, dict):
        for key, value in node.items():
            yield f"{above}.{key}"
            is_order = key == "after" and "changes" in node
            if key not in _DATA_KEYS or is_order:
                yield from _key_paths(value, f"{above}.{key}")


def _as_text(sections):
    """JSON with one subject a line."""

    def lines(section):
        return ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(section.items()))

    parts = (f'"{title}": {{\n{lines(section)}\n}}' for title, section in sections.items())
    return "{\n" + ",\n".join(parts) + "\n}\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        surface = {
            "commands": commands(),
            "fields": manifest_fields(),
            "outputs": output_keys(),
            "json": json_keys(Path(scratch)),
        }
    RECORDED.write_text(_as_text(surface))
