"""Compares a chart's objects as the API server reads them, for kinds that import exactly."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from moorage.base.objects import Json
from moorage.base.trees import differences
from moorage.blueprint import HelmRelease
from moorage.charts.rendering import Capabilities, Renderer
from moorage.errors import MoorageError
from moorage.manifest.tree import format_path


def _places(before: Sequence[Json], after: Sequence[Json]) -> list[str]:
    one, other = (
        {f"{obj['kind']} {obj['metadata']['name']}": obj for obj in objects}
        for objects in (before, after)
    )
    return [f"{path[0]} {format_path(path[1:])}".strip() for path in differences(one, other)]


def detector(
    renderer: Renderer, release: HelmRelease, values: Json, capabilities: Capabilities
) -> Callable[[Json], bool]:
    """A function that says whether other values would give other objects than these."""
    baseline = renderer.objects(release, values, capabilities)

    def alters(changed: Json) -> bool:
        try:
            return bool(_places(baseline, renderer.objects(release, changed, capabilities)))
        except MoorageError:
            return True

    return alters


def require_same(before: Sequence[Json], after: Sequence[Json]) -> None:
    if places := _places(before, after):
        raise MoorageError(
            f"nothing is imported, since the manifest would change {', '.join(places[:5])}"
        )
