"""Lets a manifest hold another resource's Output.

A component is pure and needs plain text, so it gets a placeholder that is a valid host name. The
placeholder is swapped for the Output wherever it ends up.
"""

from __future__ import annotations

import re
from typing import Any

import pulumi

from moorage.base.objects import map_leaves
from moorage.errors import MoorageError

_PLACEHOLDER = re.compile(r"moorage-output-([0-9]+)\.invalid")
_outputs: list[pulumi.Output[Any]] = []


def text(output: pulumi.Output[Any]) -> str:
    """Stands for an Output in a typed model, whose fields take only text."""
    _outputs.append(output)
    return f"moorage-output-{len(_outputs) - 1}.invalid"


def with_placeholders(tree: Any) -> Any:
    return map_leaves(tree, lambda leaf: text(leaf) if isinstance(leaf, pulumi.Output) else leaf)


def is_late(value: str) -> bool:
    return _PLACEHOLDER.search(value) is not None


def filled(value: Any) -> Any:
    if not isinstance(value, str) or "moorage-output-" not in value:
        return value
    parts = _PLACEHOLDER.split(value)
    if any("moorage-output-" in part for part in parts):
        raise MoorageError(
            "an Output was given for a field that names objects, which must be known now"
        )
    pieces = (
        _outputs[int(part)].apply(str) if index % 2 else part for index, part in enumerate(parts)
    )
    return pulumi.Output.concat(*pieces)
