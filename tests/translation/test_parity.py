"""For every Kubernetes example, the three engines yield the same objects, values and outputs."""

import json
import re

import pytest
import yaml

import moorage
import moorage.pulumi
from moorage.base.objects import Ref, dig, map_leaves, merge
from moorage.blueprint.masking import masked
from moorage.charts.rendering import Renderer
from tests.support.examples import kubernetes_runs
from tests.support.manifests import blueprints, planned, rendered
from tests.translation import under_mocks
from tests.translation.tofu import Tofu

RUNS = kubernetes_runs()
RENDERER = Renderer()
QUICK = ("platform", "temporal-postgresql.yaml")


def comparable(objects):
    """By identity, with tokens and what derives from them blanked, and waiting hints dropped."""

    def blank(leaf):
        is_token = isinstance(leaf, str) and re.fullmatch(r"known-after-apply|r[0-9a-f]{15}", leaf)
        return "TOKEN" if is_token else leaf

    found = {}
    for obj in (map_leaves(masked(obj), blank) for obj in objects):
        annotations = obj["metadata"].pop("annotations", None) or {}
        obj["metadata"]["annotations"] = {
            key: text
            for key, text in annotations.items()
            if not key.startswith(("pulumi.com/", "helm.sh/resource-policy"))
        }
        (obj.get("spec") or {}).pop("taskID", None)
        obj.pop("chart", None)
        obj["metadata"].pop("creationTimestamp", None)
        found[str(Ref.of(obj))] = obj
    return found


def release(name, namespace, values):
    return {
        "apiVersion": "moorage/v1",
        "kind": "HelmRelease",
        "metadata": {"name": name, "namespace": namespace},
        "values": values,
    }


def expected(sources):
    rendered(sources)  # skips without the charts
    own = {
        crd.name: crd.body()
        for one in blueprints(sources)
        for item in one.releases()
        for crd in RENDERER.store.get(item.chart).crds
    }
    return comparable([*planned(sources), *own.values()])


def expected_outputs(sources):
    outputs = {one.identity.name: dict(one.outputs) for one in blueprints(sources)}
    return outputs if len(outputs) > 1 else outputs.popitem()[1]


@pytest.mark.parametrize("sources", RUNS.values(), ids=list(RUNS))
def test_pulumi(sources):
    wanted = expected(sources)
    stack = under_mocks.run(lambda: moorage.pulumi.deploy(sources).export())
    objects = []
    for item in (item for item in stack.resources if item.type.startswith("kubernetes:")):
        inputs = under_mocks.plain(item.inputs)
        if item.type.endswith(":Release"):
            nulls = [json.loads(asset.text) for asset in inputs.get("valueYamlFiles", ())]
            inputs = release(
                inputs["name"],
                inputs["namespace"],
                merge(inputs["values"], dig(nulls, 0, default={})),
            )
        objects.append(inputs)
    assert comparable(objects) == wanted
    assert stack.exports == expected_outputs(sources)


@pytest.mark.parametrize(
    "sources",
    [
        pytest.param(sources, id=name, marks=[pytest.mark.long] * (name not in QUICK))
        for name, sources in RUNS.items()
    ],
)
def test_tofu(sources, tmp_path):
    wanted, module = expected(sources), tmp_path / "module"
    moorage.export("tofu", sources, module)
    # A revision is unknown in a first plan, and would hide all the values around it.
    main = re.sub(r'"r\$\{substr\(.*', '"known-after-apply"', (module / "main.tf").read_text())
    main = re.sub(r'(?ms)^data "kubernetes_secret_v1".*?^}$', "", main)
    (module / "main.tf").write_text(re.sub(r"random_password\.\w+\.result", '"secret"', main))
    plan = Tofu(module).planned()
    objects = [
        obj
        for item in plan["planned_values"]["root_module"]["resources"]
        for obj in tofu_objects(module, item)
    ]
    assert comparable(objects) == wanted
    outputs = {key: value["value"] for key, value in plan["planned_values"]["outputs"].items()}
    assert flat(outputs) == {
        identifier_first(key): value for key, value in flat(expected_outputs(sources)).items()
    }


def identifier_first(key):
    head, dot, rest = key.partition(".")
    return head.replace("-", "_") + dot + rest


def flat(tree, prefix=""):
    return {
        name: leaf
        for key, value in tree.items()
        for name, leaf in (
            flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        ).items()
    }


def tofu_objects(module, item):
    values = item["values"]
    if item["type"] == "helm_release":
        given = yaml.safe_load(dig(values, "values", 0, default="{}"))
        crd = module / values["chart"] / "crd.json"
        if crd.exists():
            yield json.loads(crd.read_text())
        else:
            yield (
                given["object"]
                if "moorage-object" in values["chart"]
                else release(values["name"], values["namespace"], given)
            )
    elif item["type"].startswith("kubernetes_"):
        metadata = {
            key: values["metadata"][0][key]
            for key in ("name", "namespace", "labels", "annotations")
            if values["metadata"][0].get(key)
        }
        secret = (
            {"kind": "Secret", "type": values["type"], "data": values["data"]}
            if "data" in values
            else {}
        )
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata} | secret
