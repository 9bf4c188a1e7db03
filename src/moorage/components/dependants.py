"""The hazard of taking an operator away from the objects that it runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from moorage.blueprint import Hazard
from moorage.components.common import listing
from moorage.objects import Ref


class Watcher(Protocol):
    def watches(self, namespace: str) -> bool: ...


def abandoned(
    name: str,
    loss: str,
    objects: Iterable[Ref],
    *,
    before: Sequence[Watcher],
    remaining: Sequence[Watcher],
) -> Iterator[Hazard]:
    """For objects that our operator ran and none would. `loss` has `{}` where they are named."""
    left = [
        ref
        for ref in objects
        if any(one.watches(ref.namespace) for one in before)
        and not any(one.watches(ref.namespace) for one in remaining)
    ]
    if left:
        yield Hazard(name, loss.format(listing(left)), "Destroy them first, or in the same run")
