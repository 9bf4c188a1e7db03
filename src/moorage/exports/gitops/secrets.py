"""Keeps secrets out of the folder. A generated password is drawn in the cluster instead."""

from __future__ import annotations

import base64
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from moorage.base.notices import Notice, error, warning
from moorage.base.objects import Json, Ref, compact, dig, map_leaves
from moorage.blueprint import (
    Crd,
    Generated,
    HelmRelease,
    ManagedSecret,
    SecretRevision,
    external_secrets,
)
from moorage.blueprint.masking import secret_object
from moorage.blueprint.member import RunMember

# Here the operator also draws the passwords, so another source is no way round it.
_INSTALL = "Install the External Secrets Operator first"
EXTERNAL_SECRET = replace(external_secrets.EXTERNAL_SECRET, advice=_INSTALL)
PASSWORD = Crd(
    "generators.external-secrets.io", "v1alpha1", "Password", "passwords", advice=_INSTALL
)
UNTRACKED = "untracked"
_REFER = (
    "Refer to a Secret in the cluster with {secretRef: {name: NAME, key: KEY}}, or to a store of "
    "the External Secrets Operator with {externalSecret: {store: STORE, key: KEY}}"
)


def problems(member: RunMember) -> Iterator[Notice]:
    """The secrets that the manifest hands over."""
    for secret in (
        resource for resource in member.blueprint.resources() if isinstance(resource, ManagedSecret)
    ):
        for source in secret.data.values():
            if not isinstance(source, Generated | str):
                yield error(
                    source.path, "must be a reference, since no secret goes into Git", _REFER
                )


def in_chart(
    release: HelmRelease, objects: list[Json], public: Collection[str]
) -> Iterator[Notice]:
    """A chart fills its Secrets from values that would be in Git, or draws them at each render."""
    field = next(iter(release.users_values), release.overrides_field)
    for obj in objects:
        is_filled = any(any((obj.get(key) or {}).values()) for key in ("data", "stringData"))
        if obj["kind"] == "Secret" and is_filled and Ref.of(obj).name not in public:
            yield error(
                field,
                f"has chart {release.chart} make {Ref.of(obj)}, whose values would be in Git",
                "Make that Secret yourself and have the chart refer to it. If it holds nothing "
                f"secret, add '{Ref.of(obj).name}' to metadata.public",
            )


def without_revisions(tree: Json) -> Json:
    """A revision follows a Secret's value, which only the cluster knows."""
    plain: Json = map_leaves(
        tree, lambda leaf: UNTRACKED if isinstance(leaf, SecretRevision) else leaf
    )
    return plain


def objects(secret: ManagedSecret) -> list[Json]:
    """What makes this Secret in the cluster. It holds only passwords to draw, and plain text."""
    plain = {key: text for key, text in secret.data.items() if isinstance(text, str)}
    drawn = {key: one for key, one in secret.data.items() if isinstance(one, Generated)}
    if not drawn:
        data = {key: base64.b64encode(text.encode()).decode() for key, text in plain.items()}
        return [secret_object(secret, data)]
    name = secret.ref.name
    generators = {
        key: _generator(secret.metadata | {"name": f"{name}-{n}" if n else name}, policy)
        for n, (key, policy) in enumerate(drawn.items())
    }
    # Without marks of its own, the Secret would get the ExternalSecret's, and so Argo CD's.
    marks = compact({key: secret.metadata.get(key) for key in ("labels", "annotations")})
    template = compact({"mergePolicy": "Merge", "metadata": marks, "data": plain})
    spec = {
        # Each refresh would draw another password. So would a new ExternalSecret for a Secret
        # that may change, and so would a Secret that went with its owner.
        "refreshPolicy": "CreatedOnce",
        "target": {
            "name": name,
            "creationPolicy": "Orphan",
            "immutable": True,
            "template": map_leaves(template, _as_text),
        },
        "dataFrom": [_drawing(key, Ref.of(one)) for key, one in generators.items()],
    }
    head = {"apiVersion": EXTERNAL_SECRET.api_version, "kind": EXTERNAL_SECRET.kind}
    return [*generators.values(), head | {"metadata": secret.metadata, "spec": spec}]


def without_effect(older: list[Json], newer: list[Json]) -> Iterator[Notice]:
    """A Secret that was drawn once never changes, nor does the text beside its password."""

    def content(obj: Json) -> tuple[Any, Any]:
        return dig(obj, "spec", "target", "template", "data"), dig(obj, "spec", "dataFrom")

    drawn = {Ref.of(obj): content(obj) for obj in older if dig(obj, "spec", "target", "immutable")}
    for obj in newer:
        if drawn.get(ref := Ref.of(obj), content(obj)) != content(obj):
            yield warning(
                "",
                f"Secret {ref.namespace}/{ref.name} is filled once, so this will not reach it",
                "Once the change is in the cluster, delete that Secret and its ExternalSecret, and "
                "restart the pods that read it. That draws a new password",
            )


def _generator(metadata: Json, policy: Generated) -> Json:
    """With no symbols, since it may put one first, where a '-' reads as an option."""
    spec = {"length": policy.length, "digits": policy.min_digits, "symbols": 0}
    head = {"apiVersion": PASSWORD.api_version, "kind": PASSWORD.kind}
    return head | {"metadata": metadata, "spec": spec | {"noUpper": False, "allowRepeat": True}}


def _drawing(key: str, generator: Ref) -> Json:
    link = {"apiVersion": generator.api_version, "kind": generator.kind, "name": generator.name}
    renaming = [{"regexp": {"source": "^password$", "target": key}}] if key != "password" else []
    return compact({"sourceRef": {"generatorRef": link}, "rewrite": renaming})


def _as_text(text: str) -> str:
    """Only what the operator would take for a template is quoted."""
    return external_secrets.as_template(text) if "{{" in text else text
