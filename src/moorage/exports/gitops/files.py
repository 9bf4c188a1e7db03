"""The folder's files: one for each object, in folders that Kustomize can build."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from moorage.base.objects import Json, Ref, annotations_of, dig, matching
from moorage.blueprint import Crd, NeededObject
from moorage.charts.documents import dump_yaml
from moorage.exports.gitops.layout import Part
from moorage.exports.gitops.secrets import EXTERNAL_SECRET, PASSWORD


def annotated(obj: Json, annotations: Mapping[str, str]) -> Json:
    if not annotations:
        return obj
    return obj | {
        "metadata": obj["metadata"] | {"annotations": annotations_of(obj) | {**annotations}}
    }


def by_file(
    objects: Iterable[Json], usual_namespace: str = "", folder: str = ""
) -> dict[str, list[Json]]:
    """Objects whose names give the same file share it."""
    files: dict[str, list[Json]] = {}
    for obj in objects:
        ref = Ref.of(obj)
        namespace = "" if ref.namespace == usual_namespace else ref.namespace
        name = re.sub(
            r"[^-.a-z0-9]", "-", "-".join(filter(None, (ref.kind, namespace, ref.name))).lower()
        )
        files.setdefault(f"{folder}{name[:200]}.yaml", []).append(obj)
    return files


def kustomized(folder: str, files: Mapping[str, Sequence[Json]]) -> dict[str, bytes]:
    """With the `kustomization.yaml` that lists them, so that a tool applies nothing else."""
    index = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": list(files),
    }
    everything = {**files, "kustomization.yaml": [index]}
    return {folder + name: dump_yaml(documents).encode() for name, documents in everything.items()}


def prerequisites(parts: Sequence[Part]) -> str:
    """For the README: what the manifests need, and the folder does not make."""
    objects = [obj for part in parts for obj in part.everything()]
    blueprints = [part.member.blueprint for part in parts]
    made = {
        *map(Ref.of, objects),
        *(provided for blueprint in blueprints for provided in blueprint.provides),
        *(resource.ref for blueprint in blueprints for resource in blueprint.resources()),
    }
    kinds = {(dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind")) for obj in objects}
    needs = [need for blueprint in blueprints for need in blueprint.needs]
    needs += [crd for crd in (EXTERNAL_SECRET, PASSWORD) if matching(objects, [crd.query()])]
    wanted = [need for need in needs if isinstance(need, NeededObject)]
    keys = {
        one.ref: sorted({key for need in wanted if need.ref == one.ref for key in need.keys})
        for one in wanted
    }
    refs = list(keys)
    refs += [Ref("v1", "Namespace", Ref.of(obj).namespace) for obj in objects]
    lines = {
        f"- {ref}" + (f", with the keys {', '.join(keys[ref])}\n" if keys.get(ref) else "\n")
        for ref in refs
        if ref.name and ref not in made
    }
    lines |= {
        f"- The CRD {need.name}. {need.advice}".rstrip(". ") + "\n"
        for need in needs
        if isinstance(need, Crd) and (need.group, need.kind) not in kinds
    }
    return f"\n## The cluster must have\n\n{''.join(sorted(lines))}" if lines else ""
