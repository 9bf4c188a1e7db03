"""What people and their tools do to a cluster behind moorage's back."""

import contextlib
import shlex

from moorage.base.objects import Ref, dig
from tests.support.cluster import eventually
from tests.support.manifests import manifest


def clickhouse(namespace, name="db", **spec):
    """Needs no chart. Apply it with `cluster.sandboxed`."""
    cluster = {"isEnabled": True, "shardCount": 2, "replicaCount": 2}
    usual = {"namespace": namespace, "createNamespace": True, "version": "25.8", "cluster": cluster}
    return manifest("KubernetesClickHouse", name, usual | spec)


def claim(name, namespace, labels=None):
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "50Gi"}}},
    }


def owned_by(owner):
    """A merge patch."""
    link = {key: owner[key] for key in ("apiVersion", "kind")}
    link |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"metadata": {"ownerReferences": [link]}}


def contents(cluster, namespace):
    """Without what Kubernetes makes by itself."""
    return [
        obj
        for obj in cluster.everything()
        if dig(obj, "metadata", "namespace") == namespace
        and obj["metadata"]["name"] not in ("default", "kube-root-ca.crt")
    ]


def fingerprint(cluster, namespace):
    """Differs once an object there has been edited, replaced or deleted."""
    return {
        Ref.of(obj): (
            [obj["metadata"].get(key) for key in ("uid", "labels", "deletionTimestamp")],
            [obj.get(key) for key in ("spec", "data")],
        )
        for obj in contents(cluster, namespace)
    }


def clone(cluster, source, namespace, *, without=()):
    """As a backup tool restores one namespace into another."""
    cluster.put_namespace(namespace)
    for obj in contents(cluster, source):
        kept = {key: obj["metadata"].get(key) for key in ("name", "labels", "annotations")}
        copy = obj | {"metadata": kept | {"namespace": namespace}}
        copy.pop("status", None)
        if obj["kind"] == "Service" and obj["spec"]["clusterIP"] != "None":
            copy["spec"] = {k: v for k, v in obj["spec"].items() if not k.startswith("clusterIP")}
        if obj["kind"] != "Job" and obj["metadata"]["name"] not in without:
            cluster.client.apply(copy, manager="velero")


def follow(cluster, text):
    """Runs the kubectl commands that a message prints."""
    commands = [line for line in text.splitlines() if line.lstrip().startswith("kubectl ")]
    assert commands, text
    for command in commands:
        cluster.kubectl(*shlex.split(command)[1:])


@contextlib.contextmanager
def policy(cluster, namespace, expression, *, action="Deny", operations=("CREATE", "UPDATE")):
    """A policy on one namespace, which says "against the rules" where `expression` fails."""
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace}}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced"}
    constraints = {
        "resourceRules": [rule | {"operations": list(operations)}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    # The probe tells when the policy is in force.
    check = f"object.metadata.name != 'probe' && ({expression})"
    validation = {"expression": check, "message": "against the rules"}
    spec = {"matchConstraints": constraints, "validations": [validation]}
    binding = {"policyName": namespace, "validationActions": [action]}
    cluster.put(
        head | {"kind": "ValidatingAdmissionPolicy", "spec": spec},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )

    def is_in_force():
        command = ["create", "configmap", "probe", "-n", namespace, "--dry-run=server"]
        try:
            cluster.kubectl(*command, "--warnings-as-errors")
        except AssertionError:
            return True
        return False

    eventually(is_in_force)
    yield
    cluster.delete("ValidatingAdmissionPolicyBinding", namespace)
    eventually(lambda: not is_in_force())
