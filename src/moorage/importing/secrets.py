"""Keeps credentials out of an imported manifest."""

from __future__ import annotations

from typing import Any

from moorage.base import credentials
from moorage.base.notices import Notice, note, warning
from moorage.base.objects import Json
from moorage.base.trees import differences, rewritten, walk
from moorage.components.shared.importing import Running, variable_for
from moorage.manifest.secret_value import REDACTED
from moorage.manifest.tree import Path, format_path
from moorage.results import Imported


def _is_secret_variable(item: Any) -> bool:
    return (
        isinstance(item, dict) and item.keys() == {"name", "value"} and credentials.holds_one(item)
    )


def has_variables(tree: Any) -> bool:
    """Whether there is a container's variable in it that holds a credential."""
    return any(_is_secret_variable(node) for _, node in walk(tree))


def as_references(fields: Json, running: Running) -> tuple[Json, list[Notice]]:
    """For `helmValues` and `patches`, with notes on how to supply what was taken out."""
    secret = f"{running.name}-imported"
    values: dict[str, list[Any]] = {}

    def refer(item: Any, path: Path) -> Any:
        if not _is_secret_variable(item):
            return item
        # Two containers may give one variable different values.
        same = values.setdefault(item["name"], [])
        same += [] if item["value"] in same else [item["value"]]
        key = _key(item["name"], same.index(item["value"]))
        return {"name": item["name"], "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}

    fields, notices = rewritten(fields, refer), []
    if keys := [_key(name, index) for name, same in values.items() for index in range(len(same))]:
        literals = " ".join(f'--from-literal={key}="${variable_for("", key)}"' for key in keys)
        command = f"kubectl create secret generic {secret} -n {running.namespace} {literals}"
        message = (
            f"the variables {', '.join(values)} hold credentials in clear, and now read a Secret"
        )
        notices.append(note("spec.patches", message, f"Make it before you apply:\n  {command}"))
    return fields, notices


def _key(variable: str, index: int) -> str:
    return f"{variable}_{index + 1}" if index else variable


def redacted(fields: Json) -> tuple[Json, list[Notice]]:
    """What no field can refer to is left as a blank, which `apply` refuses."""
    safe = credentials.shown(fields, "", REDACTED)
    fix = (
        "`apply` refuses it until you have it read from a Secret. If it is no secret, write it "
        "back in and add its name to metadata.public"
    )
    cause = f"looks like a credential, and is written as {REDACTED}"
    return safe, [warning(format_path(path), cause, fix) for path in differences(fields, safe)]


def from_record(manifest: Json) -> Imported:
    """A record holds no secret, so one that was written in the manifest becomes a variable."""
    name = manifest["metadata"]["name"]
    notices = [note("", f"moorage manages {name}, and this is the manifest that it last applied")]

    def refer(item: Any, path: Path) -> Any:
        if item != {"value": REDACTED}:
            return item
        variable = variable_for(name, format_path(path))
        fix = f"Set the variable {variable} to it before you apply"
        notices.append(note(format_path(("spec", *path)), "is a credential", fix))
        return {"env": variable}

    spec = rewritten(manifest["spec"], refer)
    safe, blanks = redacted(manifest | {"spec": spec})
    return Imported(safe, (*notices, *blanks))
