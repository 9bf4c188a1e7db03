"""Concurrent runs, dead runs and interrupts."""

import base64
import gzip
import json
import signal
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from moorage.engines.kube.helm.storage import StoredRevision, read_history
from moorage.engines.kube.plan import objections
from moorage.engines.kube.state import lock
from tests.engine.demo import demo, start, written
from tests.support import roles
from tests.support.cluster import eventually

HOOKED = {"helmValues": {"migration": True}}


def hold_lock(cluster, namespace, seconds, clock_error=timedelta(hours=1)):
    cluster.put_namespace(namespace)
    renewed = (datetime.now(UTC) + clock_error).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {
        "holderIdentity": "ci@another-host",
        "leaseDurationSeconds": seconds,
        "renewTime": renewed,
    }
    cluster.put(
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": "moorage-demo-app", "namespace": namespace},
            "spec": spec,
        }
    )


def blocked_in_helm(cluster, namespace, folder):
    """A run whose Helm waits for a hook that no kubelet starts."""
    process = start(
        "apply",
        "--yes",
        written(folder, demo(namespace, **HOOKED)),
        "--kubeconfig",
        cluster.kubeconfig,
    )
    eventually(lambda: cluster.get("Job", "app-migration", namespace))
    return process


def heals(cluster, namespace):
    with cluster.playing(roles.kubelet):
        cluster.run("apply", "--yes", demo(namespace, **HOOKED)).expect(0)
    return read_history(cluster.client, "app", namespace).latest.status == "deployed"


def test_a_second_run_gives_up_naming_the_holder(cluster, apply, namespace):
    hold_lock(cluster, namespace, 600)
    assert (
        "locked by ci@another-host" in apply(demo(namespace), "--lock-timeout", "0.5").expect(1).err
    )
    assert cluster.names("Secret", namespace) == []


def test_a_lock_that_is_not_renewed_frees_itself(cluster, apply, namespace):
    hold_lock(cluster, namespace, 1)
    assert (
        "lock: held by ci@another-host" in apply(demo(namespace, withRelease=False)).expect(0).err
    )
    assert cluster.names("Lease", namespace) == []


