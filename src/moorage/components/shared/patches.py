"""`spec.patches`: the user's last word on any object or release of the blueprint."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref, dig
from moorage.base.trees import patched, walk
from moorage.blueprint import Blueprint, HelmRelease, KubeObject, NeededObject, Resource
from moorage.components.shared.wrong_shapes import misfits
from moorage.errors import ManifestError
from moorage.manifest.model import Model

# The rest of the blueprint is built on these.
_IDENTITY = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
_CHART_NAMES = ("nameOverride", "fullnameOverride", "namespaceOverride")


class Target(Model):
    kind: str
    """The kind of an object that `render --blueprint` prints. HelmRelease is a chart's values."""
    name: str | None = None
    """Its name. Every object of that kind if left out."""

    def selects(self, ref: Ref) -> bool:
        return self.kind.lower() == ref.kind.lower() and self.name in (None, ref.name)


class Patch(Model):
    target: Target
    """What to change. A patch that matches nothing is an error."""
    merge: dict[str, Any]
    """Mappings merge, lists of named items merge by name, null removes, and the rest replaces."""


def with_patches(blueprint: Blueprint, patches: Sequence[Patch]) -> Blueprint:
    refs = [*map(Ref.of, blueprint.namespaces), *(item.ref for item in blueprint.resources())]
    by_path = {f"spec.patches[{index}]": patch for index, patch in enumerate(patches)}
    if problems := [one for path, patch in by_path.items() for one in _check(path, patch, refs)]:
        raise ManifestError(problems)
    for release in blueprint.releases():
        problems += misfits(release.values, release.overrides, release.overrides_field)
    for path, patch in by_path.items():
        problems += (
            problem
            for ref, ours in _contents(blueprint)
            if patch.target.selects(ref)
            for problem in misfits(ours, patch.merge, f"{path}.merge")
        )
        namespaces = tuple(
            patched(obj, patch.merge) if patch.target.selects(Ref.of(obj)) else obj
            for obj in blueprint.namespaces
        )
        change = partial(_patched, path=path, patch=patch)
        blueprint = replace(blueprint, namespaces=namespaces).with_each(change)
    namespace = blueprint.identity.namespace
    needs = [
        NeededObject(Ref("v1", "Secret", str(ref["name"]), namespace), path, (str(ref["key"]),))
        for path, patch in by_path.items()
        for place, ref in walk(patch.merge)
        if place[-1:] == ("secretKeyRef",) and isinstance(ref, dict)
        if not ref.get("optional") and ref.keys() >= {"name", "key"}
    ]
    errors = (*blueprint.manifest_errors, *dict.fromkeys(problems))
    return replace(blueprint, needs=(*blueprint.needs, *needs), manifest_errors=errors)


def _contents(blueprint: Blueprint) -> Iterator[tuple[Ref, Json]]:
    yield from ((Ref.of(obj), obj) for obj in blueprint.namespaces)
    for item in blueprint.resources():
        if isinstance(item, HelmRelease):
            yield item.ref, item.merged_values
        else:
            yield (
                item.ref,
                item.body if isinstance(item, KubeObject) else {"metadata": item.metadata},
            )


def patched_release(release: HelmRelease, patches: Sequence[Patch]) -> HelmRelease:
    """As `with_patches` will leave it, for a component that must know the final values."""
    own = {
        f"spec.patches[{index}].merge": patch.merge
        for index, patch in enumerate(patches)
        if patch.target.selects(release.ref)
    }
    return replace(release, patches=own)


def given_to_the_chart(spec: Any, *keys: str) -> dict[str, Any]:
    """What helmValues and patches say at these keys of a kind's only chart, by field, in order."""
    blocks = {"spec.helmValues": spec.helm_values} | {
        f"spec.patches[{index}].merge": patch.merge
        for index, patch in enumerate(spec.patches)
        if patch.target.kind.lower() == "helmrelease"
    }
    return {
        ".".join((path, *keys)): holder[keys[-1]]
        for path, values in blocks.items()
        if isinstance(holder := dig(values, *keys[:-1]), dict) and keys[-1] in holder
    }


def patched_copy(tree: Json, ref: Ref, patches: Sequence[Patch]) -> Json:
    """An object, or values of a release, after those of the patches that select it."""
    for patch in patches:
        tree = patched(tree, patch.merge) if patch.target.selects(ref) else tree
    return tree


def _patched(resource: Resource, path: str, patch: Patch) -> Resource:
    if not patch.target.selects(resource.ref):
        return resource
    if isinstance(resource, HelmRelease):
        return replace(resource, patches={**resource.patches, f"{path}.merge": patch.merge})
    if isinstance(resource, KubeObject):
        return replace(resource, body=patched(resource.body, patch.merge))
    return replace(resource, metadata=patched(resource.metadata, patch.merge["metadata"]))


def _check(path: str, patch: Patch, refs: Sequence[Ref]) -> Iterator[Notice]:
    targets = [ref for ref in refs if patch.target.selects(ref)]
    if not targets:
        yield _no_target(f"{path}.target", patch.target, refs)
    elif not patch.merge:
        yield error(f"{path}.merge", "is empty")
    elif targets[0].kind == "HelmRelease":
        for key in (key for key in _CHART_NAMES if key in patch.merge):
            yield error(
                f"{path}.merge.{key}", "renames the chart's objects", "Put it in helmValues"
            )
        if patch.merge.keys() == {"values"} or dig(patch.merge, "spec", "values"):
            yield error(
                f"{path}.merge", "holds the values themselves", "Leave out the key `values`"
            )
    elif targets[0].kind == "Secret" and patch.merge.keys() != {"metadata"}:
        cause = "may change only the metadata of a Secret, since the record keeps the manifest"
        yield error(f"{path}.merge", cause, "Use the field that gives its value")
    elif not isinstance(patch.merge.get("spec", {}), dict):
        yield error(f"{path}.merge.spec", "must be a mapping")
    else:
        yield from _changed_identity(f"{path}.merge", patch.merge, targets)


def _changed_identity(path: str, merge: Json, targets: Sequence[Ref]) -> Iterator[Notice]:
    for ref in targets:
        own = {"apiVersion": ref.api_version, "kind": ref.kind}
        own_body = own | {"metadata": {"name": ref.name, "namespace": ref.namespace}}
        after = patched(own_body, merge)
        for steps in _IDENTITY:
            if dig(after, *steps) != dig(own_body, *steps):
                yield error(f"{path}.{'.'.join(steps)}", f"would make {ref} another object")
                return


def _no_target(path: str, target: Target, refs: Sequence[Ref]) -> Notice:
    same_kind = [ref.name for ref in refs if ref.kind.lower() == target.kind.lower()]
    if same_kind:
        cause = f"there is no {target.kind} {target.name}"
        return error(f"{path}.name", cause, f"There is {', '.join(same_kind)}")
    kinds = sorted({ref.kind for ref in refs})
    fix = f"The kinds are {', '.join(kinds)}"
    if "HelmRelease" in kinds:
        fix += ". A chart's objects are changed through its values, with kind HelmRelease"
    return error(f"{path}.kind", f"the blueprint has no {target.kind}", fix)
