"""Reads a value out of rendered objects by a written path."""

import re

import yaml

MISSING = type("Missing", (), {"__repr__": lambda self: "MISSING"})()

_STEP = re.compile(r'\["([^"]*)"\]|\[([^\]=]+)=([^\]]*)\]|\[(-?\d+)\]|\|(yaml|config)|([^.\[|]+)')


def find(objects, name):
    """The one object called `Kind/name`, or the only one of `Kind`. None if there is none."""
    kind, _, short = name.partition("/")
    found = [
        obj for obj in objects if obj["kind"] == kind and short in ("", obj["metadata"]["name"])
    ]
    assert len(found) <= 1, f"{name} fits {[obj['metadata']['name'] for obj in found]}"
    return found[0] if found else None


def at(objects, where):
    """`Kind/name:spec.list[name=x].map["dotted.key"][0]`, or MISSING.

    `|yaml` parses the text reached so far. `|config` does too, after masking Go template actions.
    """
    name, _, path = where.partition(":")
    node = find(objects, name)
    for quoted, key, wanted, index, parser, plain in _STEP.findall(path):
        if node is None:
            return MISSING
        if parser:
            node = yaml.safe_load(
                re.sub(r"\{\{.*?\}\}", "TEMPLATE", node) if parser == "config" else node
            )
        elif key:
            node = next((item for item in node if str(item.get(key)) == wanted), None)
        elif index:
            node = node[int(index)] if -len(node) <= int(index) < len(node) else None
        else:
            node = node.get(quoted or plain)
    return MISSING if node is None else node
