"""Consent covers the plan that was shown, for the installation that was named."""

import json

import pytest

import moorage
from moorage.base.objects import Query
from moorage.blueprint import Hazard
from moorage.charts.rendering import Renderer
from tests.engine.demo import demo
from tests.support import untidy
from tests.support.cli import cli
from tests.support.cluster import eventually


def light(namespace, **spec):
    return demo(namespace, withRelease=False, **spec)


def meanwhile(action):
    """A `confirm` that says yes after another run has come between."""
    return lambda plan: bool(action())


def test_an_allowed_hazard_does_not_stretch_to_what_another_run_added(cluster, apply, namespace):
    apply(light(namespace)).expect(0)

    def add_a_store():
        return apply(light(namespace, storePolicy="Parallel", withExtra=True)).expect(0)

    with pytest.raises(moorage.RunFailed, match="since the plan was shown") as failure:
        moorage.apply(
            light(namespace, withVolume=False),
            cluster.target,
            allow=["app:delete-data"],
            wait=False,
            confirm=meanwhile(add_a_store),
        )
    assert "delete StatefulSet" in str(failure.value)
    assert cluster.get("StatefulSet", "app-store", namespace)
    assert cluster.get("PersistentVolumeClaim", "app-data", namespace)


def test_an_allowed_hazard_does_not_stretch_to_a_greater_loss(cluster, namespace, monkeypatch):
    def shards(count):
        return untidy.clickhouse(
            namespace, cluster={"isEnabled": True, "shardCount": count, "replicaCount": 2}
        )

    def apply(count):
        return cluster.sandboxed("apply", "--yes", shards(count)).expect(0)

    apply(2)
    monkeypatch.setenv("MOORAGE_SANDBOX", str(cluster.folder))
    with pytest.raises(moorage.RunFailed, match="shards would go from 5 to 1"):
        moorage.apply(
            shards(1),
            moorage.Target(sandbox=True),
            allow=["db:remove-shards"],
            confirm=meanwhile(lambda: apply(5)),
        )


def test_a_destroy_deletes_no_volume_that_its_plan_did_not_show(cluster, apply, namespace):
    apply(light(namespace, withVolume=False)).expect(0)
    with pytest.raises(moorage.RunFailed, match="delete PersistentVolumeClaim"):
        moorage.destroy(
            light(namespace),
            cluster.target,
            delete_data=True,
            confirm=meanwhile(lambda: apply(light(namespace)).expect(0)),
        )
    assert cluster.get("PersistentVolumeClaim", "app-data", namespace)


def test_a_name_that_fits_two_installations_allows_nothing(cluster, apply, namespace):
    dev, prod = f"{namespace}-dev", f"{namespace}-prod"
    apply(light(dev), light(prod)).expect(0)
    fewer = [light(dev, shards=1), light(prod, shards=1)]
    with cluster.unwritten():
        for name in ("app", "Demo/app"):
            refused = apply(*fewer, "--allow", f"{name}:remove-shards").expect(1).err
            assert f"Demo/{prod}/app:remove-shards" in refused
        refused = apply(*fewer, "--allow", f"{dev}/app:remove-shards").expect(3).err
    assert f"--allow Demo/{prod}/app:remove-shards" in refused
    assert f"Demo/{dev}/app" not in refused


def test_namesakes_in_two_clusters_are_told_apart_by_context(cluster, apply, namespace, tmp_path):
    apply(light(namespace)).expect(0)
    config = json.loads(cluster.kubeconfig.read_text())
    config["contexts"] = [config["contexts"][0] | {"name": name} for name in ("dev", "arn:prod")]
    (tmp_path / "config").write_text(json.dumps(config))
    fewer = [light(namespace, shards=1) for _ in config["contexts"]]
    for document, context in zip(fewer, config["contexts"], strict=True):
        document["metadata"]["context"] = context["name"]
    plan = ["plan", *fewer, "--kubeconfig", tmp_path / "config", "--allow"]
    cli(*plan, f"Demo/{namespace}/app:remove-shards").expect(1)
    refused = cli(*plan, f"Demo/{namespace}/app@dev:remove-shards").expect(3).err
    assert f"--allow Demo/{namespace}/app@arn:prod:remove-shards" in refused


def test_a_plan_that_saw_half_of_another_first_install_looks_again(
    cluster, apply, namespace, monkeypatch
):
    """The other run's claims appear after this one has found no StatefulSet."""
    document, render, others = demo(namespace, storePolicy="Parallel"), Renderer.objects, []

    def render_slowly(*arguments):
        if not others:
            others.append("started")
            apply(document).expect(0)
            eventually(lambda: cluster.get("PersistentVolumeClaim", "data-app-store-0", namespace))
        return render(*arguments)

    def unknown_claims(scene):
        if not scene.before(Query("apps/v1", "StatefulSet")):
            claims = scene.cluster.find(Query("v1", "PersistentVolumeClaim", namespace))
            yield from (Hazard("unknown-claim", "delete it") for _ in claims)

    monkeypatch.setattr(Renderer, "objects", render_slowly)
    monkeypatch.setattr("moorage_demo.fewer_shards", unknown_claims)
    assert "No changes" in apply(document).expect(0).out


@pytest.mark.long
@pytest.mark.parametrize("name", ["Demo/app", "Demo/{}/app"])
def test_a_longer_name_allows_it_too(apply, namespace, name):
    apply(light(namespace)).expect(0)
    allowance = f"{name.format(namespace)}:remove-shards"
    apply(light(namespace, shards=1), "--allow", allowance).expect(0)


@pytest.mark.long
def test_nothing_is_replaced_that_the_plan_did_not_show(cluster, apply, namespace):
    apply(light(namespace, classTier="slow")).expect(0)
    with pytest.raises(moorage.RunFailed, match="replace StorageClass"):
        moorage.apply(
            light(namespace, classTier="slow", shards=3),
            cluster.target,
            confirm=meanwhile(lambda: apply(light(namespace, classTier="fast")).expect(0)),
        )
    assert cluster.get("StorageClass", namespace)["parameters"] == {"tier": "fast"}
    assert cluster.get("ConfigMap", "app-settings", namespace)["data"]["shards"] == "2"
