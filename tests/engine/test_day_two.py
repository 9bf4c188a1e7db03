"""`verify`, `upgrade`, `status` of the whole cluster, `history` and `rollback`."""

import time
from types import SimpleNamespace

import pytest

import moorage
from moorage.base.objects import dig
from tests.engine.demo import demo
from tests.support.cluster import eventually
from tests.support.paths import at
from tests.support.roles import block_pod, fail_pod, start_pod, unstarted_pods
from tests.support.upgrading import upgrade_with_kills


def node(*, check_fails="", cannot_pull=""):
    """A kubelet, on which the check's pod may fail, or pods with a given MESSAGE never start."""

    def role(cluster):
        for pod in unstarted_pods(cluster):
            container = pod["spec"]["containers"][0]
            if container["name"] == "check" and check_fails:
                fail_pod(cluster, pod, f"some earlier line\n{check_fails}\n")
            elif cannot_pull and dig(container, "env", 0, "value") == cannot_pull:
                block_pod(cluster, pod, "ImagePullBackOff", "no such image")
            else:
                start_pod(cluster, pod)

    return role


def light(cluster, namespace):
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "lamp", "namespace": namespace},
        }
    )


def message(cluster, namespace):
    deployment = cluster.get("Deployment", "app", namespace)
    return at([deployment], "Deployment:spec.template.spec.containers[0].env[0].value")


@pytest.fixture
def running(cluster, namespace):
    document = demo(namespace, withChecks=True)
    with cluster.playing(node()):
        cluster.run("apply", "--yes", document).expect(0)
    light(cluster, namespace)
    return document


def test_verify_passes_on_a_seen_success_and_clears_up(cluster, namespace, running):
    with cluster.playing(node()):
        found = cluster.run("verify", "Demo/app", "-n", namespace, "-o", "json").expect(0).json()
        applied = cluster.run("apply", "--yes", "--verify", running, "-o", "json").expect(0).json()
    assert [one["state"] for one in found["verifications"][0]["checks"]] == ["passed"] * 3
    assert applied["verifications"] == found["verifications"]
    assert cluster.names("Job", namespace) == []
    assert "app-verify" not in cluster.names("ConfigMap", namespace)


def test_verify_fails_with_the_cause(cluster, namespace, running):
    with cluster.playing(node(check_fails="the database is down")):
        for verb in (("verify",), ("apply", "--yes", "--verify")):
            text = cluster.run(*verb, running).expect(4).out
            assert "failed   it answers: the database is down" in text
            assert "the lamp" not in text
    assert cluster.names("Job", namespace) == []
    cluster.delete("ConfigMap", "lamp", namespace)
    with cluster.playing(node()):
        assert "the lamp is off" in cluster.run("verify", running, "--timeout", "4").expect(4).out


def test_a_job_that_cannot_tell_is_skipped_and_the_rest_go_on(cluster, running):
    with cluster.playing(node(check_fails="Cannot tell: it is fenced off")):
        (found,) = cluster.run("verify", running, "-o", "json").expect(0).json()["verifications"]
    assert [one["state"] for one in found["checks"]] == ["passed", "skipped", "passed"]
    assert (found["state"], found["checks"][1]["detail"]) == ("skipped", "it is fenced off")


def test_a_job_that_is_not_seen_to_complete_does_not_pass(cluster, namespace, running):
    assert "did not finish in 2 s" in cluster.run("verify", running, "--timeout", "2").expect(4).out

    def sweeper(cluster):
        if cluster.get("Job", "app-verify", namespace):
            cluster.delete("Job", "app-verify", namespace)

    with cluster.playing(sweeper):
        assert "deleted before it was seen" in cluster.run("verify", running).expect(4).out


def test_verify_leaves_someone_elses_object_alone(cluster, namespace, running):
    cluster.put(
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "app-verify", "namespace": namespace},
        }
    )
    assert "is in the way" in cluster.run("verify", running).expect(4).out
    assert "app-verify" in cluster.names("ConfigMap", namespace)


