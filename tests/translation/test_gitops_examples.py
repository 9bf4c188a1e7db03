"""Both exports of every Kubernetes example: the same objects, and the real tools take them."""

import re
from base64 import b64decode

import pytest

from moorage.base.objects import Ref, annotations_of, compact, dig, map_leaves
from moorage.blueprint import HelmRelease, ManagedSecret
from moorage.charts.documents import read_objects
from moorage.charts.rendering import Renderer, hook_events
from tests.support.examples import kubernetes_runs
from tests.support.manifests import blueprints, planned, rendered
from tests.support.upstream import real_crds
from tests.translation.gitops import Export, gitops_crds, listed, rook_crds, run

pytestmark = pytest.mark.long
RUNS = kubernetes_runs()
_TOOLS_MARKS = ("kustomize.toolkit.fluxcd.io/", "argocd.argoproj.io/", "helm.sh/hook")
_CRDS = ("clickhouse", "gateway", "certificates", "monitoring")


@pytest.fixture(scope="module", params=RUNS.values(), ids=list(RUNS))
def example(request):
    rendered(request.param)  # skips without the charts
    return request.param


@pytest.fixture(scope="module")
def flux(example, tmp_path_factory):
    return Export("flux", example, tmp_path_factory.mktemp("flux"), guard=True)


@pytest.fixture(scope="module")
def argocd(example, tmp_path_factory):
    return Export("argocd", example, tmp_path_factory.mktemp("argocd"), guard=True)


def comparable(objects):
    """Without the tools' marks, and without what follows from a Secret's value."""

    def blank(leaf):
        return "TOKEN" if leaf in ("known-after-apply", "untracked") else leaf

    found = {}
    for obj in (map_leaves(obj, blank) for obj in objects):
        own = {k: v for k, v in annotations_of(obj).items() if not k.startswith(_TOOLS_MARKS)}
        own.pop("actions.github.com/values-hash", None)
        obj["metadata"] = compact(obj["metadata"] | {"annotations": own})
        (obj.get("spec") or {}).pop("taskID", None)
        assert found.setdefault(str(Ref.of(obj)), obj) == obj
    return found


def resources(example, kind):
    return [
        one for plan in blueprints(example) for one in plan.resources() if isinstance(one, kind)
    ]


def deployed(export, example):
    """Each Password and its ExternalSecret become the Secret that `render` shows for them."""
    objects = [obj for obj in export.objects() if not obj["kind"].startswith("ValidatingAdmission")]
    shown = {Ref.of(obj): obj for obj in planned(example)}
    for secret in resources(example, ManagedSecret):
        plain = {key: text for key, text in secret.data.items() if isinstance(text, str)}
        if plain == secret.data:
            (written,) = (obj for obj in objects if Ref.of(obj) == secret.ref)
            assert {key: b64decode(text).decode() for key, text in written["data"].items()} == plain
            objects[objects.index(written)] = written | {"data": shown[secret.ref]["data"]}
            continue
        place = (secret.ref.name, secret.ref.namespace)
        (maker,) = (
            obj
            for obj in objects
            if obj["kind"] == "ExternalSecret"
            and (obj["spec"]["target"]["name"], Ref.of(obj).namespace) == place
        )
        template, drawn = maker["spec"]["target"]["template"], maker["spec"]["dataFrom"]
        keys = [dig(one, "rewrite", 0, "regexp", "target", default="password") for one in drawn]
        assert (set(keys), template.get("data", {})) == (secret.data.keys() - plain.keys(), plain)
        assert template["metadata"]["labels"] == secret.metadata["labels"]
        objects[objects.index(maker)] = shown[secret.ref]
    return [obj for obj in objects if obj["kind"] != "Password"]


def test_flux_gets_the_kube_engines_objects_and_values(example, flux):
    objects = deployed(flux, example)
    addresses = {
        (Ref.of(obj).namespace, Ref.of(obj).name): obj["spec"]["url"]
        for obj in objects
        if obj["kind"] == "HelmRepository"
    }

    def as_planned(obj):
        if obj["kind"] != "HelmRelease":
            return obj
        spec, chart = obj["spec"], obj["spec"]["chart"]["spec"]
        address = addresses[Ref.of(obj).namespace, chart["sourceRef"]["name"]]
        return {
            "apiVersion": "moorage/v1",
            "kind": "HelmRelease",
            "metadata": {"name": spec["releaseName"], "namespace": spec["targetNamespace"]},
            "chart": {"name": chart["chart"], "version": chart["version"], "repository": address},
            "values": spec.get("values", {}),
        }

    exported = [as_planned(obj) for obj in objects if obj["kind"] != "HelmRepository"]
    assert comparable(exported) == comparable(planned(example))


def test_argocd_gets_the_kube_engines_objects(example, argocd):
    store = Renderer().store
    releases = resources(example, HelmRelease)
    crds = [crd.body() for release in releases for crd in store.get(release.chart).crds]
    assert comparable(deployed(argocd, example)) == comparable([*rendered(example), *crds])
    for obj in argocd.objects():
        assert not any(re.match("(pre|post)-(install|upgrade)", one) for one in hook_events(obj))


def test_flux_builds_each_stage_as_it_was_written(flux):
    for stage in flux.roots:
        name, folder = stage["metadata"]["name"], flux.folder_of(stage)
        (file,) = (
            one for one in flux.folder.glob("*.yaml") if f" {name}\n  namesp" in one.read_text()
        )
        options = ["--path", folder, "--kustomization-file", file, "--dry-run"]
        built = read_objects(run("flux", "build", "kustomization", name, *options), name)
        for obj in built:
            labels = obj["metadata"]["labels"]
            assert labels.pop("kustomize.toolkit.fluxcd.io/name") == name
            del labels["kustomize.toolkit.fluxcd.io/namespace"]
        assert comparable(built) == comparable(listed(folder))


@pytest.fixture(scope="module")
def with_crds(cluster):
    cluster.put(*(crd for word in _CRDS for crd in real_crds(f"**/*{word}*.yaml")))
    cluster.put(*gitops_crds(), *rook_crds())
    for namespace in ("flux-system", "argocd"):
        cluster.put_namespace(namespace)
    return cluster


def test_the_server_accepts_every_object_whole(with_crds, flux, argocd):
    """An apply fails on a field that the CRD lacks."""
    objects = [*flux.roots, *flux.objects(), *argocd.roots, *argocd.objects()]
    with_crds.put(*(obj for obj in objects if obj["kind"] == "CustomResourceDefinition"))
    for namespace in {Ref.of(obj).namespace for obj in objects} - {""}:
        with_crds.put_namespace(namespace)
    # `make upstream` has no CRD for snapshot classes.
    for obj in (obj for obj in objects if obj["kind"] != "VolumeSnapshotClass"):
        assert Ref.of(with_crds.client.apply(obj, dry_run=True)) == Ref.of(obj)
