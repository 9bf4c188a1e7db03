"""The final objects of a run, as `render` prints them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.blueprint import Blueprint, HelmRelease
from moorage.blueprint.masking import masked, shown, without_tokens
from moorage.charts.rendering import Capabilities, Renderer, placed
from moorage.objects import Json


def final_objects(blueprints: Sequence[Blueprint], renderer: Renderer | None) -> list[Json]:
    """In the order of applying. Without a renderer, releases stay unexpanded."""
    namespaces: dict[str, Json] = {}
    for namespace in (item for blueprint in blueprints for item in blueprint.namespaces):
        namespaces.setdefault(namespace["metadata"]["name"], namespace)
    objects = list(namespaces.values())
    for resource in (item for blueprint in blueprints for item in blueprint.resources()):
        if isinstance(resource, HelmRelease) and renderer:
            objects += _expand(resource, renderer)
        else:
            objects.append(shown(resource))
    return objects


def _expand(release: HelmRelease, renderer: Renderer) -> Iterator[Json]:
    yield from (crd.body() for crd in renderer.store.get(release.chart).crds)
    for obj in renderer.objects(release, without_tokens(release.merged_values), Capabilities()):
        yield masked(placed(obj, release.namespace))
