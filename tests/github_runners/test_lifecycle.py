"""The controller and its scale sets on a real API server, with the real charts."""

import json

import pytest

from moorage.base.objects import annotations_of, dig, merge
from moorage.components.github_runners.arc import CHART_VERSIONS, set_labels
from moorage.components.github_runners.crds import LISTENER
from moorage.components.github_runners.scale_set.object_kinds.health import health
from tests.github_runners.fleet import commands, hurry
from tests.github_runners.manifests import CACHE, controller, scale_set
from tests.github_runners.operator_model import made, runner_controller
from tests.support import roles
from tests.support.cli import cli
from tests.support.cluster import eventually
from tests.support.manifests import rendered
from tests.support.paths import find
from tests.support.scenes import StaticCluster
from tests.support.upstream import require_charts

OLD, NEW = ({"helmChartVersion": version} for version in reversed(CHART_VERSIONS))


@pytest.fixture(autouse=True)
def charts(monkeypatch):
    hurry(monkeypatch)
    require_charts(
        *(
            f"gha-runner-scale-set{part}-{version}"
            for part in ("", "-controller")
            for version in CHART_VERSIONS
        )
    )


@pytest.fixture
def served(cluster, namespace):
    """A controller in the cluster. `served(changes)` is a scale set in the test's namespace."""
    cluster.run("apply", "--yes", "--no-wait", controller(NEW)).expect(0)
    own = {"namespace": namespace, "github.configUrl": f"https://github.com/{namespace}"}
    return lambda changes=None: scale_set(own | NEW | (changes or {}))


def set_fields(cluster):
    crd = cluster.get("CustomResourceDefinition", "autoscalingrunnersets.actions.github.com")
    return dig(
        crd, "spec", "versions", 0, "schema", "openAPIV3Schema", "properties", "spec", "properties"
    )


def test_a_minor_upgrade_under_live_sets_is_refused_and_its_printed_steps_work(empty_cluster):
    cluster = empty_cluster
    sets = {"persistentVolumes": [CACHE], "containerMode.type": "KUBERNETES_NO_VOLUME"}
    with cluster.playing(roles.kubelet, runner_controller):
        assert (
            "runs-on: ci"
            in cluster.run("apply", "--yes", scale_set(OLD | sets), controller(OLD)).expect(0).out
        )
    assert "runnerScaleSetLabels" not in set_fields(cluster)
    with cluster.unwritten():
        assert (
            "abandon-scale-sets" in cluster.run("destroy", "--yes", controller(OLD)).expect(3).err
        )
        assert (
            "controller-version"
            in cluster.run("apply", "--yes", scale_set(NEW | sets)).expect(3).err
        )
        refusal = (
            cluster.run("apply", "--yes", scale_set(NEW | sets), controller(NEW)).expect(3).err
        )
    cache = cluster.get("PersistentVolumeClaim", "ci-cache", "runners")["metadata"]["uid"]
    drain, idle, wait, remove, upgrade, in_one = commands(refusal)
    assert in_one[:2] == ["moorage", "upgrade"]
    with cluster.playing(roles.kubelet, runner_controller):
        cluster.kubectl(*drain[1:])
        assert cluster.get("AutoscalingRunnerSet", "ci", "runners")["spec"]["maxRunners"] == 0
        cluster.kubectl(*idle[1:])
        cluster.kubectl(*wait[1:])
        cli(*remove[1:], "--yes").expect(0)
        assert cluster.names("ServiceAccount", "runners") == ["default"]  # 0.13 leaks a finalizer
        cluster.run(upgrade[1], "--yes", scale_set(NEW | sets), controller(NEW)).expect(0)
    assert "runnerScaleSetLabels" in set_fields(cluster)
    assert cluster.get("PersistentVolumeClaim", "ci-cache", "runners")["metadata"]["uid"] == cache


@pytest.mark.parametrize("version", CHART_VERSIONS)
@pytest.mark.parametrize(
    "mode",
    [
        {"type": "DEFAULT"},
        {"type": "DIND"},
        {"type": "DIND", "dind": {"mtu": 1400}},
        {"type": "KUBERNETES"},
        {"type": "KUBERNETES_NO_VOLUME"},
    ],
    ids=lambda mode: "-".join(map(str, mode.values())),
)
def test_every_mode_gives_a_set_and_a_pod_that_the_server_accepts(cluster, served, mode, version):
    eventually(lambda: cluster.get("ServiceAccount", "default", "default"))
    pinned = {"helmChartVersion": version}
    objects = rendered(
        [controller(pinned), scale_set(pinned | {"namespace": "default", "containerMode": mode})]
    )
    runner_set = find(objects, "AutoscalingRunnerSet")
    (pod,) = made(cluster.client.apply(runner_set, dry_run=True))
    accepted = cluster.client.apply(
        merge(pod, {"spec": {"serviceAccountName": "default"}}), dry_run=True
    )
    assert accepted["spec"]["containers"][0]["command"] == ["/home/runner/run.sh"]


