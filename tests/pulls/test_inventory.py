"""The verbs that read serve what another tool has applied, and say who manages it."""

import pytest

from moorage.base.objects import Ref, merge
from moorage.blueprint import Identity
from moorage.results import Installation, ResourceStatus
from tests.pulls import reconcilers
from tests.pulls.changes import CLICKHOUSE, ROOK, example
from tests.support import roles
from tests.support.cluster import eventually
from tests.support.manifests import rendered, with_spec
from tests.support.upstream import real_crds, require_charts

TOOLS = {"flux": "Flux", "argocd": "Argo CD", "pulumi": "Pulumi"}


def deploy(cluster, tool, document, folder):
    if tool != "pulumi":
        return reconcilers.deploy(cluster, tool, [document], folder)
    for obj in rendered(document):
        if obj["kind"] == "Secret":
            obj = obj | {"data": {}, "stringData": dict.fromkeys(obj["data"], "drawn-once")}
        obj = merge(obj, {"metadata": {"annotations": {"pulumi.com/patchForce": "true"}}})
        cluster.client.apply(obj, manager="pulumi-kubernetes-5c0ffee5")
    return None


def temporal(namespace):
    require_charts("temporal-1.6.0")
    return with_spec(example("temporal")[0], {"namespace": namespace})


def only(outcome):
    (found,) = outcome.json()["installations"]
    return found


@pytest.mark.parametrize("tool", TOOLS)
def test_another_tools_installation_is_read_and_judged(cluster, namespace, tool, tmp_path):
    document, manager, here = temporal(namespace), TOOLS[tool], ("-n", namespace)
    deploy(cluster, tool, document, tmp_path)
    assert only(cluster.run("list", *here, "-o", "json"))["manager"] == manager
    served = cluster.run("outputs", document, "--key", "namespace").expect(0)
    assert served.out == f"{namespace}\n"
    assert f"managed by {manager}" in served.err
    down = [
        cluster.run("status", "--check", document).expect(4),
        cluster.run("status", "--check", *here).expect(4),
        cluster.run("history", document).expect(1),
        cluster.run("status", "KubernetesTemporal/temporal", *here).expect(1),
    ]
    assert all(f"managed by {manager}" in outcome.text for outcome in down)
    down.append(cluster.run("verify", document).expect(4))
    assert f"which {manager} manages" in down[-1].out
    assert not any("moorage apply" in outcome.text for outcome in down)
    with cluster.playing(roles.kubelet):
        eventually(lambda: cluster.run("status", "--check", *here).code == 0)
        eventually(lambda: cluster.run("status", "--check", document).code == 0)
    cluster.edit(
        cluster.get("Deployment", "temporal-web", namespace), {"spec": {"replicas": 0}}, "scale"
    )
    assert "scaled to 0" in cluster.run("status", "--check", *here).expect(4).out
    cluster.delete("Service", "temporal-frontend", namespace)
    assert "missing   Service temporal-frontend" in cluster.run("status", document).out


def test_an_operators_object_is_judged_by_its_kinds_rule(cluster, namespace, tmp_path):
    cluster.put(*real_crds("**/*clickhouse*installation*.yaml"))
    document = with_spec(CLICKHOUSE, {"namespace": namespace})
    deploy(cluster, "argocd", document, tmp_path)
    text = cluster.run("status", "--check", "-n", namespace).expect(4).out
    assert "ClickHouseInstallation analytics: no status yet" in text
    cluster.sandboxed("status", "--check", "-n", namespace).expect(0)


def test_pulumis_own_annotations_read_as_no_restart(cluster, namespace):
    cluster.put(*real_crds("**/*clickhouse*installation*.yaml"))
    document = with_spec(CLICKHOUSE, {"namespace": namespace})
    deploy(cluster, "pulumi", document, None)
    assert "restart-keepers" not in cluster.sandboxed("plan", "--hazards-only", document).text


def test_a_chart_that_labels_only_its_pods_is_found(cluster, namespace):
    require_charts("rook-ceph-v1.20.6", "ceph-csi-drivers-1.0.4")
    cluster.put_namespace(namespace)
    for obj in rendered(with_spec(ROOK, {"namespace": namespace})):
        if obj["kind"] == "Deployment":
            cluster.client.apply(obj, manager="argocd-controller")
    eventually(lambda: len(cluster.list("ReplicaSet", namespace)) == 2)
    found = only(cluster.run("status", "--check", "-n", namespace, "-o", "json").expect(4))
    assert (found["kind"], found["manager"]) == ("KubernetesRookCephOperator", "Argo CD")


def test_a_tool_that_carries_on_from_kept_data_is_seen(cluster, namespace, tmp_path):
    document = temporal(namespace)
    for verb in ("apply", "destroy"):
        cluster.sandboxed(verb, "--yes", document).expect(0)
    assert "data kept" in cluster.run("status", "--check", document).expect(4).out
    deploy(cluster, "argocd", document, tmp_path)
    for given in ([document], ["-n", namespace]):
        found = only(cluster.run("status", *given, "-o", "json"))
        assert (found["state"], found["manager"]) == ("applied", "Argo CD")


def test_a_password_in_a_pods_last_words_is_hidden(cluster, namespace, tmp_path):
    document = temporal(namespace)
    deploy(cluster, "pulumi", document, tmp_path)
    pod = eventually(lambda: cluster.get("Pod", "temporal-postgresql-0", namespace))
    roles.block_pod(cluster, pod, "Refused", "drawn-once is wrong")
    for given in ([document], ["-n", namespace]):
        assert "(hidden) is wrong" in cluster.run("status", *given, "-o", "json").out


def test_finding_nothing_to_check_is_no_pass(cluster, namespace):
    assert "No installations." in cluster.run("status", "--check", "-n", namespace).expect(4).out
    unread = ResourceStatus(Ref("apps/v1", "Deployment", "a", "a"), "unchecked", "no right")
    found = Installation(
        identity=Identity("A", "a", "a"), target="", state="applied", resources=(unread,)
    )
    assert found.is_in_trouble
    assert found.health().state == "failed"
