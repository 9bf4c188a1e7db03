"""Translates blueprints into resources.

`kubernetes_manifest` cannot plan before its CRD exists and deletes CRDs on destroy. So every plain
object and CRD is a Helm release of a tiny generated chart, which needs nothing at plan time.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from moorage.base.objects import Json, Ref, digest, map_leaves, merge
from moorage.blueprint import (
    Blueprint,
    Generated,
    HelmRelease,
    KubeObject,
    ManagedSecret,
    Resource,
    SecretRevision,
)
from moorage.blueprint.azure import AzureTemplate
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.charts.store import LocalChart
from moorage.engines import translation
from moorage.engines.base import MANAGED_BY
from moorage.errors import MoorageError
from moorage.exports.tofu.hcl import Block, Call, Code, identifier, quoted

_KEEP = {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}


class Module:
    def __init__(self, renderer: Renderer, *, delete_data: bool) -> None:
        self.renderer = renderer
        self.delete_data = delete_data
        self.blocks: dict[str, Block] = {}
        self.variables: list[Block] = []
        self.charts: dict[str, bytes] = {}
        self.holders: list[str] = []
        """The resources that hold data, and the objects within releases that do."""
        self._refs: dict[str, Ref] = {}
        self._last: dict[RunMember, list[str]] = {}

    def add(self, members: Sequence[RunMember]) -> None:
        for obj in (obj for member in members for obj in member.blueprint.namespaces):
            # Deleting a namespace deletes the volumes in it.
            self._resource(
                "kubernetes_namespace_v1",
                Ref.of(obj),
                {},
                [],
                (Block("metadata", (), obj["metadata"]),),
                holds_data=True,
            )
        namespaces = list(self.blocks)
        for member in members:
            blueprint = member.blueprint
            after = [address for other in member.after for address in self._last[other]]
            if blueprint.stages:
                after += namespaces
            for step in blueprint.steps():
                after = [self._translate(blueprint, resource, after) for resource in step]
            self._last[member] = after

    def _resource(
        self,
        type_: str,
        ref: Ref,
        attributes: Json,
        after: Sequence[str],
        blocks: tuple[Block, ...] = (),
        *,
        holds_data: bool = False,
    ) -> str:
        if after:
            attributes = attributes | {
                "depends_on": [Code(address) for address in dict.fromkeys(after)]
            }
        block = Block(
            "resource", (type_, identifier(translation.label_of(ref))), attributes, blocks
        )
        if (other := self._refs.setdefault(block.address, ref)) != ref:
            raise MoorageError(
                f"{other} and {ref} would both be {block.address}. Rename one, or export them apart"
            )
        if holds_data:
            self.holders.append(block.address)
        if holds_data and not self.delete_data:
            block = replace(
                block, blocks=(*blocks, Block("lifecycle", (), {"prevent_destroy": True}))
            )
        # The first to ask for a namespace or CRD has it.
        self.blocks.setdefault(block.address, block)
        return block.address

    def _translate(
        self, blueprint: Blueprint, resource: Resource | AzureTemplate, after: list[str]
    ) -> str:
        if isinstance(resource, AzureTemplate):
            return self._deployment_stack(resource, after)
        namespace = blueprint.identity.namespace
        holders = translation.data_holders(blueprint, resource, self.renderer)
        if isinstance(resource, ManagedSecret):
            return self._secret(resource, after)
        if isinstance(resource, KubeObject):
            values = {"object": self._resolved(translation.first_body(resource), namespace)}
            chart = self._tiny_chart(
                "object", "1.0.0", {"templates/object.yaml": "{{ toYaml .Values.object }}\n"}
            )
            return self._release(
                resource.ref,
                _carrier(resource.ref),
                namespace,
                chart,
                values,
                after,
                bool(holders) or resource.keep,
            )
        self.holders += map(str, holders)
        local = self.renderer.store.get(resource.chart)
        crds = self._crds(local, resource, after)
        values = self._resolved(resource.merged_values, namespace)
        return self._release(
            resource.ref,
            resource.name,
            resource.namespace,
            self._vendored(local),
            values,
            [*after, *crds],
            bool(holders),
        )

    def _release(
        self,
        ref: Ref,
        name: str,
        namespace: str,
        chart: str,
        values: Json,
        after: Sequence[str],
        holds_data: bool,
        **extra: Any,
    ) -> str:
        attributes = {
            "name": name,
            "namespace": namespace,
            "chart": Code(f'"${{path.module}}/charts/{chart}"'),
            "wait": Code("var.wait"),
            "wait_for_jobs": Code("var.wait"),
            "disable_webhooks": Code("!var.run_hooks"),
            "timeout": Code("var.timeout_seconds"),
            "max_history": 10,
            "description": f"{MANAGED_BY}OpenTofu",
            **extra,
            **({"values": [Call("yamlencode", values)]} if values else {}),
        }
        return self._resource("helm_release", ref, attributes, after, holds_data=holds_data)

    def _tiny_chart(self, name: str, version: str, files: dict[str, str]) -> str:
        description = f"apiVersion: v2\nname: moorage-{name}\nversion: {version}\n"
        folder = f"moorage-{name}-{version}"
        self.charts |= {
            f"{folder}/{file}": text.encode()
            for file, text in (files | {"Chart.yaml": description}).items()
        }
        return folder

    def _vendored(self, local: LocalChart) -> str:
        for file in sorted(path for path in local.folder.rglob("*") if path.is_file()):
            self.charts[f"{local.chart}/{file.relative_to(local.folder)}"] = file.read_bytes()
        return str(local.chart)

    def _crds(self, local: LocalChart, release: HelmRelease, after: list[str]) -> list[str]:
        """Helm never upgrades `crds/`. As templates they upgrade, and `keep` keeps them."""
        addresses = []
        for crd in local.crds:
            files = {
                "crd.json": json.dumps(merge(crd.body(), _KEEP)),
                "templates/crd.yaml": '{{ .Files.Get "crd.json" }}\n',
            }
            chart = self._tiny_chart(crd.name, local.chart.version, files)
            ref = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", crd.name)
            addresses.append(
                self._release(
                    ref,
                    _carrier(ref),
                    release.namespace,
                    chart,
                    {},
                    after,
                    False,
                    take_ownership=True,
                )
            )
        return addresses

    def _secret(self, secret: ManagedSecret, after: list[str]) -> str:
        data: Json = {}
        for key, source in secret.data.items():
            ref = replace(secret.ref, kind="", name=f"{secret.ref.name}-{key}")
            if isinstance(source, Generated):
                data[key] = Code(
                    self._resource(
                        "random_password",
                        ref,
                        translation.password_policy(source),
                        [],
                        holds_data=secret.keep,
                    )
                    + ".result"
                )
            elif isinstance(source, str):
                data[key] = source
            else:
                name = identifier(translation.label_of(ref))
                description = f"The key {key} of {secret.ref}, exactly as it is to be stored."
                self.variables.append(
                    Block(
                        "variable",
                        (name,),
                        {"description": description, "type": Code("string"), "sensitive": True},
                    )
                )
                data[key] = Code(f"var.{name}")
        metadata = (Block("metadata", (), secret.metadata),)
        return self._resource(
            "kubernetes_secret_v1",
            secret.ref,
            {"data": data},
            after,
            metadata,
            holds_data=secret.keep,
        )

    def _resolved(self, tree: Json, namespace: str) -> Json:
        resolved: Json = map_leaves(
            tree,
            lambda leaf: (
                self._revision(leaf, namespace) if isinstance(leaf, SecretRevision) else leaf
            ),
        )
        return resolved

    def _revision(self, token: SecretRevision, namespace: str) -> Code:
        parts = []
        for name, key in token.keys:
            ref = Ref("v1", "Secret", name, namespace)
            labels = ("kubernetes_secret_v1", identifier(translation.label_of(ref)))
            address = ".".join(labels)
            if address not in self.blocks:  # the user's own
                block = Block(
                    "data",
                    labels,
                    {},
                    (Block("metadata", (), {"name": name, "namespace": namespace}),),
                )
                address = self.blocks.setdefault(block.address, block).address
            # Salted with the Secret's uid, so that reading a pod is no help in guessing a password.
            parts += [f"{address}.metadata[0].uid", f'try({address}.data[{quoted(key)}], "")']
        checksum = f"sha256(jsonencode([{', '.join(dict.fromkeys(parts))}]))"
        return Code(f'"r${{substr(nonsensitive(sensitive({checksum})), 0, 15)}}"')

    def _deployment_stack(self, azure: AzureTemplate, after: list[str]) -> str:
        attributes = {
            "type": f"{translation.STACK_TYPE}@{translation.STACK_API_VERSION}",
            "name": azure.stack_name,
            "parent_id": (
                f"/subscriptions/{azure.subscription_id}/resourceGroups/{azure.resource_group}"
            ),
            "tags": dict(azure.tags),
            "delete_query_parameters": {"unmanageAction.Resources": ["delete"]},
            "body": {"properties": translation.stack_properties(azure)},
        }
        ref = Ref("", "stack", azure.stack_name, azure.resource_group)
        return self._resource(
            "azapi_resource", ref, attributes, after, holds_data=translation.azure_holds_data(azure)
        )


def _carrier(ref: Ref) -> str:
    """The name of the release that carries one object."""
    return (
        f"{ref.name[:40].rstrip('-.')}-{digest([ref.group, ref.kind, ref.namespace, ref.name])[:8]}"
    )
