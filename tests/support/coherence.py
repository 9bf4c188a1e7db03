"""Checks that a run's final objects fit together. Each function yields what is wrong."""

import re

from moorage.base.objects import dig, labels_of, named
from moorage.blueprint import NeededObject

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job")


def _walk(node):
    if isinstance(node, dict):
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _walk(child)


def _key(obj):
    return obj["kind"], dig(obj, "metadata", "namespace", default=""), obj["metadata"]["name"]


def pods_of(objects):
    """A Pod for each workload, and the Pods among the objects."""
    for obj in objects:
        if obj["kind"] == "Pod":
            yield obj
        elif obj["kind"] in _WORKLOADS:
            template = obj["spec"]["template"]
            claims = [
                {"name": claim["metadata"]["name"], "emptyDir": {}}
                for claim in obj["spec"].get("volumeClaimTemplates") or ()
            ]
            spec = template["spec"] | {
                "volumes": [*(template["spec"].get("volumes") or ()), *claims]
            }
            metadata = {
                "name": obj["metadata"]["name"],
                "namespace": obj["metadata"]["namespace"],
                "labels": labels_of(template),
            }
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _selected(labels, namespace, candidates):
    return [
        obj
        for obj in candidates
        if obj["metadata"]["namespace"] == namespace and labels.items() <= labels_of(obj).items()
    ]


def _port_names(obj):
    holders = obj["spec"].get("containers") or [obj["spec"]]
    return {port.get("name") for holder in holders for port in holder.get("ports") or ()}


def selectors(objects):
    """Every selector matches, and every port that is named exists there."""
    pods, services = list(pods_of(objects)), [obj for obj in objects if obj["kind"] == "Service"]
    for obj in objects:
        kind, spec = obj["kind"], obj.get("spec") or {}
        if kind == "Service" and spec.get("selector"):
            labels, ports = (
                spec["selector"],
                [port.get("targetPort") for port in spec.get("ports") or ()],
            )
            if spec.get("clusterIP") == "None":  # it forwards nothing: clients dial the pods
                ports = []
        elif (
            kind in (*_WORKLOADS, "PodDisruptionBudget", "PodMonitor", "ServiceMonitor")
            and "selector" in spec
        ):
            endpoints = spec.get("podMetricsEndpoints") or spec.get("endpoints") or ()
            labels, ports = (
                spec["selector"].get("matchLabels", {}),
                [one.get("port") for one in endpoints],
            )
        else:
            continue
        found = _selected(
            labels, obj["metadata"]["namespace"], services if kind == "ServiceMonitor" else pods
        )
        if not found:
            yield f"{_key(obj)} selects nothing"
        for port in ports:
            if (
                found
                and isinstance(port, str)
                and not any(port in _port_names(one) for one in found)
            ):
                yield f"{_key(obj)} names the missing port {port}"


def _pod_references(pod):
    spec = pod["spec"]
    for node in _walk(spec):
        for field, kind in (
            ("secretKeyRef", "Secret"),
            ("configMapKeyRef", "ConfigMap"),
            ("secretRef", "Secret"),
            ("configMapRef", "ConfigMap"),
            ("configMap", "ConfigMap"),
        ):
            if isinstance(node.get(field), dict) and not node[field].get("optional"):
                yield kind, node[field]["name"], node[field].get("key")
        if isinstance(node.get("secret"), dict) and not node["secret"].get("optional"):
            yield "Secret", node["secret"].get("secretName") or node["secret"]["name"], None
        if "persistentVolumeClaim" in node:
            yield "PersistentVolumeClaim", node["persistentVolumeClaim"]["claimName"], None
    yield from (("Secret", item["name"], None) for item in spec.get("imagePullSecrets") or ())
    if spec.get("serviceAccountName") not in (None, "", "default"):
        yield "ServiceAccount", spec["serviceAccountName"], None


def references(objects, blueprints):
    """Every Secret, key, claim, account, volume and backend exists, or is declared as needed."""
    known = {_key(obj): [*(obj.get("data") or ())] for obj in objects}
    for need in (
        need for one in blueprints for need in one.needs if isinstance(need, NeededObject)
    ):
        known.setdefault((need.ref.kind, need.ref.namespace, need.ref.name), []).extend(need.keys)
    for pod in pods_of(objects):
        for kind, name, key in _pod_references(pod):
            keys = known.get((kind, pod["metadata"]["namespace"], name))
            if keys is None or (key and key not in keys):
                yield f"{_key(pod)} refers to the missing {kind} {name} {key or ''}"
        for mount in (
            mount for node in _walk(pod["spec"]) for mount in node.get("volumeMounts") or ()
        ):
            if not named(pod["spec"].get("volumes"), mount["name"]):
                yield f"{_key(pod)} mounts the missing volume {mount['name']}"
    for route in (obj for obj in objects if obj["kind"] == "HTTPRoute"):
        for backend in (
            one for rule in route["spec"]["rules"] for one in rule.get("backendRefs", ())
        ):
            service = next(
                (
                    obj
                    for obj in objects
                    if _key(obj) == ("Service", route["metadata"]["namespace"], backend["name"])
                ),
                None,
            )
            if backend["port"] not in [
                port["port"] for port in dig(service, "spec", "ports", default=[])
            ]:
                yield f"{_key(route)} leads to the missing {backend}"


def outputs(objects, blueprint):
    """Every Service, port, Secret, pod and account that an output names exists."""
    by_key, namespace = {_key(obj): obj for obj in objects}, blueprint.identity.namespace
    kinds = {
        r"service(_name)?$": "Service",
        r"secret[._]name$": "Secret",
        r"^deployment_name$": "Deployment",
        r"^service_account_name$": "ServiceAccount",
        r"^pvc_names$": "PersistentVolumeClaim",
        r"storage_class_names$": "StorageClass",
    }
    needed = {
        (need.ref.kind, need.ref.namespace, need.ref.name)
        for need in blueprint.needs
        if isinstance(need, NeededObject)
    }
    for key, value in blueprint.outputs.items():
        text = str(value)
        wanted = [
            (kind, name, None)
            for pattern, kind in kinds.items()
            if re.search(pattern, key)
            for name in (value if isinstance(value, list) else [value])
            if name
        ]
        wanted += [
            ("Service", *hit)
            for hit in re.findall(rf"([-\w]+)\.{namespace}\.svc[.\w]*:(\d+)", text)
        ]
        wanted += [
            ("Service", *hit) for hit in re.findall(r"(?:service|svc)/(\S+) \d+:(\d+)", text)
        ]
        wanted += [("Secret", name, None) for name in re.findall(r"get secret -n \S+ (\S+)", text)]
        wanted += [
            ("Deployment", name, None) for name in re.findall(r"deploy(?:ment)?/(\S+)", text)
        ]
        wanted += [("Pod", name, None) for name in re.findall(r"exec -it -n \S+ ([-\w]+) ", text)]
        for kind, name, port in wanted:
            where = (kind, "" if kind == "StorageClass" else namespace, name)
            ports = [
                str(one["port"]) for one in dig(by_key.get(where), "spec", "ports", default=[])
            ]
            if (where not in by_key and where not in needed) or (port and port not in ports):
                yield f"output {key} names the missing {kind} {name} {port or ''}"
