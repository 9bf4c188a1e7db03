"""`--engine pulumi` with the real Pulumi against the sandbox, where its plugins are installed."""

import json
import os
import shutil
from pathlib import Path

import pytest

from moorage.base.objects import dig
from moorage.engines.pulumi.stacks import _has_own_backend
from tests.ceph.samples import ceph, rook
from tests.support.upstream import EXAMPLES, require_charts

CLICKHOUSE, TEMPORAL = EXAMPLES / "clickhouse.yaml", EXAMPLES / "temporal.yaml"


@pytest.fixture
def through_pulumi(cluster):
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    for name in ("kubernetes", "random"):
        if not shutil.which(f"pulumi-resource-{name}") and not list(
            home.glob(f"plugins/resource-{name}-v*")
        ):
            pytest.skip(f"Pulumi's {name} plugin is not installed")
    if not shutil.which("pulumi"):
        pytest.skip("the Pulumi CLI is not on PATH")
    return lambda *arguments: cluster.sandboxed(*arguments, "--engine", "pulumi")


def test_clickhouse(cluster, through_pulumi):
    assert "uses the pulumi engine" in through_pulumi("apply", "--yes", CLICKHOUSE).expect(0).err
    password = cluster.secret("analytics-password", "data", "admin-password")
    through_pulumi("plan", "--detailed-exitcode", CLICKHOUSE).expect(0)
    assert (
        through_pulumi("outputs", CLICKHOUSE, "--key", "service").expect(0).out
        == "clickhouse-analytics\n"
    )
    edited = through_pulumi(
        "plan", "--detailed-exitcode", CLICKHOUSE, "--set", "cluster.shardCount=3"
    ).expect(2)
    assert "shardsCount: 2 -> 3" in edited.out
    with cluster.unwritten():
        assert (
            "remove-shards"
            in through_pulumi("apply", "--yes", CLICKHOUSE, "--set", "cluster.shardCount=1")
            .expect(3)
            .err
        )
        assert (
            "rename-cluster"
            in through_pulumi("apply", "--yes", CLICKHOUSE, "--set", "clusterName=other")
            .expect(3)
            .err
        )
        assert (
            "is managed by Pulumi" in cluster.sandboxed("apply", "--yes", CLICKHOUSE).expect(1).err
        )
    fewer = ("apply", "--yes", CLICKHOUSE, "--set", "cluster.shardCount=1")
    cluster.delete("ClickHouseInstallation", "analytics", "data")
    assert "applyset" not in through_pulumi(*fewer).expect(3).text
    through_pulumi("apply", "--yes", CLICKHOUSE).expect(0)
    assert cluster.names("ClickHouseInstallation", "data") == ["analytics"]
    through_pulumi("destroy", "--yes", CLICKHOUSE).expect(0)
    assert cluster.names("ClickHouseInstallation", "data") == []
    assert "data kept" in through_pulumi("status", CLICKHOUSE).out
    with cluster.unwritten():
        assert "remove-shards" in through_pulumi(*fewer).expect(3).err
    through_pulumi("apply", "--yes", CLICKHOUSE).expect(0)
    assert cluster.secret("analytics-password", "data", "admin-password") == password
    assert cluster.get("ConfigMap", "moorage-clickhouse-analytics", "data") is None
    through_pulumi("destroy", "--yes", CLICKHOUSE).expect(0)
    through_pulumi("destroy", "--yes", "--delete-data", CLICKHOUSE).expect(0)
    assert cluster.get("Secret", "analytics-password", "data") is None


def test_temporal(cluster, through_pulumi):
    require_charts("temporal-1.6.0")
    namespace = dig(
        through_pulumi("apply", "--yes", "-o", "json", TEMPORAL).expect(0).json(),
        "installations",
        0,
        "namespace",
    )
    assert any(name.endswith("-frontend") for name in cluster.names("Deployment", namespace))
    through_pulumi("plan", "--detailed-exitcode", TEMPORAL).expect(0)
    through_pulumi("plan", TEMPORAL, "--set", "numHistoryShards=64").expect(3)
    through_pulumi("destroy", "--yes", TEMPORAL).expect(0)
    assert cluster.releases() == {}


def test_ceph(cluster, through_pulumi):
    require_charts("rook-ceph-v1.20.6", "rook-ceph-cluster-v1.20.6", "ceph-csi-drivers-1.0.4")
    operator = rook(crdsEnabled=True, createNamespace=True)
    through_pulumi("apply", "--yes", operator, ceph(createNamespace=True)).expect(0)
    through_pulumi("plan", "--detailed-exitcode", operator, ceph(createNamespace=True)).expect(0)
    retaining = {"blockPools[0].storageClass.reclaimPolicy": "Retain"}
    through_pulumi("apply", "--yes", ceph(retaining)).expect(0)
    assert cluster.get("StorageClass", "block")["reclaimPolicy"] == "Retain"
    smaller = ("apply", "--yes", ceph(retaining, objectStores=[]))
    through_pulumi(*smaller).expect(3)
    through_pulumi(*smaller, "--allow", "ceph:remove-pool").expect(0)
    assert cluster.names("CephObjectStore", "rook-ceph") == []
    through_pulumi("destroy", "--yes", "--delete-data", operator, ceph()).expect(0)
    assert cluster.names("CephCluster", "rook-ceph") == []


@pytest.mark.parametrize(
    ("login", "is_theirs"),
    [("s3://moorage-state", True), ("file:///home/me/.local/share/moorage/pulumi", False)],
)
def test_a_login_is_told_from_moorages_own_backend(login, is_theirs, tmp_path, monkeypatch):
    (tmp_path / "credentials.json").write_text(json.dumps({"current": login}))
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path))
    for name in ("PULUMI_BACKEND_URL", "PULUMI_ACCESS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    assert _has_own_backend() is is_theirs