def test_a_run_that_cannot_renew_its_lock_stops_writing(cluster, apply, namespace, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_EVERY", 600)
    monkeypatch.setattr(lock, "GIVE_UP_AFTER", 0)
    assert "could not be renewed" in apply(demo(namespace, withRelease=False)).expect(1).err
    assert cluster.names("Secret", namespace) == []


def test_a_run_claims_its_lock_for_longer_than_it_writes_unrenewed(cluster, namespace):
    claimed = set()

    def kubelet(cluster):
        if lease := cluster.get("Lease", "moorage-demo-app", namespace):
            claimed.add(lease["spec"]["leaseDurationSeconds"])
            roles.kubelet(cluster)

    with cluster.playing(kubelet):
        cluster.run("apply", "--yes", demo(namespace)).expect(0)
    (seconds,) = claimed
    assert lock.GIVE_UP_AFTER < seconds <= 30


def test_a_live_holder_whose_clock_is_behind_keeps_its_lock(cluster, apply, namespace):
    def renew(cluster):
        hold_lock(cluster, namespace, 600, clock_error=timedelta(hours=-1))

    renew(cluster)
    with cluster.playing(renew):
        refused = apply(demo(namespace), "--lock-timeout", "0").expect(1)
    assert "locked by ci@another-host" in refused.err


@pytest.mark.parametrize("shards", [2, 3], ids=["nothing to change", "a change"])
def test_an_old_lock_is_waited_out_however_short_the_timeout(cluster, apply, namespace, shards):
    apply(demo(namespace, withRelease=False)).expect(0)
    hold_lock(cluster, namespace, 1, clock_error=timedelta(hours=-1))
    apply(demo(namespace, withRelease=False, shards=shards), "--lock-timeout", "0").expect(0)
    assert cluster.names("Lease", namespace) == []


def test_a_run_that_loses_its_lock_stops_writing(cluster, namespace, monkeypatch):
    def thief(cluster):
        lease = cluster.get("Lease", "moorage-demo-app", namespace)
        if lease and cluster.list("Pod", namespace):
            cluster.edit(lease, {"spec": {"holderIdentity": "a thief"}})

    monkeypatch.setattr(lock, "RENEW_EVERY", 0.05)
    with cluster.playing(thief):
        stopped = cluster.run("apply", "--yes", demo(namespace, withExtra=True)).expect(1)
    assert "the lock was lost: a thief has it now" in stopped.err
    assert cluster.get("ConfigMap", "app-extra", namespace) is None
    assert (
        cluster.get("Lease", "moorage-demo-app", namespace)["spec"]["holderIdentity"] == "a thief"
    )


@pytest.mark.long
def test_ten_applies_at_once_leave_one_consistent_installation(cluster, namespace, tmp_path):
    files = [
        written(tmp_path, demo(namespace, message=f"m{n % 2}", withExtra=True), name=f"{n}.yaml")
        for n in range(10)
    ]
    processes = [
        start("apply", "--yes", "--no-wait", file, "--kubeconfig", cluster.kubeconfig)
        for file in files
    ]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 10, outputs
    assert sum(f"Secret {namespace}/app-password: " in output for output in outputs) == 1
    winner = cluster.run("outputs", files[0], "--key", "message").out.strip()
    cluster.run(
        "plan", "--detailed-exitcode", demo(namespace, message=winner, withExtra=True)
    ).expect(0)
    assert cluster.names("Lease", namespace) == []


def test_helm_dies_with_a_killed_run_and_the_next_run_heals_its_release(
    cluster, namespace, tmp_path
):
    process = blocked_in_helm(cluster, namespace, tmp_path)
    (helm,) = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()
    eventually(lambda: not helm.is_running() or helm.status() == psutil.STATUS_ZOMBIE)
    assert read_history(cluster.client, "app", namespace).latest.status == "pending-install"
    assert heals(cluster, namespace)


@pytest.mark.parametrize(
    "interrupt", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name
)
def test_an_interrupt_stops_cleanly_and_says_where_things_stand(
    cluster, namespace, tmp_path, interrupt
):
    process = blocked_in_helm(cluster, namespace, tmp_path)
    process.send_signal(interrupt)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 1
    assert "Demo/app: interrupted" in output
    assert "Running the same command again" in output
    assert "Traceback" not in output
    assert cluster.names("Lease", namespace) == []
    assert heals(cluster, namespace)


def put_pending_revision(cluster, namespace):
    """What another Helm stores when it starts an upgrade."""
    first = cluster.get("Secret", "sh.helm.release.v1.app.v1", namespace)
    release = StoredRevision(first).payload | {"version": 2}
    release["info"]["status"] = "pending-upgrade"
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode())))
    labels = first["metadata"]["labels"] | {"version": "2", "status": "pending-upgrade"}
    metadata = {"name": "sh.helm.release.v1.app.v2", "namespace": namespace, "labels": labels}
    cluster.put(first | {"metadata": metadata, "data": {"release": packed.decode()}})


def test_someone_elses_young_pending_revision_is_left_alone(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    put_pending_revision(cluster, namespace)
    with cluster.unwritten():
        assert "another Helm may still be at work" in apply(demo(namespace)).expect(1).err


def test_the_times_are_those_that_the_manual_gives():
    assert (lock.RENEW_EVERY, lock.GIVE_UP_AFTER, lock.DURATION) == (3, 14, 20)
    assert objections.PENDING_PATIENCE == 15 * 60


@pytest.mark.long
def test_the_lock_of_a_dead_process_on_this_machine_is_taken_at_once(
    cluster, apply, namespace, tmp_path
):
    process = blocked_in_helm(cluster, namespace, tmp_path)
    process.kill()
    process.communicate()
    lease = cluster.get("Lease", "moorage-demo-app", namespace)
    renewed = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    cluster.edit(lease, {"spec": {"leaseDurationSeconds": 600, "renewTime": renewed}})
    with cluster.playing(roles.kubelet):
        apply(demo(namespace, **HOOKED), "--lock-timeout", "0").expect(0)


@pytest.mark.long
def test_an_old_pending_revision_is_cleared_without_touching_workloads(
    cluster, apply, namespace, monkeypatch
):
    def workload():
        live = cluster.get("Deployment", "app", namespace)
        return live["metadata"]["uid"], live["spec"]

    apply(demo(namespace)).expect(0)
    before = workload()
    put_pending_revision(cluster, namespace)
    monkeypatch.setattr(objections, "PENDING_PATIENCE", 0)
    apply(demo(namespace)).expect(0)
    assert read_history(cluster.client, "app", namespace).latest.status == "deployed"
    assert workload() == before
