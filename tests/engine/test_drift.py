"""The path that starts no Helm still sees whatever was done behind its back."""

from functools import partial

import pytest

from moorage.base.objects import dig
from tests.engine.demo import WIDGETS, demo
from tests.support.cluster import request_log

REPLICAS = ("spec", "replicas")


@pytest.fixture
def healed(cluster, apply, namespace):
    """Installs. Calling it checks that plan sees a change, and that one apply settles it."""
    apply(demo(namespace)).expect(0)

    def check():
        shown = cluster.run("plan", "--detailed-exitcode", demo(namespace)).expect(2).out
        apply(demo(namespace)).expect(0)
        cluster.run("plan", "--detailed-exitcode", demo(namespace)).expect(0)
        return shown

    return check


def test_a_scaled_deployment(cluster, namespace, healed):
    cluster.edit(cluster.get("Deployment", "app", namespace), {"spec": {"replicas": 5}}, "scale")
    status = cluster.run("status", "Demo/app", "-n", namespace).expect(0).out
    assert "drift: spec.replicas is 5, not 1" in status
    assert "~ Deployment app (drift)\n        spec.replicas: 5 -> 1" in healed()
    assert dig(cluster.get("Deployment", "app", namespace), *REPLICAS) == 1


def test_a_field_removed_by_hand(cluster, namespace, healed):
    cluster.edit(
        cluster.get("ConfigMap", "app-settings", namespace), {"metadata": {"labels": None}}
    )
    assert "metadata.labels.role: (none) -> settings" in healed()


def test_a_field_added_by_hand_stays_and_is_mentioned(cluster, namespace, healed):
    cluster.edit(cluster.get("ConfigMap", "app-settings", namespace), {"data": {"mine": "x"}})
    shown = cluster.run("plan", "--detailed-exitcode", demo(namespace)).expect(0)
    assert "were added with kubectl, and they stay: data.mine" in shown.err


@pytest.mark.parametrize(("kind", "name"), [("Deployment", "app"), ("ConfigMap", "app-settings")])
def test_a_deleted_object(cluster, namespace, healed, kind, name):
    cluster.delete(kind, name, namespace)
    assert f"missing   {kind} {name}" in cluster.run("status", demo(namespace)).out
    assert f"+ {kind} {name} (drift: deleted)" in healed()


def test_a_deleted_crd(cluster, healed):
    cluster.delete("CustomResourceDefinition", WIDGETS)
    assert f"+ CustomResourceDefinition {WIDGETS}" in healed()


def test_an_edited_crd(cluster, healed):
    crd = cluster.get("CustomResourceDefinition", WIDGETS)
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {}
    cluster.edit(crd, {"spec": {"versions": crd["spec"]["versions"]}})
    assert f"~ CustomResourceDefinition {WIDGETS} (drift)" in healed()


def test_a_manual_helm_upgrade(cluster, charts, namespace, healed):
    cluster.helm(
        "upgrade",
        "app",
        charts / "demo-1.0.0",
        "-n",
        namespace,
        "--reuse-values",
        "--set",
        "extra=true",
    )
    assert "was not made by moorage" in cluster.run("status", demo(namespace)).out
    assert "- ServiceAccount app-extra" in healed()
    assert cluster.get("ServiceAccount", "app-extra", namespace) is None


def test_a_manual_helm_uninstall(cluster, namespace, healed):
    cluster.helm("uninstall", "app", "-n", namespace)
    assert "+ HelmRelease app" in healed()


def test_a_changed_chart_folder(charts, healed):
    values = charts / "demo-1.0.0" / "values.yaml"
    original = values.read_text()
    values.write_text(original.replace("replicaCount: 1", "replicaCount: 4"))
    try:
        assert "spec.replicas: 1 -> 4" in healed()
    finally:
        values.write_text(original)


def test_a_deleted_record_is_made_again_without_touching_the_password(
    cluster, apply, namespace, healed
):
    password = cluster.secret("app-password", namespace, "password")
    cluster.delete("ConfigMap", "moorage-demo-app", namespace)
    healed()
    assert cluster.secret("app-password", namespace, "password") == password


def test_a_deleted_data_holder_is_still_guarded(cluster, apply, namespace, healed):
    cluster.delete("ConfigMap", "app-settings", namespace)
    apply(demo(namespace, shards=1)).expect(3)


def test_a_release_installed_again_by_hand(cluster, charts, namespace, healed):
    cluster.helm("uninstall", "app", "-n", namespace)
    cluster.helm(
        "install",
        "app",
        charts / "demo-1.0.0",
        "-n",
        namespace,
        "--skip-crds",
        "--set",
        "server.replicaCount=3",
    )
    assert "spec.replicas: 3 -> 1" in healed()


def test_objects_that_are_read_together_each_show_their_drift(cluster, apply, namespace):
    book = demo(namespace, helmValues={"pages": 4})
    apply(book).expect(0)
    with request_log() as requests:
        cluster.run("plan", "--detailed-exitcode", book).expect(0)
    assert [line for line in requests if "app-page" in line] == []

    page = partial(cluster.get, "ConfigMap", namespace=namespace)
    cluster.edit(page("app-page-0"), {"data": {"text": "edited"}})
    cluster.edit(page("app-page-1"), {"metadata": {"labels": {"book": None}}})
    cluster.delete("ConfigMap", "app-page-2", namespace)
    shown = cluster.run("plan", "--detailed-exitcode", book).expect(2).out
    assert "~ ConfigMap app-page-0 (drift)\n        data.text: edited ->" in shown
    assert "~ ConfigMap app-page-1 (drift)\n        metadata.labels.book: (none) -> app" in shown
    assert "+ ConfigMap app-page-2 (drift: deleted)" in shown
    assert "app-page-3" not in shown
