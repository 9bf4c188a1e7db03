"""Changes to a scale set that is at work, under a stand-in with the real controller's habits."""

import pytest

from moorage.base.objects import annotations_of, dig, labels_of
from tests.github_runners.fleet import IDLE, VERSION, controller_at_work, hurry
from tests.github_runners.manifests import controller
from tests.github_runners.operator_model import BAD_TOKEN, GROUP, MISSING_GROUP
from tests.support.cluster import eventually

BAD = {"github.patToken.token": BAD_TOKEN}
THEIRS = {"github.patToken": None, "github.existingSecretName": "theirs"}
ENFORCE = "pod-security.kubernetes.io/enforce"


@pytest.fixture(scope="module")
def fleet_in(cluster, tmp_path_factory):
    with controller_at_work(cluster, tmp_path_factory.mktemp("proxy")) as make:
        yield make


@pytest.fixture
def fleet(fleet_in, namespace):
    return fleet_in(namespace)


def test_another_group_leaves_one_listener_and_a_misspelt_one_takes_nothing_down(fleet):
    fleet.apply().expect(0)
    fleet.apply({"runnerGroup": "blue"}).expect(0)
    (listener,) = fleet.listeners()
    assert annotations_of(fleet.get("AutoscalingRunnerSet", "ci"))[GROUP] == "blue"
    assert "no runner group found" in fleet.apply({"runnerGroup": MISSING_GROUP}).expect(1).err
    assert fleet.listeners() == [listener]
    fleet.run("destroy", fleet.manifest(), "--delete-data").expect(0)
    assert fleet.listeners() == []
    assert fleet.cluster.get("Namespace", fleet.namespace) is None


def test_an_apply_with_no_changes_removes_a_listener_that_another_tool_orphaned(fleet):
    fleet.apply().expect(0)
    (listener,) = fleet.listeners()
    metadata = {key: listener["metadata"][key] for key in ("namespace", "labels", "finalizers")}
    metadata |= {"name": "orphan", "annotations": {"actions.github.com/values-hash": "earlier"}}
    fleet.cluster.put(listener | {"metadata": metadata})
    fleet.apply().expect(0)
    eventually(lambda: fleet.listeners() == [listener])


def test_a_secret_stays_until_the_runner_that_was_started_with_it_has_gone(fleet):
    fleet.apply(IDLE).expect(0)
    runner = fleet.start_job()
    fleet.cluster.put_secret("theirs", fleet.namespace, {"github_token": "another"})
    assert "ci-github-secret stays for now" in fleet.apply(IDLE | THEIRS).expect(0).text
    fleet.end_job(runner)
    eventually(lambda: len(fleet.cluster.list("EphemeralRunnerSet", fleet.namespace)) == 1)
    fleet.apply(IDLE | THEIRS).expect(0)
    assert fleet.get("Secret", "ci-github-secret") is None


def test_a_renamed_set_keeps_its_rights_until_it_has_cleared_up(fleet):
    fleet.apply(IDLE).expect(0)
    renamed = IDLE | {"runnerScaleSetName": "other"}
    fleet.apply(renamed, "--allow", "ci:rename-scale-set").expect(0)
    assert fleet.cluster.names("AutoscalingRunnerSet", fleet.namespace) == ["other"]
    assert fleet.cluster.names("Role", fleet.namespace) == ["other-gha-rs-manager"]


def test_a_bad_token_fails_the_rotation_and_a_good_one_gets_destroy_past_it(fleet, monkeypatch):
    fleet.apply(IDLE).expect(0)
    hurry(monkeypatch, steady=20)
    assert "its listener" in fleet.apply(IDLE | BAD, "--timeout", "3s").expect(1).err
    assert "Bad credentials" in fleet.run("destroy", fleet.manifest(BAD)).expect(1).err
    fleet.run("destroy", fleet.manifest()).expect(0)
    assert fleet.get("AutoscalingRunnerSet", "ci") is None


def test_a_new_set_fails_with_the_cause_and_destroy_keeps_a_stored_token_that_works(fleet):
    failed = fleet.apply(BAD).expect(1).err
    assert "failed: not registered at GitHub yet. The controller says: 401 Unauthorized" in failed
    fleet.apply(IDLE).expect(0)
    fleet.run("destroy", fleet.manifest(BAD)).expect(0)


def test_runners_whose_pods_are_refused_fail_the_apply_until_the_cause_is_mended(
    fleet, monkeypatch
):
    refused = {"helmValues": {"template": {"spec": {"priorityClassName": "late"}}}}
    assert "the cluster refuses the pods" in fleet.apply(refused).expect(1).err
    # As when the class goes between the plan and the pods.
    monkeypatch.setattr("moorage.engines.kube.review.pods.notices", lambda *given: [])
    assert "its runners cannot start" in fleet.apply(refused).expect(1).err  # with no job yet
    assert "no PriorityClass with name late" in fleet.apply(IDLE | refused).expect(1).err
    eventually(lambda: dig(fleet.runners(), 0, "status", "phase") == "Failed")
    api_version = "scheduling.k8s.io/v1"
    fleet.cluster.put(
        {
            "apiVersion": api_version,
            "kind": "PriorityClass",
            "metadata": {"name": "late"},
            "value": 1,
        }
    )
    fleet.apply(IDLE | refused).expect(0)
    assert [runner["status"]["phase"] for runner in fleet.runners()] == ["Running"]


def test_dind_needs_a_namespace_that_admits_it_and_gets_one_from_us(fleet, fleet_in):
    dind, cluster = IDLE | {"containerMode.type": "DIND"}, fleet.cluster
    cluster.put_namespace(fleet.namespace)
    cluster.kubectl("label", "namespace", fleet.namespace, f"{ENFORCE}=baseline")
    refusal = fleet.apply(dind).expect(1).err
    assert refusal.count("error:") == 1
    assert 'container "dind" must not set securityContext.privileged' in " ".join(refusal.split())
    assert fleet.get("AutoscalingRunnerSet", "ci") is None
    cluster.kubectl(*refusal.partition("kubectl ")[2].splitlines()[0].split())
    fleet.apply(dind).expect(0)
    ours = fleet_in(f"{fleet.namespace}-new")
    ours.apply(dind).expect(0)
    assert labels_of(cluster.get("Namespace", ours.namespace))[ENFORCE] == "privileged"


def test_idle_runners_do_not_hold_up_an_eventual_update_and_busy_ones_do(fleet):
    fleet.run("apply", controller(VERSION | {"flags.updateStrategy": "eventual"})).expect(0)
    try:
        fleet.apply(IDLE).expect(0)
        fleet.apply(IDLE | {"scaling.maxRunners": 7}).expect(0)
        runner, larger = fleet.start_job(), IDLE | {"scaling.maxRunners": 9}
        assert "must end first" in fleet.apply(larger, "--timeout", "3s").expect(1).err
        fleet.end_job(runner)
        fleet.apply(larger).expect(0)
    finally:
        fleet.run("apply", controller(VERSION)).expect(0)
