"""Over all examples: the objects fit together, and the API server accepts the pods they imply."""

import importlib

import pytest

import moorage
from moorage.base.objects import merge
from moorage.components import component as registry
from tests.support import coherence
from tests.support.cluster import eventually
from tests.support.examples import kubernetes_runs, runs
from tests.support.manifests import blueprints, rendered
from tests.support.upstream import EXAMPLES, ROOT

# Each component's tests say what its operator makes, in `operator_model.made`.
MODELS = [
    importlib.import_module(f"tests.{file.parent.name}.operator_model")
    for file in sorted(ROOT.glob("tests/*/operator_model.py"))
]
RUNS = kubernetes_runs()


@pytest.fixture(params=RUNS.values(), ids=list(RUNS))
def example(request):
    return request.param


def operator_made(example):
    return [item for obj in rendered(example) for model in MODELS for item in model.made(obj)]


def test_every_kind_has_an_example():
    loaded = [one for paths in runs().values() for one in moorage.load(paths)]
    assert {one.kind for one in loaded} == set(registry.kinds())


def test_selectors_references_and_outputs_name_real_things(example):
    objects, plans = [*rendered(example), *operator_made(example)], blueprints(example)
    assert list(coherence.selectors(objects)) == []
    assert list(coherence.references(objects, plans)) == []
    assert [problem for plan in plans for problem in coherence.outputs(objects, plan)] == []


def test_pods_and_claims_inside_custom_resources_pass_as_real_ones(example, cluster):
    eventually(lambda: cluster.get("ServiceAccount", "default", "default"))
    for obj in operator_made(example):
        here = merge(obj, {"metadata": {"namespace": "default"}})
        if obj["kind"] == "Pod":
            here = merge(here, {"spec": {"serviceAccountName": "default"}})
        if obj["kind"] in ("Pod", "PersistentVolumeClaim"):
            assert (
                cluster.client.apply(here, dry_run=True)["metadata"]["name"]
                == obj["metadata"]["name"]
            )


def test_the_checks_notice_a_broken_run():
    example = EXAMPLES / "clickhouse-production.yaml"
    kept = [obj for obj in (*rendered(example), *operator_made(example)) if obj["kind"] != "Secret"]
    without_pods = [obj for obj in kept if obj["kind"] != "Pod"]
    (plan,) = blueprints(example)
    assert "events-external-lb') selects nothing" in "\n".join(coherence.selectors(without_pods))
    assert "missing Secret events-password" in "\n".join(coherence.references(kept, [plan]))
    assert "connect_command names the missing Pod" in "\n".join(
        coherence.outputs(without_pods, plan)
    )