def test_the_sandbox_passes_nothing(cluster, running):
    (found,) = cluster.sandboxed("verify", running, "-o", "json").expect(0).json()["verifications"]
    assert {found["state"], *(one["state"] for one in found["checks"])} == {"skipped"}


@pytest.mark.long
def test_an_upgrade_stops_at_a_failed_check_and_goes_on_from_there(cluster, namespace, running):
    newer = demo(namespace, withChecks=True, version="2.0.0")
    with cluster.playing(node(check_fails="not yet")):
        failed = cluster.run("upgrade", "--yes", newer, "-o", "json").expect(1)
    assert [one["state"] for one in failed.json()["steps"]] == ["failed", "pending"]
    assert "prepare: it answers: not yet" in failed.err
    assert message(cluster, namespace) == "preparing"
    assert "upgrade at step 1 of 2: prepare" in cluster.run("status", "-n", namespace).out
    with cluster.playing(node()):
        outcome = cluster.run("upgrade", "--yes", newer).expect(0)
    assert "1. Demo/app: prepare, then soak for 1s\n  2. Demo/app: go to 2.0.0\n" in outcome.out
    assert message(cluster, namespace) == "hello"
    assert "upgrade at" not in cluster.run("status", "-n", namespace).out
    with cluster.unwritten():
        assert "nothing to upgrade" in cluster.run("upgrade", newer).expect(0).out


@pytest.mark.long
def test_a_failure_while_it_soaks_stops_the_upgrade(cluster, namespace, running, monkeypatch):
    monkeypatch.setattr("moorage.engines.kube.execute.proofs._SOAK_GRACE", 1)
    newer, broken = demo(namespace, version="2.0.0"), []

    def progress(event):
        if event.subject == "soak" and not broken:
            broken.append(event)
            cluster.delete("Deployment", "app", namespace)

    with (
        cluster.playing(node()),
        pytest.raises(moorage.UpgradeFailed, match=r"prepare: .* deleted"),
    ):
        moorage.upgrade(newer, cluster.target, progress=progress)


def test_an_upgrade_that_is_killed_in_every_step_skips_none(cluster, namespace, apply):
    apply(demo(namespace)).expect(0)
    newer = demo(namespace, version="2.0.0")
    shown, finished = upgrade_with_kills(cluster, newer)
    assert shown == finished == ["app: prepare", "app: go to 2.0.0"]
    cluster.run("plan", newer, "--detailed-exitcode").expect(0)


def test_an_upgrade_refuses_other_hazards_and_asks_before_any_write(cluster, namespace, apply):
    apply(demo(namespace)).expect(0)
    with cluster.unwritten():
        refused = cluster.run("upgrade", "--yes", demo(namespace, version="2.0.0", shards=1))
        assert "app:remove-shards" in refused.expect(3).err
        assert (
            "no terminal" in cluster.run("upgrade", demo(namespace, version="2.0.0")).expect(1).err
        )


def test_another_manifest_ends_a_stopped_upgrade(cluster, namespace, running, apply):
    with cluster.playing(node(check_fails="no")):
        cluster.run("upgrade", "--yes", demo(namespace, withChecks=True, version="2.0.0")).expect(1)
    apply(running).expect(0)
    assert "upgrade at" not in cluster.run("status", running).out


def test_status_of_the_cluster_has_the_problems_first(empty_cluster):
    cluster = empty_cluster
    assert cluster.run("status", "--check").expect(4).out == "No installations.\n"
    with cluster.playing(node(cannot_pull="broken")):
        for namespace in ("a", "b", "c", "d", "e"):
            cluster.run("apply", "--yes", demo(namespace, password="in-the-manifest")).expect(0)
        cluster.run("destroy", "--yes", demo("b")).expect(0)
        assert "Next" not in cluster.run("status", "--check").expect(0).out
        cluster.edit(cluster.get("Deployment", "app", "c"), {"spec": {"replicas": 0}})
        cluster.run("apply", "--yes", "--timeout", "3", demo("d", message="broken")).expect(1)
        cluster.edit(
            cluster.get("ConfigMap", "moorage-demo-app", "e"), {"data": {"record.json": "?"}}
        )
        cluster.run("status").expect(0)
        lines = cluster.run("status", "--check").expect(4).out.splitlines()
    heads = [line for line in lines if line.startswith("Demo/")]
    assert [" ".join(line.split()) for line in heads] == [
        "Demo/app in c: unhealthy",
        "Demo/app in d: applying (unfinished)",
        "Demo/app in e: unreadable",
        "Demo/app a 5 ready",
        "Demo/app b destroyed, data kept",
    ]
    text = "\n".join(lines)
    for expected in ("scaled to 0", "no such image", "moorage rollback Demo/app -n d --kubeconfig"):
        assert expected in text
    cluster.run("status", demo("a"), "--check").expect(0)
    found = cluster.run("status", "-n", "c", "-o", "json").json()["installations"]
    assert [(one["namespace"], one["healthy"]) for one in found] == [("c", False)]


