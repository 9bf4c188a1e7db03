"""The one judge of what is a credential outside a Secret. Checks and outputs all ask it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from moorage.base.credentials import names, text
from moorage.base.credentials.names import HIDDEN, is_identifier
from moorage.base.objects import dig

__all__ = ["HIDDEN", "Found", "found_in", "holds_one", "is_identifier", "shown"]

Steps = tuple[str | int, ...]

# Their keys are chosen freely and their values select things, so a key announces nothing.
_SELECTORS = re.compile(r"(?i)(labels|selector)$")
_BESIDE_AN_ENTRY = ("existingSecret", "secretName", "remoteRef")
_STEP = re.compile(r'\["([^"]*+)"\]|\[([^\[\]"]++)\]|([^.\[\]]++)')


@dataclass(frozen=True)
class Found:
    steps: Steps
    """The way to the value that is a credential, or has one in it."""
    name: str
    """Its variable's name, or else its key. `metadata.public` takes this."""
    rest: str | None
    """The text with HIDDEN in its place. None if it is the whole value."""


def found_in(tree: Any, name: str = "", public: Collection[str] = ()) -> Iterator[Found]:
    """`name` is what the tree itself is called. A manifest adds its own public names."""
    if dig(tree, "apiVersion") == "moorage/v1":
        public = [*public, *dig(tree, "metadata", "public", default=())]
    return (one for one in _found(tree, (), name, name) if one.name not in public)


def holds_one(tree: Any, name: str = "") -> bool:
    return any(found_in(tree, name))


def shown(value: Any, path: str, mask: str = HIDDEN, public: Collection[str] = ()) -> Any:
    """With `mask` in place of each credential. `path` is where the value stands."""
    tree, above = value, _steps_to(path)
    for step in reversed(above):
        tree = {step: tree}
    found = list(found_in(tree, "", public))
    result = _copy(value) if found else value
    for one in found:
        steps = one.steps[len(above) :]
        safe = mask if one.rest is None else one.rest.replace(HIDDEN, mask)
        if not steps:
            return safe
        dig(result, *steps[:-1])[steps[-1]] = safe
    return result


def _copy(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _copy(item) for key, item in tree.items()}
    return list(map(_copy, tree)) if isinstance(tree, list) else tree


def _steps_to(path: str) -> list[str]:
    """The last names in a path such as `env[NAME].value`. No others count."""
    steps = ["".join(parts) for parts in _STEP.findall(path)]
    return [step for step in steps if not step.isdigit()][-2:]


def _found(tree: Any, steps: Steps, name: str, judged_as: str) -> Iterator[Found]:
    if isinstance(tree, dict):
        for key, item in tree.items():
            if key in ("data", "stringData") and tree.get("kind") == "Secret":
                yield from _in_secret(item, (*steps, key))
            else:
                yield from _found(item, (*steps, key), *_called(tree, str(key), name))
    elif isinstance(tree, list):
        for index, item in enumerate(tree):
            option = tree[index - 1] if index and isinstance(item, str) else None
            # Among a command's arguments, a value follows its option.
            if _is_option(option) and not _is_option(item):
                yield from _found(item, (*steps, index), str(option), str(option))
            else:
                yield from _found(item, (*steps, index), name, judged_as)
    elif type(tree) in (str, int) and (rest := _judged(judged_as, str(tree))) != str(tree):
        yield Found(steps, name, rest)


def _is_option(item: Any) -> bool:
    return isinstance(item, str) and re.fullmatch(r"--?[a-zA-Z][-\w.]*+", item) is not None


def _called(holder: dict[str, Any], key: str, above: str) -> tuple[str, str]:
    """An entry's name, and the name that it is judged by."""
    if key == "value":  # a variable is a name beside a value
        name = str(holder.get("name") or above)
        return name, "password" if name == "secret" else name
    is_entry = key == "secretKey" and any(map(holder.get, _BESIDE_AN_ENTRY))
    return key, "" if is_entry or _SELECTORS.search(above) else key


def _in_secret(data: Any, steps: Steps) -> Iterator[Found]:
    for key, item in data.items() if isinstance(data, dict) else ():
        if item and item not in (HIDDEN, "(redacted)") and not str(item).startswith("{{"):
            yield Found((*steps, key), key, None)


@lru_cache(maxsize=4096)  # the installations of a fleet have most of their values in common
def _judged(name: str, value: str) -> str | None:
    return None if names.is_credential(name, value) else text.masked(value, HIDDEN)
