"""What the engines that translate a blueprint for another tool have in common."""

from __future__ import annotations

from collections.abc import Sequence

from moorage.base.objects import Json, Ref, compact, matching
from moorage.blueprint import (
    Blueprint,
    Generated,
    HelmRelease,
    Identity,
    KubeObject,
    ManagedSecret,
    Resource,
)
from moorage.blueprint.azure import AzureTemplate
from moorage.blueprint.masking import without_tokens
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Capabilities, Renderer, placed
from moorage.engines.base import Options
from moorage.engines.verdicts import left_open, verdict
from moorage.errors import ManifestError, MoorageError, Refused
from moorage.results import Plan

STACK_TYPE, STACK_API_VERSION = "Microsoft.Resources/deploymentStacks", "2024-03-01"


def first_body(resource: KubeObject) -> Json:
    """The body with its tokens still in it. These tools cannot show it the live object."""
    return resource.settle(resource.body, None) if resource.settle else resource.body


def objects_of(resource: Resource, renderer: Renderer) -> list[Json]:
    """With a chart expanded, and without the Secrets whose values are ours."""
    if isinstance(resource, HelmRelease):
        values = without_tokens(resource.merged_values)
        rendered = renderer.objects(resource, values, Capabilities())
        return [placed(obj, resource.namespace) for obj in rendered]
    return [] if isinstance(resource, ManagedSecret) else [without_tokens(resource.body)]


def data_holders(blueprint: Blueprint, resource: Resource, renderer: Renderer) -> list[Ref]:
    """The resource itself if it holds data, or those of a release's objects that do."""
    objects = objects_of(resource, renderer) if blueprint.data_holders else []
    return [Ref.of(obj) for obj in matching(objects, blueprint.data_holders)]


def metadata_for(member: RunMember, name: str, namespace: str = "") -> Json:
    """With the labels and annotations that the manifest wants on all that is made for it."""
    given = member.manifest.metadata
    marks = {"labels": given.all_labels(member.manifest.kind), "annotations": given.annotations}
    return compact({"name": name, "namespace": namespace, **marks})


def label_of(ref: Ref) -> str:
    """A resource's name in the other tool's state. A new rule here would replace resources."""
    return "-".join(filter(None, (ref.kind.lower(), ref.namespace, ref.name)))


def stack_properties(azure: AzureTemplate) -> Json:
    """A deployment stack deletes what leaves its template, as removing a pool needs."""
    return {
        "template": azure.template,
        "actionOnUnmanage": {"resources": "delete"},
        "denySettings": {"mode": "none"},
    }


def azure_holds_data(azure: AzureTemplate) -> bool:
    types = {item.type.lower() for item in azure.data_types}
    return any(str(resource.body.get("type")).lower() in types for resource in azure.resources)


def unique_names(identities: Sequence[Identity]) -> list[str]:
    """The name alone, where no other installation has it."""
    names = [identity.name for identity in identities]
    return [
        one.name if names.count(one.name) == 1 else f"{one.kind}-{one.namespace}-{one.name}"
        for one in identities
    ]


def password_policy(policy: Generated) -> Json:
    """As the random provider takes it, under both tools."""
    return {
        "length": policy.length,
        "min_numeric": policy.min_digits,
        "min_upper": policy.min_upper,
        "min_lower": policy.min_lower,
        "min_special": policy.min_special,
        "special": bool(policy.min_special),
        "override_special": policy.specials,
    }


def context_of(members: Sequence[RunMember]) -> str:
    """The one context that the Kubernetes manifests name. Empty for the current one."""
    contexts = sorted({member.place for member in members if member.blueprint.is_on_kubernetes})
    if len(contexts) > 1:
        names = ", ".join(context or "the current one" for context in contexts)
        raise MoorageError(
            f"an export is for one cluster, but these manifests name the contexts {names}"
        )
    return contexts[0] if contexts else ""


def require_exportable(members: Sequence[RunMember]) -> None:
    """Refuses what is safe only behind moorage's own hazard check."""
    plans = (verdict(one, "", (), left_open(one.blueprint), Options()) for one in members)
    if (plan := Plan(tuple(plans), mode="hazards-only")).is_refused:
        raise Refused(plan)
    problems = [
        member.manifest.locate(problem)
        for member in members
        for problem in member.blueprint.first_export_errors
    ]
    if problems:
        raise ManifestError(problems)
