"""Resolves `valueFrom` against the spec or the outputs of another manifest in the run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import SecretStr

from moorage.base.notices import error, warning
from moorage.base.objects import dig, map_leaves
from moorage.blueprint import Facts
from moorage.components import component as registry
from moorage.errors import ManifestError
from moorage.loading.draft import Draft
from moorage.manifest import shapes
from moorage.manifest.envelope import Manifest
from moorage.manifest.model import camel
from moorage.manifest.tree import Block, Items, Path, adopt, format_path, parse_path
from moorage.manifest.validation import nearest

NAMESPACE_KIND = "KubernetesNamespace"


class _Unresolved(Exception):
    """Its arguments are the message and, optionally, the fix."""


class Resolver:
    """Finishes drafts in the order that their references need."""

    def __init__(self, drafts: Sequence[Draft], namespace_documents: Sequence[Block]) -> None:
        self.drafts = drafts
        self.namespace_documents = namespace_documents
        self.finished: dict[int, Manifest[Any] | ManifestError] = {}
        self.in_progress: list[Draft] = []

    def finish(self, draft: Draft) -> Manifest[Any] | ManifestError:
        if id(draft) not in self.finished:
            self.in_progress.append(draft)
            spec = draft.document.child("spec")
            for holder, path in list(_references(spec, draft.component.spec, ("spec",))):
                self._resolve(draft, holder, path)
            self.in_progress.pop()
            try:
                self.finished[id(draft)] = draft.finish()
            except ManifestError as failure:
                self.finished[id(draft)] = failure
        return self.finished[id(draft)]

    def _resolve(self, draft: Draft, holder: Any, path: Path) -> None:
        key = path[-1]
        try:
            value = self._value(draft, holder[key].child("valueFrom"), key == "namespace")
            origin, reference = holder.origin_of(key), map_leaves(holder[key], lambda leaf: leaf)
            holder.put(key, adopt(value, origin), replace(origin, written=reference))
        except _Unresolved as cause:
            draft.add([error(format_path(path), *cause.args)])

    def _value(self, draft: Draft, reference: Block, is_namespace: bool) -> Any:
        reference.rename("field", "fieldPath")
        name, kind = reference.get("name"), reference.get("kind")
        field = str(reference.get("fieldPath") or ("spec.namespace" if is_namespace else ""))
        if not name or not field or reference.keys() - {"kind", "name", "env", "fieldPath"}:
            raise _Unresolved("valueFrom takes name and fieldPath, and optionally kind and env")
        if kind in (None, NAMESPACE_KIND) and is_namespace:
            for document in self.namespace_documents:
                if dig(document, "metadata", "name") == name:
                    return dig(document, "spec", "name", default=name)
            # Only Planton's service can look this kind up. Its name is usually the namespace.
            if kind == NAMESPACE_KIND or field == "spec.name":
                message = (
                    f"{NAMESPACE_KIND}/{name} is not in this run, so the namespace is taken to be "
                    f"{name}"
                )
                fix = "Add that manifest, or write the namespace out"
                draft.add([warning("spec.namespace", message, fix)])
                return name
        target = self._target(f"{kind}/{name}" if kind else str(name), reference.get("env"))
        if any(target is other for other in self.in_progress):
            names = " -> ".join(other.name for other in (*self.in_progress, target))
            raise _Unresolved(f"valueFrom goes round in a cycle: {names}", "Write one value out")
        manifest = self.finish(target)
        if isinstance(manifest, ManifestError):
            raise _Unresolved(f"valueFrom reads {name}, which has errors of its own")
        draft.refers_to.append((manifest.kind, manifest.name))
        return _read(manifest, field)

    def _target(self, target: str, env: object) -> Draft:
        found = [draft for draft in self.drafts if draft.is_called(target)]
        if env:
            found = [one for one in found if dig(one.document, "metadata", "env") in (env, None)]
        if not found:
            fix = "Add its manifest to the run, or write the value itself"
            raise _Unresolved(f"valueFrom names {target}, which is not in this run", fix)
        if len(found) > 1:
            raise _Unresolved(f"valueFrom {target} fits several manifests", "Give its kind or env")
        return found[0]


def _references(node: Any, annotation: Any, path: Path) -> Iterator[tuple[Any, Path]]:
    """Each container that holds a reference. Free-form values such as helmValues hold none."""
    model = shapes.model_in(annotation)
    children: list[tuple[str | int, Any, Any]] = []
    if isinstance(node, Items):
        children = [(i, item, shapes.member_of(annotation, list)) for i, item in enumerate(node)]
    elif isinstance(node, Block) and model:
        fields = shapes.fields_of(model)
        children = [(k, v, fields[k].annotation) for k, v in node.items() if k in fields]
    elif isinstance(node, Block):
        children = [(k, v, shapes.member_of(annotation, dict)) for k, v in node.items()]
    for key, child, inner in children:
        if inner in (None, Any):
            continue
        inner_model = shapes.model_in(inner)
        is_own_field = inner_model is not None and "valueFrom" in shapes.fields_of(inner_model)
        if isinstance(child, Block) and set(child) == {"valueFrom"} and not is_own_field:
            yield node, (*path, key)
        else:
            yield from _references(child, inner, (*path, key))


def _read(manifest: Manifest[Any], field: str) -> Any:
    section, _, rest = field.removeprefix("status.").partition(".")
    if section == "outputs":
        outputs = registry.get(manifest.kind).build(manifest, Facts(required=False)).outputs
        by_spelling = {camel(key): value for key, value in outputs.items()}
        if camel(rest) in by_spelling:
            return by_spelling[camel(rest)]
        key, *steps = parse_path(rest) or ("",)
        if (value := dig(by_spelling, camel(str(key)), *steps)) is None:
            close = nearest(rest, outputs)
            fix = f"Did you mean {close}?" if close else f"It has {', '.join(outputs)}"
            raise _Unresolved(f"{manifest.name} has no output {rest!r}", fix)
        return value
    tree = {
        "metadata": manifest.metadata.as_written(),
        "spec": manifest.spec.as_written() | {"namespace": manifest.namespace},
    }
    path = parse_path(field.replace("spec.namespace.value", "spec.namespace"))
    spelt = [camel(step) if isinstance(step, str) else step for step in path]
    if (value := dig(tree, *path, default=dig(tree, *spelt))) is None:
        raise _Unresolved(f"{manifest.name} has no value at {field}")
    return map_leaves(value, _not_secret)


def _not_secret(value: Any) -> Any:
    if isinstance(value, SecretStr):
        raise _Unresolved("valueFrom does not copy secret values", "Use secretRef, env or file")
    return value
