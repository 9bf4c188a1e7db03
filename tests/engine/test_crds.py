"""A chart's CRDs really upgrade, never downgrade, and are never deleted unasked."""

import pytest

from moorage.base.objects import dig
from moorage.charts.documents import read_objects
from tests.engine.demo import WIDGETS, demo


@pytest.fixture(autouse=True)
def no_crd(cluster):
    if cluster.get("CustomResourceDefinition", WIDGETS):
        cluster.delete("CustomResourceDefinition", WIDGETS)


def fields(cluster):
    crd = cluster.get("CustomResourceDefinition", WIDGETS)
    return sorted(dig(crd, "spec", "versions", 0, "schema", "openAPIV3Schema", "properties"))


def short_names(cluster):
    return dig(cluster.get("CustomResourceDefinition", WIDGETS), "spec", "names", "shortNames")


def chart_crd(charts, version):
    return read_objects((charts / f"demo-{version}/crds/widgets.yaml").read_text(), "")[0]


@pytest.mark.long
def test_they_move_up_with_the_chart_but_not_down(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    assert (fields(cluster), short_names(cluster)) == (["size"], ["wd"])
    assert "chart version: 1.0.0 -> 2.0.0" in apply(demo(namespace, version="2.0.0")).expect(0).out
    assert (fields(cluster), short_names(cluster)) == (["colour", "size"], None)
    assert "stay at the newer chart version 2.0.0" in apply(demo(namespace, "older")).expect(0).err
    cluster.run(
        "destroy", "--yes", "--delete-data", demo(namespace), demo(namespace, "older")
    ).expect(0)
    assert fields(cluster) == ["colour", "size"]


def test_someone_elses_newer_crd_stays(cluster, charts, apply, namespace):
    cluster.put(chart_crd(charts, "2.0.0"))
    apply(demo(namespace)).expect(0)
    assert fields(cluster) == ["colour", "size"]


def test_someone_elses_older_crd_is_upgraded(cluster, charts, apply, namespace):
    cluster.put(chart_crd(charts, "1.0.0"))
    apply(demo(namespace, version="2.0.0")).expect(0)
    assert fields(cluster) == ["colour", "size"]


def test_replacing_a_crd_that_would_lose_fields_is_a_hazard(cluster, charts, apply, namespace):
    crd = chart_crd(charts, "1.0.0")
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["weight"] = {
        "type": "integer"
    }
    cluster.put(crd)
    assert "v1.weight" in apply(demo(namespace, version="2.0.0")).expect(3).err


def test_dropping_a_templated_crd_that_has_objects_is_a_hazard(cluster, apply, namespace):
    with_crd = demo(namespace, helmValues={"gadgets": True})
    apply(with_crd).expect(0)
    cluster.client.forget_kinds()
    cluster.put(
        {
            "apiVersion": "demo.example.com/v1",
            "kind": "Gadget",
            "metadata": {"name": "g", "namespace": namespace},
        }
    )
    assert "--allow app:delete-crd" in apply(demo(namespace)).expect(3).err
    assert "--allow app:delete-crd" in cluster.run("destroy", "--yes", with_crd).expect(3).err


def test_a_crd_that_someone_upgraded_under_our_stamp_stays(cluster, charts, apply, namespace):
    apply(demo(namespace)).expect(0)
    cluster.put(chart_crd(charts, "2.0.0"))
    apply(demo(namespace)).expect(0)
    assert fields(cluster) == ["colour", "size"]


def test_of_two_charts_in_one_run_the_newer_one_wins(cluster, apply, namespace):
    apply(demo(namespace, "newer", version="2.0.0"), demo(namespace, "older")).expect(0)
    assert fields(cluster) == ["colour", "size"]
