"""Mappings and lists that remember where each of their entries was written."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from moorage.base.notices import Position

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Origin:
    position: Position
    text: str | None = None
    """An unquoted scalar as it was typed, so that `24.10` need not become 24.1."""
    folder: str = ""
    """What a relative file name is relative to."""
    filled: bool = False
    """Put there by conversion, not by the user."""
    written: Any = None
    """The reference or relative file name that loading replaced with this value."""


class Block(dict[str, Any]):
    """A mapping of a manifest."""

    def __init__(self, origin: Origin) -> None:
        super().__init__()
        self.origin = origin
        self.origins: dict[str, Origin] = {}

    def put(self, key: str, value: Any, origin: Origin) -> None:
        self[key] = value
        self.origins[key] = origin

    def origin_of(self, key: str) -> Origin:
        return self.origins.get(key, self.origin)

    def child(self, *keys: str) -> Block:
        """The mapping at these keys. Where there is none, an empty one that is not attached."""
        block = self
        for key in keys:
            value = block.get(key)
            block = value if isinstance(value, Block) else Block(block.origin_of(key))
        return block

    def rename(self, old: str, new: str) -> None:
        """Moves an older spelling to its new key. With both present, validation names the old."""
        if old in self and new not in self:
            self.put(new, self.pop(old), self.origin_of(old))

    def fill(self, path: str, value: Any) -> None:
        """Sets a default at a dotted path, unless the user wrote something there."""
        key, _, rest = path.partition(".")
        origin = Origin(self.origin.position, filled=True)
        if self.get(key) is None:
            self.put(key, Block(origin) if rest else adopt(value, origin), origin)
        if rest and isinstance(self[key], Block):
            self[key].fill(rest, value)


class Items(list[Any]):
    """A list of a manifest."""

    def __init__(self, origin: Origin) -> None:
        super().__init__()
        self.origin = origin
        self.origins: list[Origin] = []

    def add(self, value: Any, origin: Origin) -> None:
        self.append(value)
        self.origins.append(origin)

    def put(self, index: int, value: Any, origin: Origin) -> None:
        self[index] = value
        self.origins[index] = origin

    def origin_of(self, index: int) -> Origin:
        return self.origins[index] if index < len(self.origins) else self.origin


def adopt(value: Any, origin: Origin) -> Any:
    """A deep copy as Blocks and Items. Entries that have no origin yet get this one."""
    if isinstance(value, Mapping):
        block = Block(value.origin if isinstance(value, Block) else origin)
        for key, item in value.items():
            at = value.origin_of(key) if isinstance(value, Block) else origin
            block.put(str(key), adopt(item, at), at)
        return block
    if isinstance(value, list | tuple):
        items = Items(value.origin if isinstance(value, Items) else origin)
        for index, item in enumerate(value):
            at = value.origin_of(index) if isinstance(value, Items) else origin
            items.add(adopt(item, at), at)
        return items
    return value


def follow(root: Block, path: Sequence[str | int]) -> tuple[Origin, bool]:
    """The origin of the deepest entry along a path, and whether that is the whole path."""
    node: Any = root
    origin = root.origin
    for step in path:
        in_block = isinstance(node, Block) and step in node
        if not in_block and not (isinstance(node, Items) and step in range(len(node))):
            return origin, False
        origin, node = node.origin_of(step), node[step]
    return origin, True


_STEP = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[([0-9]+)\]|((?:[^.\[\]\\]|\\.)+)')


def parse_path(text: str) -> Path:
    r"""`a.b[0]["c.d"]` or `a.b[0].c\.d` as its steps."""
    return tuple(
        int(index) if index else re.sub(r"\\(.)", r"\1", quoted or plain)
        for quoted, index, plain in _STEP.findall(text)
    )


def format_path(path: Sequence[str | int]) -> str:
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        elif re.fullmatch(r"[\w/-]+", step):
            text += f".{step}"
        else:
            text += '["' + re.sub(r'(["\\])', r"\\\1", step) + '"]'
    return text.removeprefix(".")