def test_the_account_comes_from_the_cluster_and_a_wrong_one_is_refused(cluster, served, namespace):
    wrong = served({"controllerServiceAccount": {"name": "arc", "namespace": "arc-system"}})
    assert "which is arc-system/arc-gha-rs-controller" in cluster.run("plan", wrong).expect(1).err
    cluster.run("apply", "--yes", "--no-wait", served()).expect(0)
    assert (
        cluster.get("RoleBinding", "ci-gha-rs-manager", namespace)["subjects"][0]["name"]
        == "arc-gha-rs-controller"
    )


def test_a_new_token_restarts_the_listener_and_never_enters_helm(cluster, served, namespace):
    hashes = set()
    for token in ("first-token", "second-token"):
        cluster.run("apply", "--yes", "--no-wait", served({"github.patToken.token": token})).expect(
            0
        )
        assert cluster.secret("ci-github-secret", namespace, "github_token") == token
        assert token not in cluster.helm("get", "all", "ci", "-n", namespace)
        hashes.add(
            annotations_of(cluster.get("AutoscalingRunnerSet", "ci", namespace))[
                "actions.github.com/values-hash"
            ]
        )
    assert len(hashes) == 2


def test_an_existing_secret_must_hold_a_credential(cluster, served, namespace):
    cluster.put_namespace(namespace)
    cluster.put_secret("theirs", namespace, {"github_app_id": "1"})
    document = served({"github.patToken": None, "github.existingSecretName": "theirs"})
    assert "holds neither github_token nor" in cluster.run("plan", document).expect(1).err


def test_adopting_a_release_with_an_inline_token_leaves_no_finalizer_behind(
    cluster, served, namespace
):
    from moorage.base import environment

    values = {
        "githubConfigUrl": f"https://github.com/{namespace}",
        "githubConfigSecret": {"github_token": "inline-token"},
    }
    chart = next(environment.charts_folder().glob("gha-runner-scale-set-0.14.2*"))
    cluster.helm(
        "install",
        "ci",
        chart,
        "-n",
        namespace,
        "--create-namespace",
        "-f",
        "-",
        stdin=json.dumps(values),
    )
    adopted = cluster.run(
        "apply", "--yes", "--no-wait", "--adopt", served({"containerMode.type": "KUBERNETES"})
    ).expect(0)
    assert "inline-token" not in adopted.text
    assert cluster.get("Secret", "ci-gha-rs-github-secret", namespace) is None
    assert cluster.get("ServiceAccount", "ci-gha-rs-no-permission", namespace) is None


def test_changes_that_lose_a_cache_or_strand_workflows(cluster, served):
    cached = {"persistentVolumes": [CACHE]}
    cluster.run("apply", "--yes", "--no-wait", served(cached)).expect(0)
    changes = {
        "delete-cache": {"persistentVolumes[].name": "renamed"},
        "shrink-volume": {"persistentVolumes[].size": "1Gi"},
        "change-storage-class": {"persistentVolumes[].storageClass": "other"},
        "change-access-modes": {"persistentVolumes[].accessModes": ["ReadWriteOnce"]},
        "rename-scale-set": {"runnerScaleSetName": "other"},
        "move-scale-set": {"github.configUrl": "https://github.com/other"},
    }
    with cluster.unwritten():
        for hazard, change in changes.items():
            refused = cluster.run("apply", "--yes", "-o", "json", served(cached | change)).expect(3)
            assert [
                item["name"] for item in refused.json()["plan"]["installations"][0]["hazards"]
            ] == [hazard]
        narrowed = cluster.run(
            "apply", "--yes", controller(NEW | {"flags.watchSingleNamespace": "elsewhere"})
        )
    assert "abandon-scale-sets" in narrowed.expect(3).err


@pytest.mark.parametrize(
    ("annotations", "phase", "state", "reason"),
    [
        ({}, None, "waiting", "not registered at GitHub"),
        ({"runner-scale-set-id": "1"}, "Running", "waiting", "its listener is not running"),
        (
            {"runner-scale-set-id": "1"},
            "Outdated",
            "failed",
            "no longer serves this runner version",
        ),
    ],
)
def test_a_set_that_merely_exists_is_not_ready(annotations, phase, state, reason):
    runner_set = {
        "metadata": {"name": "ci", "namespace": "runners", "annotations": annotations},
        "status": {"phase": phase},
    }
    verdict = health("arc-system", runner_set, StaticCluster())
    assert verdict.state == state
    assert reason in verdict.reason


@pytest.mark.parametrize(("made_from", "state"), [("old", "waiting"), ("new", "ready")])
def test_the_listener_of_the_earlier_credential_does_not_count(made_from, state):
    def hashed(text):
        return {"actions.github.com/values-hash": text}

    labels = set_labels("runners", "ci") | {
        "app.kubernetes.io/component": "runner-scale-set-listener"
    }
    metadata = {"name": "l", "namespace": "arc", "labels": labels, "annotations": hashed(made_from)}
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    running = StaticCluster(
        [
            {"apiVersion": LISTENER.api_version, "kind": LISTENER.kind, "metadata": metadata},
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": ready},
        ]
    )
    annotations = hashed("new") | {"runner-scale-set-id": "1"}
    runner_set = {"metadata": {"name": "ci", "namespace": "runners", "annotations": annotations}}
    assert health("arc", runner_set, running).state == state
