"""Writes resources as an ARM template, in which text stays text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from moorage.base.objects import Json, compact, digest, map_leaves
from moorage.blueprint import Output
from moorage.blueprint.azure import AzureResource, literal, type_of
from moorage.components.azure_runners.layout import API_VERSIONS, DEPLOYMENT, Layout

_ENVELOPE = {
    "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
    "contentVersion": "1.0.0.0",
}


class Expression(str):
    """ARM code. Every other string is escaped."""


def number(value: float) -> int | Expression:
    """ARM's own numbers are whole."""
    return int(value) if value == int(value) else Expression(f"json('{value:g}')")


def _written(value: Any) -> Any:
    return f"[{value}]" if isinstance(value, Expression) else literal(value)


def resource(resource_id: str, *, after: Iterable[str] = (), **fields: Any) -> AzureResource:
    """`after` may name any resource. Those that the template does not make are dropped."""
    parent, _, own = resource_id.rpartition("/providers/")
    resource_type = type_of(resource_id)
    body = {
        "type": resource_type,
        "apiVersion": API_VERSIONS[resource_type],
        "name": "/".join(own.split("/")[2::2]),
        "scope": parent.partition("/providers/")[2],
        "dependsOn": list(after),
    }
    return AzureResource(resource_id, map_leaves(compact(body) | fields, _written))


def regional(layout: Layout, resource_id: str, **fields: Any) -> AzureResource:
    return resource(resource_id, location=layout.spec.azure.location, tags=layout.tags, **fields)


def _group_of(resource_id: str) -> str:
    return "/".join(resource_id.lower().split("/")[:5])


def template(
    layout: Layout, resources: Sequence[AzureResource], outputs: Mapping[str, Output]
) -> Json:
    """Resources of other groups, such as a role on a vault, go into one nested deployment each."""
    by_group: dict[str, list[AzureResource]] = defaultdict(list)
    for item in resources:
        by_group[_group_of(item.id)].append(item)
    here = by_group.pop(layout.group_id.lower())
    nested = {
        group: f"moorage-{layout.name}-{digest([layout.group_id, group])[:8]}" for group in by_group
    }
    made_by = {item.id: item.id for item in here}
    made_by |= {item.id: nested[group] for group, items in by_group.items() for item in items}

    def awaited(items: Iterable[AzureResource]) -> Json:
        wanted = (other for item in items for other in item.body.get("dependsOn", ()))
        return compact({"dependsOn": sorted({made_by[one] for one in wanted if one in made_by})})

    def bare(item: AzureResource) -> Json:
        return {key: value for key, value in item.body.items() if key != "dependsOn"}

    declared = [bare(item) | awaited([item]) for item in here]
    for group, items in by_group.items():
        group_id = items[0].id.split("/")[:5]
        declared.append(
            {
                "type": DEPLOYMENT,
                "apiVersion": API_VERSIONS[DEPLOYMENT],
                "name": nested[group],
                "subscriptionId": group_id[2],
                "resourceGroup": group_id[4],
                **awaited(items),
                "properties": {
                    "mode": "Incremental",
                    "expressionEvaluationOptions": {"scope": "Inner"},
                    "template": _ENVELOPE | {"resources": list(map(bare, items))},
                },
            }
        )
    typed = {
        key: {"type": "array" if isinstance(value, list) else "string", "value": value}
        for key, value in outputs.items()
    }
    return _ENVELOPE | {"resources": declared, "outputs": map_leaves(typed, _written)}
