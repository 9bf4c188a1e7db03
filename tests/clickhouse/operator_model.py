"""What the Altinity operator makes of its objects, by the naming rules of release 0.25."""

import copy
import itertools

from moorage.base.objects import annotations_of, dig, labels_of, named
from moorage.blueprint.workloads import is_ready

_KINDS = {
    "ClickHouseInstallation": ("chi", "clickhouse", {"http": 8123, "tcp": 9000}),
    "ClickHouseKeeperInstallation": ("chk", "keeper", {"zk": 2181}),
}


def _object(kind, owner, name, labels, spec):
    metadata = {"name": name, "namespace": owner["metadata"]["namespace"], "labels": labels}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}


def _in_use(obj, reference, collection, replica=0):
    layout = obj["spec"]["configuration"]["clusters"][0]["layout"]
    name = dig(layout, "replicas", replica, "templates", reference) or dig(
        obj, "spec", "defaults", "templates", reference
    )
    template = name and named(dig(obj, "spec", "templates", collection), name)
    assert template or not name, f"the template {name} does not exist"
    return template


def _password_variables(obj):
    users = dig(obj, "spec", "configuration", "users", default={})
    secrets = [value for key, value in users.items() if key.endswith("/password")]
    return [{"name": f"PASSWORD_{index}", **value} for index, value in enumerate(secrets)]


def made(obj):
    """The Service, Pods and claims."""
    if obj["kind"] not in _KINDS:
        return
    short, service, ports = _KINDS[obj["kind"]]
    group, name = obj["apiVersion"].partition("/")[0], obj["metadata"]["name"]
    cluster = obj["spec"]["configuration"]["clusters"][0]
    claim = _in_use(obj, "dataVolumeClaimTemplate", "volumeClaimTemplates")
    service_ports = [{"name": key, "port": port} for key, port in ports.items()]
    yield _object(
        "Service",
        obj,
        f"{service}-{name}",
        {},
        {"selector": {f"{group}/{short}": name}, "ports": service_ports},
    )
    counts = (range(cluster["layout"].get(key, 1)) for key in ("shardsCount", "replicasCount"))
    for shard, replica in itertools.product(*counts):
        host = f"{cluster['name']}-{shard}-{replica}"
        own = {
            short: name,
            "cluster": cluster["name"],
            "shard": shard,
            "replica": replica,
            "ready": "yes",
        }
        labels = labels_of(obj) | {f"{group}/{key}": str(value) for key, value in own.items()}
        pod = _in_use(obj, "podTemplate", "podTemplates", replica)
        spec = _with_shard(copy.deepcopy(pod["spec"]), shard)
        container = spec["containers"][0]
        container["ports"] = [{"name": key, "containerPort": port} for key, port in ports.items()]
        container["env"] = [*container.get("env", ()), *_password_variables(obj)]
        spec["volumes"] = [{"name": f"{short}-{name}-deploy-confd-{host}", "emptyDir": {}}]
        if claim:
            claim_name = f"{claim['name']}-{short}-{name}-{host}-0"
            policy = dig(
                obj, "spec", "defaults", "storageManagement", "reclaimPolicy", default="Delete"
            )
            yield _object(
                "PersistentVolumeClaim",
                obj,
                claim_name,
                labels | {f"{group}/reclaimPolicy": policy},
                claim["spec"],
            )
            spec["volumes"].append(
                {"name": claim["name"], "persistentVolumeClaim": {"claimName": claim_name}}
            )
        made_pod = _object("Pod", obj, f"{short}-{name}-{host}-0", labels | labels_of(pod), spec)
        # The template's name goes into the StatefulSet's, so another name alone replaces the pod.
        annotations = annotations_of(obj) | annotations_of(pod) | {"template": pod["name"]}
        made_pod["metadata"]["annotations"] = annotations
        yield made_pod


def stateful_set(owner, pod):
    """The StatefulSet that makes this pod."""
    metadata, group = pod["metadata"], owner["apiVersion"].partition("/")[0]
    template = {key: metadata[key] for key in ("labels", "annotations")}
    template["name"] = metadata["annotations"]["template"]
    selector = {key: value for key, value in metadata["labels"].items() if key.startswith(group)}
    spec = {
        "replicas": 1,
        "selector": {"matchLabels": selector},
        "template": {"metadata": template, "spec": pod["spec"]},
    }
    made_set = _object("StatefulSet", owner, metadata["name"].removesuffix("-0"), selector, spec)
    link = {key: owner[key] for key in ("apiVersion", "kind")}
    link |= {key: owner["metadata"].get(key) for key in ("name", "uid")}
    made_set["metadata"]["ownerReferences"] = [link]
    return made_set | {"apiVersion": "apps/v1"}


def _with_shard(node, shard):
    if isinstance(node, dict):
        return {key: _with_shard(value, shard) for key, value in node.items()}
    if isinstance(node, list):
        return [_with_shard(item, shard) for item in node]
    return str(shard) if node == "{shard}" else node


def _update_keeper(cluster, wanted, pod):
    """Kubernetes never rolls a pod that is not ready, so the operator makes that one anew."""
    cluster.put(wanted)
    if pod and not is_ready(pod):
        cluster.client.delete(pod)


def comes_to_rest(node):
    """Its status drops empty mappings and lists, so with one it starts the task over for ever."""
    if not isinstance(node, dict | list):
        return True
    return bool(node) and all(map(comes_to_rest, node.values() if isinstance(node, dict) else node))


def altinity_operator(cluster):
    """A role for `cluster.playing`: makes the objects, and reports as the operator does.

    It changes all of a Keeper's StatefulSets at once, and says Completed without waiting for any.
    """
    for kind in _KINDS:
        for obj in cluster.list(kind):
            task = obj["spec"].get("taskID")
            if dig(obj, "status", "normalizedCompleted", "spec", "taskID") == task:
                continue
            assert comes_to_rest(obj["spec"]["templates"])
            for item in made(obj):
                metadata = item["metadata"]
                present = cluster.get(item["kind"], metadata["name"], metadata["namespace"])
                if (kind, item["kind"]) == ("ClickHouseKeeperInstallation", "Pod"):
                    _update_keeper(cluster, stateful_set(obj, item), present)
                elif not present:
                    cluster.put(item)
            listed = [task if kind == "ClickHouseInstallation" else ""]
            status = {
                "status": "Completed",
                "taskIDsCompleted": listed,
                "normalizedCompleted": {"spec": {"taskID": task}},
            }
            cluster.set_status(obj, status)
