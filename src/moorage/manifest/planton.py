"""Converts what all of Planton's kinds share to `moorage/v1`. Components convert their specs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from moorage.base.notices import Notice, error, no_effect, warning
from moorage.manifest.tree import Block, Items

DOMAINS = ("project-planton.org", "openmcf.org", "planton.dev")
API_VERSIONS = tuple(f"kubernetes.{domain}/v1" for domain in DOMAINS)

_CONTROL_LABEL = re.compile(rf"(?:(\w+)\.)?(?:{'|'.join(map(re.escape, DOMAINS))})/(.+)")
_CLUSTER_CHOOSERS = ("targetCluster", "kubernetesProviderConfigId", "kubernetesClusterCredentialId")


def convert_envelope(document: Block) -> Iterator[Notice]:
    """Also runs on `moorage/v1`, so that a half-converted file keeps its meaning."""
    metadata, spec = document.child("metadata"), document.child("spec")
    document.pop("status", None)  # results of an earlier deployment, not input
    for key in ("slug", "group", "tags"):
        if metadata.pop(key, None):
            yield no_effect(f"metadata.{key}", "on a deployment")
    relationships = metadata.get("relationships")
    for relationship in relationships if isinstance(relationships, list) else ():
        if isinstance(relationship, Block):
            for key in ("type", "env", "group"):  # every type means "that one first"
                relationship.pop(key, None)
    for key in _CLUSTER_CHOOSERS:
        if key in spec:
            position = spec.origin_of(key).position
            fix = "Choose the cluster with --context or metadata.context"
            yield Notice("warning", "selects nothing", f"spec.{key}", fix, position)
            del spec[key]
    unwrap(spec, "namespace")
    yield from _convert_secret_values(spec, "spec")
    yield from _convert_labels(metadata, spec)


def unwrap(block: Block, key: str) -> None:
    """Turns Planton's `{value: x}` into `x`, and drops an empty one."""
    wrapper = block.get(key)
    if isinstance(wrapper, Block) and set(wrapper) <= {"value"}:
        block.put(key, wrapper.get("value"), wrapper.origin_of("value"))
    if key in block and block[key] in (None, ""):
        del block[key]


def drop_unset(block: Block, *keys: str) -> None:
    """Drops zeros and empty text, which Planton cannot tell from a field that was left out."""
    for key in keys:
        if block.get(key) in (0, "") and block[key] is not False:
            del block[key]


def _convert_secret_values(node: Any, path: str) -> Iterator[Notice]:
    if isinstance(node, Items):
        for index, item in enumerate(node):
            yield from _convert_secret_values(item, f"{path}[{index}]")
    elif isinstance(node, Block) and not path.endswith(("helmValues", "HelmValues")):
        if path.endswith(("password", "Password")):
            node.rename("stringValue", "value")
            if node.child("secretRef").pop("optional", None):
                yield no_effect(f"{path}.secretRef.optional", "here: the Secret must exist")
        for key, value in node.items():
            yield from _convert_secret_values(value, f"{path}.{key}")


def _convert_labels(metadata: Block, spec: Block) -> Iterator[Notice]:
    labels = metadata.child("labels")
    stack: dict[str, Any] = {}
    for label in list(labels):
        if not (match := _CONTROL_LABEL.fullmatch(label)):
            continue
        value, origin, field = labels.pop(label), labels.origin_of(label), "metadata.labels"
        match match.groups():
            case ("kubernetes", "context"):
                metadata.put("context", metadata.get("context", value), origin)
            case ("kubernetes", "namespace") if spec.get("namespace", value) != value:
                yield error(
                    "spec.namespace",
                    f"disagrees with the label {label}, which says {value!r}",
                    "Keep the one that names the namespace in use",
                )
            case ("kubernetes", "namespace"):
                spec.put("namespace", value, origin)
            case (None, "provisioner") if str(value).lower() == "pulumi":
                metadata.put("engine", metadata.get("engine", "pulumi"), origin)
            case (None, "provisioner"):
                fix = "`moorage export tofu` writes a module; apply deploys directly"
                yield warning(field, f"{label}: {value} does not choose an engine here", fix)
            case ("pulumi", part):
                stack[part.replace("-", ".")] = value
            case _:
                yield warning(field, f"{label} has no effect in moorage")
    parts = [stack.get(part) for part in ("organization", "project", "stack.name")]
    if name := stack.get("stack.fqdn") or (all(parts) and "/".join(map(str, parts))):
        metadata.put("stack", metadata.get("stack", name), metadata.origin_of("labels"))
