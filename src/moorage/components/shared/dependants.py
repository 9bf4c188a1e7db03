"""The hazard of taking an operator away from the objects that it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from moorage.base.objects import Ref
from moorage.blueprint import Hazard, HazardType
from moorage.components.shared.common import listing

Watches = Callable[[str], bool]
"""Whether one operator looks after a namespace."""


def abandoned(
    entry: HazardType,
    loss: str,
    objects: Iterable[Ref],
    *,
    before: Sequence[Watches],
    remaining: Sequence[Watches],
    scope_field: str = "",
) -> Iterator[Hazard]:
    """For objects that our operator ran and none would. `loss` has `{}` where they are named.

    `scope_field` is the list of namespaces to watch, if the operator stays.
    """
    left = [
        ref
        for ref in objects
        if any(watches(ref.namespace) for watches in before)
        and not any(watches(ref.namespace) for watches in remaining)
    ]
    if left:
        advice = "Destroy them first, or in the same run"
        if scope_field:
            namespaces = ", ".join(sorted({ref.namespace for ref in left}))
            advice = f"Add {namespaces} to {scope_field}"
        yield entry.hazard(loss.format(listing(left)), advice)
