"""What others do to an installation is noticed, and is mended or left alone as it should be."""

import random

import pytest

from moorage.base.objects import dig
from tests.engine.demo import demo
from tests.support import roles, untidy
from tests.support.cli import cli
from tests.support.proxy import Drop, Proxy, Refuse

HOOKED = {"helmValues": {"migration": True}}


def statuses(cluster, *source):
    (found,) = cluster.run("status", *source, "-o", "json").expect(0).json()["installations"]
    return {f"{one['kind']}/{one['name']}": one for one in found["resources"]}


def test_a_deleted_object_that_the_chart_makes_as_a_hook_comes_back(cluster, apply, namespace):
    with cluster.playing(roles.kubelet):
        apply(demo(namespace, **HOOKED)).expect(0)
    cluster.run("plan", "--detailed-exitcode", demo(namespace, **HOOKED)).expect(0)
    cluster.delete("ConfigMap", "app-scripts", namespace)
    assert (
        statuses(cluster, demo(namespace, **HOOKED))["ConfigMap/app-scripts"]["state"] == "missing"
    )
    assert (
        "+ ConfigMap app-scripts (drift: deleted)" in apply(demo(namespace, **HOOKED)).expect(0).out
    )
    assert cluster.get("ConfigMap", "app-scripts", namespace)
    cluster.run("plan", "--detailed-exitcode", demo(namespace, **HOOKED)).expect(0)


def test_status_shows_a_failed_job(cluster, apply, namespace):
    def failing(cluster):
        for pod in roles.unstarted_pods(cluster):
            if pod["metadata"]["namespace"] == namespace:
                roles.fail_pod(cluster, pod, "no such table")

    with cluster.playing(failing):
        apply(demo(namespace, **HOOKED)).expect(1)
    job = statuses(cluster, "Demo/app", "-n", namespace)["Job/app-migration"]
    assert job["state"] == "failed" and "no such table" in job["reason"]


def test_status_by_name_sees_drift_though_the_record_has_no_password(cluster, apply, namespace):
    apply(demo(namespace, password="as-written")).expect(0)
    cluster.edit(
        cluster.get("Secret", "app-password", namespace), {"stringData": {"password": "edited"}}
    )
    cluster.edit(cluster.get("Deployment", "app", namespace), {"spec": {"replicas": 5}})
    drift = statuses(cluster, "Demo/app", "-n", namespace)["Deployment/app"]["drift"]
    assert {"path": "spec.replicas", "before": 5, "after": 1} in drift


@pytest.mark.parametrize(("kind", "name"), [("Deployment", "app"), ("StatefulSet", "app-store")])
def test_replicas_are_left_to_an_autoscaler(cluster, apply, namespace, kind, name):
    def replicas():
        return cluster.get(kind, name, namespace)["spec"]["replicas"]

    def scale(count):
        cluster.kubectl("scale", kind, name, "-n", namespace, f"--replicas={count}")

    document = demo(namespace, storePolicy="Parallel")
    apply(document).expect(0)
    cluster.kubectl("autoscale", kind, name, "-n", namespace, "--min=1", "--max=9")
    scale(4)
    assert "left to" in " ".join(
        cluster.run("plan", "--detailed-exitcode", document).expect(0).err.split()
    )
    document["spec"]["message"], document["metadata"]["labels"] = "changed", {"also": "changed"}
    apply(document).expect(0)
    assert replicas() == 4
    scale(0)  # which turns an autoscaler off
    apply(document).expect(0)
    assert replicas() == 1


@pytest.mark.parametrize("seed", range(2))
def test_a_run_gets_through_with_a_tenth_of_its_requests_spoilt(cluster, namespace, tmp_path, seed):
    dice = random.Random(seed)
    faults = [
        Drop(),
        Refuse(503, "ServiceUnavailable", "busy"),
        Refuse(500, "InternalError", "oops"),
    ]
    document = demo(namespace, helmValues={"pages": 30})
    with Proxy(cluster, tmp_path) as proxy:
        proxy.spoil = lambda request: dice.choice(faults) if dice.random() < 0.1 else None
        cli("apply", "--yes", "--no-wait", document, "--kubeconfig", proxy.kubeconfig).expect(0)
    cluster.run("plan", "--detailed-exitcode", document).expect(0)


def test_an_emoji_arrives_as_it_was_written(cluster, apply, namespace):
    text = "ship it \N{ROCKET} caf\N{LATIN SMALL LETTER E WITH ACUTE} \u2028"
    document = demo(namespace, withExtra=True, message=text)
    document["metadata"]["annotations"] = {"note": text}
    apply(document).expect(0)
    assert cluster.get("ConfigMap", "app-extra", namespace)["data"] == {"message": text}
    pod = dig(cluster.get("Deployment", "app", namespace), "spec", "template", "spec")
    assert pod["containers"][0]["env"][0]["value"] == text
    cluster.run("plan", "--detailed-exitcode", document).expect(0)


def test_the_servers_warnings_are_in_the_plan(cluster, namespace):
    cluster.put_namespace(namespace)
    with untidy.policy(cluster, namespace, "object.kind != 'Deployment'", action="Warn"):
        shown = " ".join(cluster.run("plan", demo(namespace)).expect(0).err.split())
    assert (
        f"the cluster warns of Deployment {namespace}/app" in shown and "against the rules" in shown
    )


def test_a_warning_that_no_dry_run_could_give_is_in_the_result(cluster, apply, namespace):
    document = demo(namespace, withRelease=False)
    document["metadata"]["annotations"] = {"volume.beta.kubernetes.io/storage-class": "old"}
    assert "the cluster warns of PersistentVolumeClaim" in " ".join(
        apply(document).expect(0).err.split()
    )


@pytest.mark.long
def test_a_manifest_stops_a_workload_whatever_its_autoscaler_says(cluster, apply, namespace):
    apply(demo(namespace)).expect(0)
    cluster.kubectl("autoscale", "Deployment", "app", "-n", namespace, "--min=1", "--max=9")
    apply(demo(namespace, helmValues={"server": {"replicaCount": 0}})).expect(0)
    assert cluster.get("Deployment", "app", namespace)["spec"]["replicas"] == 0
