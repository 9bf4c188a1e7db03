"""Few rights are enough, and missing ones give one clear message."""

import pytest

from tests.engine.demo import demo
from tests.support.cli import cli
from tests.support.cluster import eventually

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def user(cluster, namespace, tmp_path):
    """`user(rules)` gives the flags of someone with these rights in the namespace alone."""

    def make(*rules):
        cluster.put_namespace(namespace)
        metadata = {"name": "user", "namespace": namespace}
        listed = [
            {"apiGroups": ["*"], "resources": resources, "verbs": verbs}
            for resources, verbs in rules
        ]
        cluster.put(
            {"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": listed},
            {
                "apiVersion": f"{RBAC}/v1",
                "kind": "RoleBinding",
                "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "user"},
                "subjects": [{"apiGroup": RBAC, "kind": "User", "name": namespace}],
            },
        )
        flags = ("--kubeconfig", cluster.kubeconfig_for(namespace, tmp_path / "kubeconfig"))
        eventually(lambda: cli("list", "-n", namespace, *flags).code == 0)
        return flags

    return make


def test_rights_to_one_namespace_are_enough(cluster, namespace, user):
    flags = user((["*"], ["*"]))
    cli("apply", "--yes", "--no-wait", demo(namespace), *flags).expect(0)
    cli("plan", "--detailed-exitcode", demo(namespace), *flags).expect(0)
    cli("destroy", "--yes", "--delete-data", demo(namespace), *flags).expect(0)
    assert cluster.names("Secret", namespace) == []


def test_helm_acts_as_the_same_user(cluster, namespace, user, monkeypatch):
    monkeypatch.setenv("HELM_KUBEASUSER", "someone-else")
    monkeypatch.setenv("HELM_KUBECONTEXT", "elsewhere")
    monkeypatch.setenv("HELM_DRIVER", "configmap")
    cli("apply", "--yes", "--no-wait", demo(namespace), *user((["*"], ["*"]))).expect(0)
    assert cluster.get("Secret", "sh.helm.release.v1.app.v1", namespace)


def test_plan_works_for_a_reader_who_may_not_see_secrets(apply, namespace, user):
    flags = user(
        (
            ["configmaps", "deployments", "persistentvolumeclaims", "serviceaccounts"],
            ["get", "list"],
        )
    )
    apply(demo(namespace)).expect(0)
    same = cli("plan", "--detailed-exitcode", demo(namespace), *flags).expect(0)
    assert f"no right to read Secret {namespace}/app-password: went unchecked" in same.err
    assert "stored release app went unchecked" in same.err
    assert (
        "hello -> bye"
        in cli("plan", "--detailed-exitcode", demo(namespace, message="bye"), *flags).expect(2).out
    )
    cli("plan", demo(namespace, shards=1), *flags).expect(3)


def test_missing_rights_are_listed_together_before_any_write(cluster, namespace, user):
    flags = user((["*"], ["get", "list"]), (["configmaps", "secrets"], ["*"]))
    with cluster.unwritten():
        failed = cli("apply", "--yes", demo(namespace), *flags).expect(1)
    (message,) = (line for line in failed.err.splitlines() if line.startswith("error"))
    for resource in ("leases.coordination.k8s.io", "deployments.apps", "persistentvolumeclaims"):
        assert f"{resource} in {namespace}" in message


def test_no_rights_at_all_give_one_message(cluster, namespace, tmp_path):
    flags = ("--kubeconfig", cluster.kubeconfig_for("nobody", tmp_path / "kubeconfig"))
    failed = cli("apply", "--yes", demo(namespace, "one"), demo(namespace, "two"), *flags).expect(1)
    (message,) = failed.err.splitlines()
    assert message.startswith("error: missing rights:")
    assert 'User "nobody" cannot get' in message


def test_preflight_names_all_that_is_missing_at_once(cluster, apply, namespace):
    cluster.put_namespace(namespace)
    cluster.put_secret("theirs", namespace, {"other": "x"})
    documents = [
        demo(namespace, "one", password={"secretRef": {"name": "absent", "key": "pw"}}),
        demo(namespace, "two", password={"secretRef": {"name": "theirs", "key": "pw"}}),
        demo("nowhere", "three", createNamespace=False),
    ]
    with cluster.unwritten():
        failed = apply(*documents).expect(1).err
    assert f"Secret {namespace}/absent does not exist" in failed
    assert "has no key pw. Its keys are other" in failed
    assert (
        "the namespace nowhere does not exist. Create it, or set spec.createNamespace: true"
        in failed
    )
    assert "warning" in cluster.sandboxed("apply", "--yes", documents[0]).expect(0).err
