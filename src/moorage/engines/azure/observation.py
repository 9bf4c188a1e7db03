"""An installation as Azure has it. The stack is its record."""

from __future__ import annotations

from functools import cached_property

from moorage.base.objects import Json, Ref, dig, digest
from moorage.blueprint.azure import (
    OWNER_TAG,
    AzureResource,
    AzureScene,
    AzureTemplate,
    ref_of,
    same,
)
from moorage.blueprint.member import RunMember
from moorage.engines.azure import diff, offline, outside
from moorage.engines.azure.client import Client, causes
from moorage.engines.side_by_side import for_each

# A stack's tag: the digest of the template that it was last given, or KEPT.
CONTENT_TAG = "moorage-content"
KEPT = "kept"
STACK = "Microsoft.Resources/deploymentStacks"

_FINISHED = ("succeeded", "failed", "canceled")


def provisioning_state(found: Json | None) -> str:
    return str(dig(found, "properties", "provisioningState", default="")).lower()


def is_busy(stack: Json | None) -> bool:
    return stack is not None and provisioning_state(stack) not in _FINISHED


def failures(stack: Json | None) -> list[str]:
    per_resource = [
        f"{ref_of(one['id'])}: {cause}" if one.get("id") else cause
        for one in dig(stack, "properties", "failedResources", default=[])
        for cause in causes(one.get("error"))
    ]
    overall = causes(dig(stack, "properties", "error"))
    return per_resource + [one for one in overall if not any(one in it for it in per_resource)]


class Observation:
    """Each thing is read once, when it is first needed."""

    def __init__(self, client: Client, member: RunMember) -> None:
        assert member.blueprint.azure is not None
        self.client = client
        self.member = member
        self.wanted: AzureTemplate = member.blueprint.azure
        self.stack = client.stack(self.wanted)
        self.ref = Ref("azure/v1", STACK, self.wanted.stack_name)
        self.target = f"Azure subscription {self.wanted.subscription_id}"
        listed = dig(self.stack, "properties", "resources", default=[])
        self.managed: list[str] = [one["id"] for one in listed if one.get("id")]
        self.content: str = dig(self.stack, "tags", CONTENT_TAG, default="")
        self.wanted_content = digest(self.wanted.template)[:16]

    def is_ours(self, found: Json | None) -> bool:
        return bool(dig(found, "tags", OWNER_TAG) == self.wanted.tags[OWNER_TAG])

    def manages(self, resource_id: str) -> bool:
        return any(same(resource_id, one) for one in self.managed)

    def holds_data(self, resource_id: str) -> bool:
        return offline.holds_data(self.wanted, resource_id)

    @property
    def succeeded(self) -> bool:
        return provisioning_state(self.stack) == "succeeded"

    @cached_property
    def live(self) -> dict[str, Json | None]:
        """The wanted resources by id."""
        wanted = self.wanted.resources
        found = for_each(lambda one: self.client.resource(one.id, one.body["apiVersion"]), wanted)
        return {one.id: body for one, body in zip(wanted, found, strict=True)}

    @cached_property
    def deployed(self) -> list[Json]:
        """The resources as the stack's last template declares them."""
        if self.stack is None:
            return []
        if self.content == self.wanted_content:
            return list(diff.declared(self.wanted.template))
        return list(diff.declared(self.client.deployed_template(self.wanted)))

    def last_declared(self, resource: AzureResource) -> Json | None:
        wanted = diff.address(resource.body)
        return next((body for body in self.deployed if diff.address(body) == wanted), None)

    def scene(self, leaving: list[str], *, destroying: bool = False) -> AzureScene:
        return AzureScene(
            azure=self.client,
            leaving=leaving,
            outside=outside.connect(self.wanted.outside),
            destroying=destroying,
        )
