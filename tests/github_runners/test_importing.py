"""`import` of the releases of the controller and of a scale set."""

import json

import pytest

from moorage.base import environment
from moorage.base.trees import missing
from moorage.charts.documents import read_yaml
from tests.github_runners.scale_set_proofs import PEM
from tests.github_runners.test_runner_fields import CASES
from tests.support.cli import cli
from tests.support.importing import assert_round_trip, move_in
from tests.support.manifests import blueprint, with_spec
from tests.support.upstream import EXAMPLES, require_charts

CHART, VERSION = "gha-runner-scale-set", "0.14.2"
URL = {"githubConfigUrl": "https://github.com/acme"}


@pytest.mark.parametrize("name", ["runner-controller.yaml", "runners.yaml", "platform/ci.yaml"])
def test_an_example_is_imported_as_it_was_deployed(name):
    assert_round_trip(EXAMPLES / name)


@pytest.mark.parametrize(("proof", "base"), CASES)
@pytest.mark.long
def test_a_field_is_imported_as_it_was_deployed(proof, base):
    assert_round_trip(with_spec(with_spec(base, proof.given), {proof.field: proof.value}))


@pytest.mark.parametrize(
    ("secret", "variable"),
    [
        ({"github_token": "not a key"}, "RUNNERS_GITHUB_PAT_TOKEN_TOKEN"),
        (
            {"github_app_id": "1", "github_app_installation_id": 2, "github_app_private_key": PEM},
            "RUNNERS_GITHUB_GITHUB_APP_PRIVATE_KEY",
        ),
    ],
)
def test_a_credential_in_clear_becomes_a_reference(tmp_path, secret, variable):
    require_charts(f"{CHART}-{VERSION}")
    own = {"name": "runner", "image": "a:b", "env": [{"name": "NPM_TOKEN", "value": "not a key"}]}
    values = URL | {"githubConfigSecret": secret, "template": {"spec": {"containers": [own]}}}
    values["runnerScaleSetName"] = "another"
    (file := tmp_path / "values.yaml").write_text(json.dumps(values))
    outcome = cli("import", "--values", file, "--chart", f"{CHART}@{VERSION}").expect(0)
    for unwanted in ("not a key", "(redacted)", "does not keep"):
        assert unwanted not in outcome.text
    (document,) = read_yaml(outcome.out, "")
    assert variable in json.dumps(document["spec"]["github"])
    assert variable in outcome.err
    assert blueprint(document).outputs["max_runners"] == 2**31 - 1  # as unbounded as it was


def test_both_releases_move_in_with_every_setting(cluster):
    def install(name, chart, values):
        require_charts(f"{chart}-{VERSION}")
        cluster.put_namespace(name)
        folder = environment.charts_folder() / f"{chart}-{VERSION}"
        cluster.helm("install", name, folder, "-n", name, "--values=-", stdin=json.dumps(values))

    def live():
        sets = cluster.list("AutoscalingRunnerSet", "builds")
        return [obj["spec"] for obj in (*cluster.list("Deployment", "manager"), *sets)]

    tools = [{"name": "tools", "mountPath": "/tools"}]
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    runner = {"name": "runner", "image": "r.io:5000/runner:edge", "command": ["/start"]}
    runner |= {"env": [{"name": "A", "value": "1"}, node], "volumeMounts": tools}
    pod = {
        "initContainers": [{"name": "fetch", "image": "r.io/fetch", "volumeMounts": tools}],
        "containers": [runner, {"name": "proxy", "image": "r.io/proxy:2", "workingDir": "/w"}],
        "volumes": [{"name": "tools", "emptyDir": {}}],
        "tolerations": [{"key": "spot", "operator": "Exists"}],
    }
    listener = {"spec": {"containers": [{"name": "listener"}], "nodeSelector": {"pool": "a"}}}
    values = {"githubConfigSecret": "login", "runnerGroup": "big ones", "minRunners": 7}
    values |= {"containerMode": {"type": "dind"}, "listenerTemplate": listener}
    manager = {"replicaCount": 2, "env": [{"name": "A", "value": "b"}], "podLabels": {"a": "b"}}
    install("manager", f"{CHART}-controller", manager)
    install("builds", CHART, URL | values | {"template": {"spec": pod}})
    cluster.put_secret("login", "builds", {"github_token": "text"})
    before = live()

    move_in(cluster, "manager", "manager")
    document, _ = move_in(cluster, "builds", "builds")
    after = live()
    assert [list(missing(old, new)) for old, new in zip(before, after, strict=True)] == [[], []]
    assert after[1] == before[1] | {"runnerScaleSetName": "builds"}
    assert document["spec"].keys() >= {"initContainers", "extraContainers", "volumes", "placement"}
