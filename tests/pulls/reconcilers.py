"""Stand-ins that deploy an export's folder, and mark its objects as Flux and Argo CD do."""

import json

from moorage.base.environment import charts_folder
from moorage.base.objects import Ref, annotations_of, merge
from moorage.charts.documents import read_objects
from moorage.charts.rendering import placed
from tests.support.cli import cli
from tests.support.cluster import eventually
from tests.translation.gitops import gitops_crds, listed


def deploy(cluster, tool, manifests, folder):
    """With their Kustomizations or Applications, which nothing here acts on."""
    repository = ["--repo", "https://git.example.com/ours.git"] if tool == "argocd" else []
    cli("export", tool, *manifests, "--out", folder, "--path", ".", *repository).expect(0)
    cluster.put(*gitops_crds())
    for root in listed(folder):
        cluster.put_namespace(Ref.of(root).namespace)
        cluster.put(root)
        objects = listed(folder / root["spec"].get("source", root["spec"])["path"])
        {"flux": _as_flux, "argocd": _as_argocd}[tool](cluster, Ref.of(root), objects)


def _apply(cluster, obj, marks, manager):
    obj = merge(obj, {"metadata": marks})
    cluster.client.apply(obj, manager=manager)
    if obj["kind"] == "CustomResourceDefinition":
        eventually(lambda: cluster._is_served(obj))
    if obj["kind"] == "ExternalSecret":
        target, ref = obj["spec"]["target"], Ref.of(obj)
        metadata = target["template"]["metadata"] | {"name": ref.name, "namespace": ref.namespace}
        rewrites = (one.get("rewrite") for one in obj["spec"]["dataFrom"])
        keys = [rules[0]["regexp"]["target"] if rules else "password" for rules in rewrites]
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "immutable": True}
        secret["stringData"] = target["template"].get("data", {}) | dict.fromkeys(
            keys, "drawn-once"
        )
        cluster.client.apply(secret, manager="external-secrets")


def _flux_labels(group, ref):
    return {"labels": {f"{group}/name": ref.name, f"{group}/namespace": ref.namespace}}


def _as_flux(cluster, kustomization, objects):
    for obj in objects:
        marks = _flux_labels("kustomize.toolkit.fluxcd.io", kustomization)
        _apply(cluster, obj, marks, "kustomize-controller")
        if obj["kind"] == "HelmRelease":
            _install(cluster, Ref.of(obj), obj["spec"])


def _install(cluster, release, spec):
    """Helm's own install, with the labels of helm-controller added afterwards."""
    chart = charts_folder() / "{chart}-{version}".format(**spec["chart"]["spec"])
    named = (release.name, "-n", release.namespace)
    source = chart if chart.exists() else f"{chart}.tgz"
    values = json.dumps(spec.get("values", {}))
    cluster.helm("upgrade", "--install", *named, source, "--no-hooks", "-f", "-", stdin=values)
    cluster.client.forget_kinds()
    marks = _flux_labels("helm.toolkit.fluxcd.io", release)
    for obj in read_objects(cluster.helm("get", "manifest", *named).encode(), release.name):
        ref = Ref.of(placed(obj, release.namespace, cluster.client.is_namespaced))
        metadata = {"name": ref.name, "namespace": ref.namespace or None} | marks
        bare = {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}
        cluster.client.apply(bare, manager="helm-controller")


def _as_argocd(cluster, application, objects):
    def wave(obj):
        number = int(annotations_of(obj).get("argocd.argoproj.io/sync-wave", 0))
        return number, obj["kind"] != "CustomResourceDefinition"

    for obj in sorted(objects, key=wave):
        ref = Ref.of(obj)
        tracked = f"{application.name}:{ref.group}/{ref.kind}:{ref.namespace}/{ref.name}"
        marks = {"annotations": {"argocd.argoproj.io/tracking-id": tracked}}
        _apply(cluster, obj, marks, "argocd-controller")
