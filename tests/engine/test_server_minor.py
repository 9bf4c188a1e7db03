"""Managed clusters report a minor version such as `34+`, which charts do not read as 34."""

import json

import pytest

from moorage.base.objects import json_text
from moorage.blueprint import Crd
from moorage.blueprint.masking import without_tokens
from moorage.charts.documents import read_objects
from moorage.charts.rendering import Renderer
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.kubeconfig import Kubeconfig
from moorage.engines.kube.api.transport import Transport
from moorage.engines.kube.plan.crds import placeholder
from tests.support.manifests import blueprints, manifest
from tests.support.proxy import Proxy, Refuse
from tests.support.upstream import require_charts


@pytest.fixture(scope="module")
def charts():
    """The real chart folder, in place of the demo's."""


@pytest.fixture(scope="module")
def runners(cluster):
    cluster.put(
        placeholder(
            Crd("actions.github.com", "v1alpha1", "AutoscalingRunnerSet", "autoscalingrunnersets")
        )
    )
    spec = {
        "github": {"configUrl": "https://github.com/acme", "patToken": {"token": "a-token"}},
        "containerMode": {"type": "DIND"},
    }
    controller = manifest("KubernetesGhaRunnerScaleSetController", "arc")
    *_, scale_set = blueprints([controller, manifest("KubernetesGhaRunnerScaleSet", "ci", spec)])
    (release,) = scale_set.releases()
    require_charts(release.chart)
    return release


@pytest.mark.parametrize(("minor", "place"), [("34", "initContainers"), ("34+", "containers")])
def test_the_render_is_what_helm_installs(cluster, runners, tmp_path, minor, place):
    version = json.dumps({"major": "1", "minor": minor, "gitVersion": "v1.34.3-eks-3025e55"})
    renderer, values = Renderer(), without_tokens(runners.merged_values)
    with Proxy(cluster, tmp_path) as proxy:
        reply = Refuse(200, "", version, by_gateway=True)
        proxy.spoil = lambda request: reply if request.path.startswith("/version") else None
        client = Client(Transport(Kubeconfig(proxy.kubeconfig).connection("")))
        ours = renderer.objects(runners, values, client.capabilities())
        release = cluster.helm(
            *("install", runners.name, renderer.store.get(runners.chart).folder, "--values=-"),
            *(f"--namespace={runners.namespace}", f"--kubeconfig={proxy.kubeconfig}"),
            *("--dry-run=server", "--disable-openapi-validation", "--output=json"),
            stdin=json_text(values),
        )
    assert ours == read_objects(json.loads(release)["manifest"], "the release")
    (scale_set,) = (obj for obj in ours if obj["kind"] == "AutoscalingRunnerSet")
    assert "dind" in [
        container["name"] for container in scale_set["spec"]["template"]["spec"][place]
    ]
