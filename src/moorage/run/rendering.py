"""The final objects of a run, as `render` prints them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base import credentials
from moorage.base.objects import Json
from moorage.blueprint import Blueprint, HelmRelease
from moorage.blueprint.azure import AzureTemplate
from moorage.blueprint.masking import masked, shown, without_tokens
from moorage.blueprint.workloads import containers_of
from moorage.charts.rendering import Capabilities, Renderer, placed

AZURE_TEMPLATE = "AzureTemplate"


def final_objects(blueprints: Sequence[Blueprint], renderer: Renderer | None) -> list[Json]:
    """In the order of applying. Without a renderer, releases stay unexpanded."""
    namespaces: dict[str, Json] = {}
    for namespace in (item for blueprint in blueprints for item in blueprint.namespaces):
        namespaces.setdefault(namespace["metadata"]["name"], namespace)
    objects = list(namespaces.values())
    for blueprint in sorted(blueprints, key=lambda one: not one.is_on_kubernetes):
        for resource in (resource for step in blueprint.steps() for resource in step):
            if isinstance(resource, AzureTemplate):
                objects.append(_wrapped(resource, blueprint.identity.name))
            elif isinstance(resource, HelmRelease) and renderer:
                objects += _expand(resource, renderer)
            else:
                objects.append(shown(resource))
    if any(
        blueprint.manifest_errors for blueprint in blueprints
    ):  # a credential in a plain field is one
        return [credentials.shown(obj, "") for obj in objects]
    return objects


def _wrapped(azure: AzureTemplate, name: str) -> Json:
    """With a kind and a name, like the other objects."""
    return {
        "apiVersion": "moorage/v1",
        "kind": AZURE_TEMPLATE,
        "metadata": {"name": name},
        "subscriptionId": azure.subscription_id,
        "resourceGroup": azure.resource_group,
        "location": azure.location,
        "stackName": azure.stack_name,
        "template": azure.template,
    }


def _expand(release: HelmRelease, renderer: Renderer) -> Iterator[Json]:
    yield from (crd.body() for crd in renderer.store.get(release.chart).crds)
    for obj in renderer.objects(release, without_tokens(release.merged_values), Capabilities()):
        yield masked(placed(obj, release.namespace))


def images(blueprints: Sequence[Blueprint], renderer: Renderer) -> list[str]:
    """Those of Kubernetes pods, the ones that operators start included."""
    found: set[str] = set()
    for blueprint in blueprints:
        objects = final_objects([blueprint], renderer)
        pods = (pod for obj in objects for pod in blueprint.pods_of(obj))
        found.update(one["image"] for pod in pods for one in containers_of(pod) if one.get("image"))
        found.update(blueprint.other_images(objects) if blueprint.other_images else ())
    return sorted(found)
