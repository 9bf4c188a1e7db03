"""With a stand-in for the kubelet: what waits for what, and how a wait fails."""

import pytest

from moorage.base.objects import dig, labels_of
from tests.support import roles
from tests.support.cluster import eventually
from tests.support.upstream import require_charts
from tests.temporal.samples import CASSANDRA, EMBEDDED_POSTGRESQL, NEW, both_charts, temporal

CAUSE = "pq: password authentication failed"


@pytest.fixture
def document(namespace, version):
    require_charts(f"temporal-{version}")
    registered = {"temporalNamespaces": [{"name": "orders"}]}
    return temporal(EMBEDDED_POSTGRESQL, registered, namespace=namespace, version=version)


def role_of(pod):
    labels = labels_of(pod)
    return labels.get("app.kubernetes.io/component") or labels["app.kubernetes.io/name"]


def waiting_pods(cluster, namespace):
    return [
        pod for pod in roles.unstarted_pods(cluster) if pod["metadata"]["namespace"] == namespace
    ]


@both_charts
def test_secret_then_store_then_schema_then_servers(cluster, document, namespace, version):
    existing = {}

    def kubelet(cluster):
        for pod in waiting_pods(cluster, namespace):
            kinds = ("Secret", "Job", "Deployment")
            existing.setdefault(
                role_of(pod), {kind: cluster.names(kind, namespace) for kind in kinds}
            )
            roles.start_pod(cluster, pod)

    with cluster.playing(kubelet):
        cluster.run("apply", "--yes", document).expect(0)
    assert existing["postgresql"] == {"Secret": ["t-postgresql"], "Job": [], "Deployment": []}
    if version == NEW:  # on 0.x the servers start beside the Job, and crash until it is done
        assert existing["database"]["Deployment"] == []
    assert not any("namespaces" in name for name in existing["history"]["Job"])
    first, *_, last = existing
    assert (first, last) == ("postgresql", "namespaces")


def crash_loop(cluster, pod):
    step = pod["spec"]["initContainers"][0]
    status = {
        "name": step["name"],
        "image": step["image"],
        "imageID": "",
        "ready": False,
        "restartCount": 5,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 1, "reason": "Error", "message": CAUSE}},
    }
    cluster.set_status(pod, {"initContainerStatuses": [status]})


@both_charts
def test_a_failing_schema_job_ends_the_wait_and_running_again_heals(cluster, document, namespace):
    def kubelet(is_broken):
        def role(cluster):
            for pod in waiting_pods(cluster, namespace):
                if dig(pod, "status", "initContainerStatuses"):
                    continue  # it sits out its back-off
                is_schema = role_of(pod) == "database"
                (crash_loop if is_broken and is_schema else roles.start_pod)(cluster, pod)

        return role

    with cluster.playing(kubelet(is_broken=True)):
        failed = cluster.run("apply", "--yes", document).expect(1)
    text = " ".join(failed.text.split())
    assert "container create-default-store keeps failing" in text
    assert CAUSE in text
    assert f"t-frontend.{namespace}.svc.cluster.local:7233" in failed.out
    with cluster.playing(kubelet(is_broken=False)):
        cluster.run("apply", "--yes", document).expect(0)


def test_a_store_that_could_not_start_is_mended_or_named(cluster, namespace):
    require_charts(f"temporal-{NEW}")

    def cassandra(nodes, pool):
        changes = {"cassandraReplicas": nodes, "placement.nodeSelector": {"pool": pool}}
        return temporal(CASSANDRA, changes, namespace=namespace)

    def pool():
        pod = cluster.get("Pod", "t-cassandra-0", namespace)
        return dig(pod, "spec", "nodeSelector", "pool")

    for nodes, name in ((1, "missing"), (1, "mended"), (3, "missing")):
        cluster.sandboxed("apply", "--yes", cassandra(nodes, name)).expect(0)
        eventually(lambda name=name: pool() == name)
    cluster.sandboxed("apply", "--yes", cassandra(3, "mended")).expect(0)
    hint = f"kubectl delete pod -n {namespace} t-cassandra-0"
    eventually(lambda: hint in " ".join(cluster.run("status", cassandra(3, "mended")).text.split()))
