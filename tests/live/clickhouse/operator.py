"""A role for `cluster.playing`: gives each host of an installation a pod that the node can run."""

import copy
import json

from moorage.base.objects import dig
from moorage.blueprint.workloads import is_ready
from moorage.components.clickhouse.server.observed import Observed
from tests.clickhouse import operator_model

EVERYTHING = ["GRANT ALL ON *.* WITH GRANT OPTION"]


def _objects(obj):
    installation, namespace = Observed(obj), obj["metadata"]["namespace"]
    entries, task = installation.section("users"), obj["spec"]["taskID"]
    names = [key.partition("/")[0] for key in entries if key.endswith("/password")]
    users = {
        name: {
            "variable": f"PASSWORD_{n}",
            "grants": entries.get(f"{name}/grants/query", EVERYTHING),
        }
        for n, name in enumerate(names)
    }
    files = {name.rpartition("/")[2]: text for name, text in installation.section("files").items()}
    config = {"name": f"chi-{installation.ref.name}-{task}", "namespace": namespace}
    data = files | {"users.json": json.dumps(users)}
    yield {"apiVersion": "v1", "kind": "ConfigMap", "metadata": config, "data": data}
    for made in operator_model.made(obj):
        if made["kind"] != "Pod":
            yield made
            continue
        host, spec = installation.host_of(made), made["spec"]
        *_, claim = spec["volumes"]
        own = copy.deepcopy(host.pod_template["spec"].get("volumes", []))
        spec["volumes"] = [*own, claim, {"name": "config", "configMap": {"name": config["name"]}}]
        (container,) = spec["containers"]
        container["volumeMounts"] = [
            *container.get("volumeMounts", ()),
            {"name": claim["name"], "mountPath": "/var/lib/clickhouse"},
            {"name": "config", "mountPath": "/etc/clickhouse-server"},
        ]
        port = int(host.settings.get("tcp_port_secure", 9000))
        container["readinessProbe"] = {"tcpSocket": {"port": port}}
        made["metadata"]["annotations"]["task"] = task
        stateful_set = operator_model.stateful_set(obj, made)
        service = {
            "clusterIP": "None",
            "selector": stateful_set["spec"]["selector"]["matchLabels"],
            "publishNotReadyAddresses": True,  # so that a host has its name before it is ready
        }
        metadata = {"name": host.service, "namespace": namespace}
        yield {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}
        yield stateful_set


def operator(cluster):
    for obj in cluster.list("ClickHouseInstallation"):
        task, installation = obj["spec"]["taskID"], Observed(obj)
        if dig(obj, "status", "taskIDsCompleted") == [task]:
            continue
        cluster.put(*_objects(obj))
        pods = cluster.client.find(installation.made("Pod"))
        ready = [p for p in pods if is_ready(p) and p["metadata"]["annotations"]["task"] == task]
        if len(ready) == len(installation.hosts):
            done = {"taskIDsCompleted": [task], "normalizedCompleted": {"spec": {"taskID": task}}}
            cluster.set_status(obj, done | {"status": "Completed"})
