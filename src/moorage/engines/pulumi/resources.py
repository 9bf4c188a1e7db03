"""Translates one blueprint into the children of a ComponentResource."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi
import pulumi_random
from pulumi_kubernetes import _utilities as kubernetes_sdk
from pulumi_kubernetes.helm.v3 import Release

from moorage.base.objects import Json, Ref, dig, map_leaves, merge
from moorage.blueprint import (
    Blueprint,
    Generated,
    Given,
    HelmRelease,
    KubeObject,
    ManagedSecret,
    Resource,
    SecretRevision,
    SecretSource,
)
from moorage.blueprint.azure import AzureTemplate
from moorage.charts.rendering import Renderer
from moorage.engines import secret_sources, translation
from moorage.engines.base import DEFAULT_TIMEOUT, MANAGED_BY
from moorage.engines.pulumi import late_values
from moorage.engines.pulumi.stack_removal import StackRemoval

COMPONENT_TYPE = "moorage:index:"
KEPT_SECRETS = "keptSecrets"
"""The config that lists, as NAMESPACE/NAME, the Secrets whose passwords a program takes over."""


def configured(key: str) -> list[str]:
    """A list in the stack's config, with commas or spaces between its entries."""
    return (pulumi.Config("moorage").get(key) or "").replace(",", " ").split()


@dataclass(frozen=True, kw_only=True)
class Settings:
    renderer: Renderer = field(default_factory=Renderer)
    wait: bool = True
    run_hooks: bool = True
    delete_data: bool = False
    timeout: float = DEFAULT_TIMEOUT
    hazards_checked: bool = False
    """By moorage's own engine, before the program runs."""
    live_secrets: Mapping[str, Json] = field(default_factory=dict, repr=False)
    """By name. Only moorage's own engine can read the cluster before the program runs."""
    notes: Json = field(default_factory=dict)
    """What moorage's own engine keeps in the state, as further outputs of the component."""
    shared: dict[Ref, pulumi.Resource] = field(default_factory=dict)
    """Namespaces and CRDs that an installation of this program has declared already."""


