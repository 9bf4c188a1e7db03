"""The folder for Flux: a Kustomization for each stage, with HelmReleases inside."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from moorage.base.objects import Json, Ref, compact, json_text
from moorage.charts.documents import dump_yaml
from moorage.engines.base import DEFAULT_TIMEOUT
from moorage.exports.gitops import files, health
from moorage.exports.gitops.layout import NAMESPACES, Part, Release, Wave, name_of
from moorage.exports.gitops.options import GitOps

_KEEP = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
_NO_SUBSTITUTION = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
_INTERVAL, _RETRY, _TIMEOUT = "10m", "1m", f"{DEFAULT_TIMEOUT / 60:.0f}m"
_README = """\
# Written by `moorage export flux`

To change it, edit the manifests and export to this folder again. Commit all of it, with
`.moorage-export.json`, by which the next export refuses a change that would lose data.

It expects to be `{path}` in {source}, in the namespace `{namespace}`.
Have a Kustomization of yours include this folder, or apply it once:

```sh
kubectl apply -k .
flux get kustomizations -n {namespace}
```

Each file here has one installation's Kustomizations, one for each stage. Their objects are in the
folder of the same name. It needs Flux 2.8 or later.
"""


def export(parts: Sequence[Part], options: GitOps, *, sandbox: bool) -> dict[str, bytes]:
    """With `sandbox`, nothing is waited for and no hook runs."""
    namespace = options.tool_namespace or "flux-system"
    written: dict[str, bytes] = {}
    stages: dict[str, list[Json]] = {}
    for part in parts:
        after = _prerequisites(part, parts)
        for step in part.steps:
            folder = f"{part.name}/{step.name}"
            objects = [_kept(obj, Ref.of(obj) in part.protected) for obj in step.objects]
            objects += [obj for one in step.releases for obj in _release(part, one, sandbox)]
            listed = files.by_file(map(_verbatim, objects), part.member.identity.namespace)
            written |= files.kustomized(f"{folder}/", listed)
            name = name_of(part.member.identity, step.name)
            stages.setdefault(f"{part.name}.yaml", []).append(
                {
                    "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
                    "kind": "Kustomization",
                    "metadata": part.metadata(name, namespace),
                    "spec": _stage(part, step, options, [] if step.name == NAMESPACES else after)
                    | {"wait": not sandbox},
                }
            )
            after = [*after, name] if step.name == NAMESPACES else [name]
    readme = _README.format(path=options.path_of(), source=options.source, namespace=namespace)
    written["README.md"] = (readme + files.prerequisites(parts)).encode()
    return written | files.kustomized("", stages)


def _prerequisites(part: Part, parts: Sequence[Part]) -> list[str]:
    """The last stage of each installation that it needs, and others' that make its namespaces."""
    used = {Ref.of(obj).namespace for obj in part.everything()}
    names = []
    for other in (other for other in parts if other is not part and other.steps):
        first, last = other.steps[0], other.steps[-1]
        if other.member in part.member.after:
            names.append(name_of(other.member.identity, last.name))
        elif first.name == NAMESPACES and used & {Ref.of(obj).name for obj in first.objects}:
            names.append(name_of(other.member.identity, first.name))
    return names


def _kept(obj: Json, is_protected: bool) -> Json:
    return files.annotated(obj, _KEEP if is_protected else {})


def _verbatim(obj: Json) -> Json:
    """Many clusters patch `postBuild` into every Kustomization, which empties a script's `${X}`."""
    has_variables = re.search(r"\$[${]", json_text(obj))
    return files.annotated(obj, _NO_SUBSTITUTION if has_variables else {})


def _checks(part: Part, objects: Sequence[Json]) -> list[Json]:
    rules = health.rules_for(part.member.blueprint, objects)
    return [health.for_flux(kind, rule) for kind, rule in rules.items()]


def _stage(part: Part, step: Wave, options: GitOps, after: Sequence[str]) -> Json:
    kind, _, name = options.source.partition("/")
    return compact(
        {
            "sourceRef": {"kind": kind, "name": name},
            "path": f"./{options.path_of(part.name, step.name)}",
            "dependsOn": [{"name": one} for one in after],
            "interval": _INTERVAL,
            "retryInterval": _RETRY,
            "timeout": _TIMEOUT,
            "prune": True,
            "healthCheckExprs": _checks(part, step.objects),
        }
    )


def _release(part: Part, item: Release, sandbox: bool) -> Iterator[Json]:
    release, chart = item.release, item.release.chart
    metadata = part.metadata(release.name, release.namespace)
    kept = [ref for ref in map(Ref.of, item.objects) if ref in part.protected]
    holds_data = any(ref in part.holders for ref in kept)
    # An OCIRepository would add its digest to the chart's version, which charts put into labels
    # that their operators compare.
    is_oci = chart.repository.startswith("oci://")
    source = {"url": chart.repository, "type": "oci" if is_oci else None, "interval": "1h"}
    repository = {
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "HelmRepository",
        "metadata": metadata,
        "spec": compact(source),
    }
    action = {
        "crds": "CreateReplace",
        # The default may roll back, and so start old servers on migrated data.
        "strategy": {"name": "RetryOnFailure", "retryInterval": _RETRY},
        **({"disableWait": True, "disableHooks": True} if sandbox else {}),
    }
    spec = {
        "chart": {
            "spec": {
                "chart": chart.name,
                "version": chart.version,
                "sourceRef": {"kind": repository["kind"], "name": release.name},
            }
        },
        # Flux uninstalls a release when one of these three changes, so none is left to a default.
        "releaseName": release.name,
        "targetNamespace": release.namespace,
        "storageNamespace": release.namespace,
        "interval": _INTERVAL,
        "timeout": _TIMEOUT,
        "maxHistory": 10,
        "install": action,
        "upgrade": action,
        # A Job that has expired is no drift, and must not run again.
        "driftDetection": {
            "mode": "enabled",
            "ignore": [{"paths": [""], "target": {"kind": "Job"}}],
        },
        "waitStrategy": {"name": "poller"},
        "healthCheckExprs": _checks(part, item.objects),
        "postRenderers": [{"kustomize": {"patches": _keeping(kept)}}] if kept else None,
        "values": item.values,
    }
    head = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"}
    for obj in (repository, head | {"metadata": metadata, "spec": compact(spec)}):
        yield _kept(obj, holds_data)


def _keeping(refs: Sequence[Ref]) -> list[Json]:
    """Patches that keep Helm from deleting these objects of a chart."""
    patches = []
    for kind in dict.fromkeys(ref.kind for ref in refs):
        same = [ref for ref in refs if ref.kind == kind]
        marks = {"name": "any", "annotations": {"helm.sh/resource-policy": "keep"}}
        patch = {"apiVersion": same[0].api_version, "kind": kind, "metadata": marks}
        names = "|".join(ref.name.replace(".", "[.]") for ref in same)
        patches.append(
            {"target": {"kind": kind, "name": f"({names})"}, "patch": dump_yaml([patch])}
        )
    return patches
