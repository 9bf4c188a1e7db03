"""A Pulumi program stops before a newer moorage switches what runs, and a new one just works."""

import re

import pulumi
import pulumi_kubernetes
import pytest

import moorage
from moorage.pulumi import deploy
from tests.support.manifests import manifest, with_spec
from tests.support.upstream import EXAMPLES, require_charts
from tests.translation.under_mocks import run

ALLOW_FROM = "networkPolicy.allowFrom"


def test_workers_are_not_cut_off(cluster, namespace):
    require_charts("temporal-1.6.0")
    spec = {"namespace": namespace, "createNamespace": True, "version": "1.6.0"}
    silent = manifest("KubernetesTemporal", "t", spec)
    config = {"kubernetes:kubeconfig": str(cluster.kubeconfig)}
    release = f"helmrelease-{namespace}-t"

    def with_own_provider():
        text = pulumi.Output.secret(cluster.kubeconfig.read_text())
        provider = pulumi_kubernetes.Provider("theirs", kubeconfig=text)
        deploy(silent, opts=pulumi.ResourceOptions(providers=[provider]))

    assert run(with_own_provider).named(release)
    cluster.sandboxed("apply", "--yes", with_spec(silent, {ALLOW_FROM: "anyone"})).expect(0)
    with cluster.unwritten():
        registered = []
        with pytest.raises(moorage.MoorageError, match="changed-default") as refusal:
            run(with_own_provider, registered=registered)
        assert {item.type for item in registered} <= {
            "pulumi:pulumi:Stack",
            "pulumi:providers:kubernetes",
        }
        with pytest.raises(moorage.MoorageError, match="changed-default"):
            run(lambda: deploy(silent), config)
    values = re.findall(rf"^  spec\.{ALLOW_FROM}: (\S+)$", str(refusal.value), re.MULTILINE)
    assert values == ["anyone", "automatic"]
    for value in values:
        followed = with_spec(silent, {ALLOW_FROM: value})
        assert run(lambda followed=followed: deploy(followed), config).named(release)


def test_a_user_loses_its_rights_only_when_that_is_allowed(cluster, namespace):
    spec = {"namespace": namespace, "createNamespace": True, "users": [{"name": "app"}]}
    running = manifest("KubernetesClickHouse", "db", spec)
    cluster.sandboxed("apply", "--yes", EXAMPLES / "altinity-operator.yaml", running).expect(0)
    revoking = with_spec(running, {"users": [{"name": "app", "grants": []}]})
    config = {"kubernetes:kubeconfig": str(cluster.kubeconfig)}
    with pytest.raises(moorage.MoorageError, match="revoke-all") as refusal:
        run(lambda: deploy(revoking), config)
    allowing = dict(re.findall(r"pulumi config set (\S+) (\S+)", str(refusal.value)))
    assert run(lambda: deploy(revoking), config | allowing).named(
        f"clickhouseinstallation-{namespace}-db"
    )


def test_a_cluster_that_cannot_be_read_only_warns(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(pulumi, "warn", warnings.append)
    config = {"kubernetes:kubeconfig": str(tmp_path / "not-there-yet")}
    stack = run(lambda: deploy(manifest("KubernetesClickHouse", "db")), config)
    assert stack.named("clickhouseinstallation-db-db")
    assert any("moorage plan --hazards-only" in text for text in warnings)