class Installation(pulumi.ComponentResource):
    """One manifest's resources."""

    def __init__(
        self, blueprint: Blueprint, settings: Settings, opts: pulumi.ResourceOptions | None
    ) -> None:
        identity = blueprint.identity
        super().__init__(
            COMPONENT_TYPE + identity.kind, f"{identity.namespace}-{identity.name}", None, opts
        )
        self.outputs: dict[str, Any] = map_leaves(blueprint.outputs, late_values.filled)
        self._blueprint = blueprint
        self._settings = settings
        self._secrets: dict[str, tuple[Any, Json]] = {
            name: (live["metadata"]["uid"], live.get("data") or {})
            for name, live in settings.live_secrets.items()
        }

    def declare(self, after: Sequence[pulumi.Resource]) -> None:
        """Each stage depends on the one before."""
        after = [*after, *(self._shared(obj, after) for obj in self._blueprint.namespaces)]
        for step in self._blueprint.steps():
            after = [self._translate(resource, after) for resource in step]
        self.register_outputs(self.outputs | self._settings.notes)

    def _options(
        self, after: Sequence[pulumi.Resource], *, holds_data: bool = False, keep: bool = False
    ) -> pulumi.ResourceOptions:
        guarded = not self._settings.delete_data
        return pulumi.ResourceOptions(
            parent=self,
            depends_on=list(after),
            protect=(holds_data and guarded) or None,
            retain_on_delete=(keep and guarded) or None,
        )

    def _translate(
        self, resource: Resource | AzureTemplate, after: Sequence[pulumi.Resource]
    ) -> pulumi.Resource:
        if isinstance(resource, AzureTemplate):
            return self._deployment_stack(resource, after)
        holders = translation.data_holders(self._blueprint, resource, self._settings.renderer)
        if isinstance(resource, HelmRelease):
            self._stand_for(holders)
            return self._release(resource, after, bool(holders))
        options = self._options(after, holds_data=bool(holders), keep=resource.keep)
        if isinstance(resource, KubeObject):
            return self._object(self._resolved(translation.first_body(resource)), options)
        return self._secret(resource, options)

    def _stand_for(self, holders: Sequence[Ref]) -> None:
        """Pulumi sees a release as a whole. With these, dropping a part of it fails the preview."""
        for ref in () if self._settings.hazards_checked else holders:
            options = self._options((), holds_data=True)
            pulumi.ComponentResource(
                f"{COMPONENT_TYPE}DataHolder", translation.label_of(ref), None, options
            ).register_outputs({})

    def _object(
        self, body: Json, options: pulumi.ResourceOptions, *, overwrites: bool = True
    ) -> pulumi.CustomResource:
        """As the SDK's own classes register it, but with no key renamed on the way."""
        ref = Ref.of(body)
        annotations = {"pulumi.com/patchForce": "true"} if overwrites else {}
        if not self._settings.wait or ref.kind == "PersistentVolumeClaim":  # binds only when used
            annotations["pulumi.com/skipAwait"] = "true"
        elif (readiness := self._blueprint.kind_of(body).readiness) and readiness.wait_for:
            annotations["pulumi.com/waitFor"] = readiness.wait_for
        timeout = f"{round(self._settings.timeout)}s"
        plugin = pulumi.ResourceOptions(
            version=kubernetes_sdk.get_version(),  # type: ignore[no-untyped-call]
            custom_timeouts=pulumi.CustomTimeouts(timeout, timeout, timeout),
            additional_secret_outputs=["data"] if ref.kind == "Secret" else None,
        )
        type_ = (
            f"kubernetes:{ref.api_version if ref.group else 'core/' + ref.api_version}:{ref.kind}"
        )
        properties = merge(body, {"metadata": {"annotations": annotations}})
        return pulumi.CustomResource(
            type_, translation.label_of(ref), properties, plugin.merge(options)
        )

    def _shared(self, body: Json, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        """A Namespace or CRD holds what is not ours, so Pulumi never deletes it."""
        ref = Ref.of(body)
        if ref not in self._settings.shared:
            options = pulumi.ResourceOptions(
                parent=self, depends_on=list(after), retain_on_delete=True
            )
            self._settings.shared[ref] = self._object(body, options)
        return self._settings.shared[ref]

    def _secret(self, secret: ManagedSecret, options: pulumi.ResourceOptions) -> pulumi.Resource:
        is_generated = any(isinstance(source, Generated) for source in secret.data.values())
        kept = self._kept_data(secret) if is_generated else {}
        # Where a Secret may exist unseen, the server must refuse another password for it.
        is_blind = secret.keep and is_generated and kept is None
        if is_blind:
            options = options.merge(pulumi.ResourceOptions(ignore_changes=["data"]))
        data = {
            key: pulumi.Output.secret(self._value(secret, key, source, kept)).apply(_encoded)
            for key, source in secret.data.items()
        }
        head = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": self._resolved(secret.metadata),
            "type": "Opaque",
        }
        made = self._object(head | {"data": data}, options, overwrites=not is_blind)
        self._secrets[secret.ref.name] = (
            vars(made)["metadata"].apply(lambda metadata: metadata.get("uid", "")),
            data,
        )
        return made

    def _kept_data(self, secret: ManagedSecret) -> pulumi.Input[Any] | None:
        """That of the Secret in the cluster. None if it is not known whether there is one."""
        ref = secret.ref
        if self._settings.hazards_checked:
            known: Json = dig(self._settings.live_secrets, ref.name, "data", default={})
            return known
        if (name := f"{ref.namespace}/{ref.name}") not in configured(KEPT_SECRETS):
            return None  # reading a Secret that does not exist would fail the update
        from pulumi_kubernetes.core.v1 import Secret

        options = pulumi.ResourceOptions(parent=self, additional_secret_outputs=["data"])
        return Secret.get(f"kept-{translation.label_of(ref)}", name, options).data

    def _value(
        self, secret: ManagedSecret, key: str, source: SecretSource | str, kept: pulumi.Input[Any]
    ) -> Any:
        if isinstance(source, str):
            return late_values.filled(source)
        if isinstance(source, Generated):
            name = f"{translation.label_of(secret.ref)}-{key}"
            password = pulumi_random.RandomPassword(
                name,
                **translation.password_policy(source),
                opts=self._options((), keep=secret.keep),
            )
            # A password that outlived its stack still opens the volumes that did too.
            old = pulumi.Output.from_input(kept).apply(lambda data: dig(data, key))
            return old.apply(lambda text: _decoded(text) if text else password.result)
        if isinstance(source, Given) and late_values.is_late(source.value):
            return late_values.filled(source.value).apply(source.decode or str)
        return secret_sources.read(source)

    def _resolved(self, tree: Json) -> Json:
        def convert(leaf: Any) -> Any:
            return (
                self._revision(leaf)
                if isinstance(leaf, SecretRevision)
                else late_values.filled(leaf)
            )

        resolved: Json = map_leaves(tree, convert)
        return resolved

    def _revision(self, token: SecretRevision) -> pulumi.Output[str]:
        known = [self._secrets.get(name, ("", {})) for name, _ in token.keys]
        parts = [
            (uid, data.get(key, ""))
            for (uid, data), (_, key) in zip(known, token.keys, strict=True)
        ]
        return pulumi.Output.unsecret(
            pulumi.Output.from_input([list(part) for part in parts]).apply(secret_sources.revision)
        )

    def _release(
        self, release: HelmRelease, after: Sequence[pulumi.Resource], holds_data: bool
    ) -> pulumi.Resource:
        local = self._settings.renderer.store.get(release.chart)
        # Helm would never upgrade these.
        crds = [self._shared(crd.body(), after) for crd in local.crds]
        nulls = _nulls(release.merged_values)
        return Release(
            translation.label_of(release.ref),
            name=release.name,
            namespace=release.namespace,
            chart=str(local.folder),
            values=self._resolved(release.merged_values),
            # The SDK drops nulls. The provider drops empty lists too, unless nulls are allowed.
            value_yaml_files=[pulumi.StringAsset(json.dumps(nulls) + "\n")] if nulls else None,
            allow_null_values=True,
            skip_await=not self._settings.wait,
            wait_for_jobs=self._settings.wait,
            disable_webhooks=not self._settings.run_hooks,
            timeout=round(self._settings.timeout),
            max_history=10,
            description=f"{MANAGED_BY}Pulumi",
            opts=self._options([*after, *crds], holds_data=holds_data),
        )

    def _deployment_stack(
        self, azure: AzureTemplate, after: Sequence[pulumi.Resource]
    ) -> pulumi.Resource:
        where = {
            "resourceGroupName": azure.resource_group,
            "deploymentStackName": azure.stack_name,
            "tags": dict(azure.tags),
        }
        holds_data = translation.azure_holds_data(azure)
        options = self._options(after, holds_data=holds_data)
        if self.get_provider("azure-native:index:any") is None:
            subscription = {"subscriptionId": azure.subscription_id}
            options.provider = pulumi.ProviderResource(
                "azure-native",
                f"azure-{azure.resource_group}-{azure.stack_name}",
                subscription,
                pulumi.ResourceOptions(parent=self),
            )
        stack = pulumi.CustomResource(
            "azure-native:resources:DeploymentStackAtResourceGroup",
            f"stack-{azure.resource_group}-{azure.stack_name}",
            self._resolved(where | translation.stack_properties(azure)),
            options,
        )
        name = f"removal-{azure.resource_group}-{azure.stack_name}"
        return StackRemoval(name, azure, self._options([stack], holds_data=holds_data))


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _decoded(text: str) -> str:
    return base64.b64decode(text).decode()


def _nulls(values: Json) -> Json:
    nested = {key: _nulls(value) for key, value in values.items() if isinstance(value, dict)}
    return {key: None for key, value in values.items() if value is None} | {
        key: inner for key, inner in nested.items() if inner
    }
