"""Waits, with the test playing the kubelet."""

import moorage
from moorage.blueprint.workloads import is_observed
from tests.engine.demo import demo
from tests.support import roles
from tests.support.cluster import eventually


def test_a_stage_starts_only_once_the_one_before_is_healthy(cluster, namespace):
    seen = []

    def slow_kubelet(cluster):
        if pods := roles.unstarted_pods(cluster):
            seen.append(cluster.get("ConfigMap", "app-extra", namespace))
            if len(seen) > 3:
                roles.start_pod(cluster, pods[0])

    events = []
    with cluster.playing(slow_kubelet):
        moorage.apply(demo(namespace, withExtra=True), cluster.target, progress=events.append)
    assert seen[:4] == [None] * 4
    assert cluster.get("ConfigMap", "app-extra", namespace)
    states = [event.state for event in events if event.subject == f"Deployment {namespace}/app"]
    assert (states[0], states[-1]) == ("waiting", "done")


def test_a_failed_wait_names_the_cause_prunes_nothing_and_heals(cluster, apply, namespace):
    apply(demo(namespace, withExtra=True)).expect(0)
    eventually(lambda: cluster.list("Pod", namespace))
    impatient = ("apply", "--yes", "--timeout", "0.1", demo(namespace, message="bye"))
    cluster.run(*impatient).expect(1)
    eventually(lambda: len(cluster.list("Pod", namespace)) == 2)  # the old and the new
    for pod in cluster.list("Pod", namespace):
        roles.block_pod(cluster, pod, "ImagePullBackOff", "manifest unknown")
    failed = cluster.run(*impatient).expect(1)
    status = cluster.run("status", demo(namespace, message="bye")).expect(0).out
    assert f"Deployment {namespace}/app is not ready after 0.1 s" in failed.err
    assert "container server: ImagePullBackOff: manifest unknown" in failed.err
    assert "message: bye" in failed.out  # outputs, though it failed
    assert "applying (unfinished)" in status
    assert "ImagePullBackOff" in status
    assert cluster.get("ConfigMap", "app-extra", namespace)
    with cluster.playing(roles.kubelet):
        cluster.run("apply", "--yes", demo(namespace, message="bye")).expect(0)
    assert cluster.get("ConfigMap", "app-extra", namespace) is None


def test_an_unchanged_installation_is_still_waited_for(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    eventually(lambda: is_observed(cluster.get("Deployment", "app", namespace)))
    failed = cluster.run("apply", "--timeout", "0.1", demo(namespace)).expect(1)
    assert "0 of 1 pods ready" in failed.err


def test_a_failed_install_hook_gives_its_cause_and_runs_again(cluster, namespace):
    def crashing(cluster):
        for pod in roles.unstarted_pods(cluster):
            roles.fail_pod(cluster, pod, "cannot reach the database")

    hooked = demo(namespace, helmValues={"migration": True})
    with cluster.playing(crashing):
        failed = cluster.run("apply", "--yes", hooked).expect(1)
    assert "exited with 1 (Error): cannot reach the database" in failed.err
    assert cluster.names("Deployment", namespace) == []
    with cluster.playing(roles.kubelet):
        cluster.run("apply", "--yes", hooked).expect(0)
    assert cluster.get("Job", "app-migration", namespace)["status"]["succeeded"] == 1


def test_a_failure_stops_what_depends_on_it_and_nothing_else(cluster, namespace):
    stuck = demo(namespace, "stuck")
    dependant, bystander = (
        demo(namespace, name, withRelease=False) for name in ("dependant", "bystander")
    )
    dependant["metadata"]["relationships"] = [{"name": "stuck"}]
    result = cluster.run(
        "apply", "--yes", "--timeout", "0.1", "-o", "json", dependant, stuck, bystander
    ).expect(1)
    states = {item["name"]: item["state"] for item in result.json()["installations"]}
    assert states == {"stuck": "failed", "dependant": "skipped", "bystander": "applied"}


def test_independent_manifests_run_side_by_side(cluster, namespace):
    def kubelet_that_waits_for_both(cluster):
        if len(cluster.list("Pod", namespace)) == 2:
            roles.kubelet(cluster)

    with cluster.playing(kubelet_that_waits_for_both):
        result = moorage.apply(
            [demo(namespace, "one"), demo(namespace, "two")], cluster.target, timeout=60
        )
    assert result["one"].state == result["Demo/two"].state == "applied"
