"""What real kinds need of a cluster is reported together, before the first write."""

import re

import pytest

from moorage.engines.kube.api.client import Client
from tests.support import untidy
from tests.support.cli import cli
from tests.support.cluster import eventually
from tests.support.manifests import manifest
from tests.support.upstream import require_charts
from tests.temporal.samples import WEB, temporal


@pytest.mark.long
def test_every_sort_of_lack_is_in_one_answer(empty_cluster, tmp_path, monkeypatch):
    require_charts("temporal-1.6.0", "rook-ceph-v1.20.6", "ceph-csi-drivers-1.0.4")
    cluster = empty_cluster
    cluster.put_namespace("ns")
    cluster.put_secret("db-login", "ns", {"other": "x"})
    documents = [
        temporal(WEB, {"imagePullSecrets": ["absent"]}),
        untidy.clickhouse("ns", container={"storageClass": "fast"}),
        manifest("KubernetesRookCephOperator", "rook", {"createNamespace": True}),
    ]
    cluster.kubectl("create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
    cluster.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=me")
    flags = ("--kubeconfig", cluster.kubeconfig_for("me", tmp_path / "kubeconfig"))
    eventually(lambda: cli("list", *flags).code == 0)
    monkeypatch.setattr(Client, "version", lambda self: "v1.25.0")
    with cluster.unwritten():
        said = " ".join(cli("apply", "--yes", *documents, *flags).expect(1).err.split())
    lacks = (
        "no CRD for ClickHouseInstallation",
        "Secret ns/absent does not exist",
        "Secret ns/db-login has no key pass",
        "StorageClass fast does not exist",
        r"GatewayClass \S+ does not exist",
        r"ClusterIssuer \S+ does not exist",
        "needs Kubernetes 1.",
        "lacks the rights to",
    )
    assert [one for one in lacks if not re.search(one, said)] == [], said