def test_watch_shows_each_new_state(cluster, namespace, apply, monkeypatch):
    steps = iter([lambda: None, lambda: apply(demo(namespace))])

    def between_looks(seconds):
        if (step := next(steps, None)) is None:
            raise KeyboardInterrupt
        step()

    monkeypatch.setattr(
        "moorage.cli.terminal.time", SimpleNamespace(sleep=between_looks, strftime=time.strftime)
    )
    text = cluster.run("status", "--watch", "-n", namespace).expect(0).out
    assert (text.count("As of"), text.count("No installations"), text.count("Demo/app in")) == (
        2,
        1,
        1,
    )


def test_a_rollback_applies_the_manifest_before_and_keeps_the_secrets(cluster, namespace, apply):
    def rollback(*flags):
        return cluster.run("rollback", "Demo/app", "-n", namespace, "--yes", "--no-wait", *flags)

    apply(demo(namespace, message="one", password="first-password")).expect(0)
    assert "no earlier revision" in rollback().expect(1).err
    more = {"shards": 3, "helmValues": {"pages": 1}}
    apply(demo(namespace, message="two", password="first-password", **more)).expect(0)
    apply(demo(namespace, message="three", password="second-password", shards=3)).expect(0)
    rollback().expect(0)
    assert message(cluster, namespace) == "two"
    assert cluster.secret("app-password", namespace, "password") == "second-password"
    with cluster.unwritten():
        assert "app:remove-shards" in rollback("--to", "1").expect(3).err
        assert "Its journal has 1, 2, 3, 4" in rollback("--to", "9").expect(1).err
    rollback("--to", "1", "--allow", "app:remove-shards").expect(0)

    outcome = cluster.run("history", demo(namespace), "-o", "json").expect(0)
    revisions = outcome.json()["installations"][0]["revisions"]
    assert [one["manifest"]["spec"]["message"] for one in revisions] == [
        "one",
        "two",
        "three",
        "two",
        "one",
    ]
    assert (revisions[-1]["allowed"], bool(revisions[-1]["user"])) == (["remove-shards"], True)
    text = cluster.run("history", "Demo/app", "-n", namespace).expect(0).out
    assert 'spec.message: "two" -> "three"' in text
    assert "-password" not in text + outcome.out


def test_a_rollback_undoes_an_apply_that_did_not_finish(cluster, namespace, running):
    with cluster.playing(node(cannot_pull="broken")):
        cluster.run("apply", "--yes", "--timeout", "3", demo(namespace, message="broken")).expect(1)
        assert "did not finish" in cluster.run("history", running).out
        cluster.run("rollback", "--yes", running).expect(0)
    assert message(cluster, namespace) == "hello"
    eventually(lambda: cluster.run("status", running, "--check").code == 0)


def test_apply_points_to_upgrade_when_a_version_rises(cluster, namespace, apply):
    advice = "moorage upgrade "
    assert advice not in apply(demo(namespace)).expect(0).err
    assert advice not in cluster.run("plan", demo(namespace, message="other")).expect(0).err
    for command in ("plan", "apply"):  # the second has no terminal to ask on
        assert advice in cluster.run(command, demo(namespace, version="2.0.0")).err
    assert advice not in cluster.run("upgrade", demo(namespace, version="2.0.0")).err
