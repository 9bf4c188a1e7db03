"""A blueprint's resources as plain objects that are safe to show."""

from __future__ import annotations

from typing import Any

from moorage.base.objects import Json, map_leaves
from moorage.blueprint.resources import HelmRelease, KubeObject, ManagedSecret, Resource
from moorage.blueprint.secrets import SecretRevision

# Not base64, so the API server refuses a rendered Secret rather than store the mask.
MASK = "<hidden by moorage>"
UNKNOWN_REVISION = "known-after-apply"


def without_tokens(tree: Json) -> Json:
    def convert(value: Any) -> Any:
        return UNKNOWN_REVISION if isinstance(value, SecretRevision) else value

    plain: Json = map_leaves(tree, convert)
    return plain


def masked(obj: Json) -> Json:
    """A Secret without its values. Any other object as it is."""
    if (obj.get("apiVersion"), obj.get("kind")) != ("v1", "Secret"):
        return obj
    keys = [*(obj.get("data") or ()), *(obj.get("stringData") or ())]
    rest = {key: value for key, value in obj.items() if key != "stringData"}
    return rest | {"data": dict.fromkeys(keys, MASK)}


def secret_object(secret: ManagedSecret, data: Json) -> Json:
    head = {"apiVersion": "v1", "kind": "Secret", "metadata": secret.metadata}
    return head | {"type": "Opaque", "data": data}


def shown(resource: Resource) -> Json:
    """A release is shown as one object that holds its chart and values."""
    match resource:
        case ManagedSecret():
            return secret_object(resource, dict.fromkeys(resource.data, MASK))
        case KubeObject():
            body = without_tokens(resource.body)
            return resource.settle(body, None) if resource.settle else body
        case HelmRelease(chart=chart):
            return {
                "apiVersion": "moorage/v1",
                "kind": "HelmRelease",
                "metadata": {"name": resource.name, "namespace": resource.namespace},
                "chart": {
                    "name": chart.name,
                    "version": chart.version,
                    "repository": chart.repository,
                },
                "values": without_tokens(resource.merged_values),
            }
