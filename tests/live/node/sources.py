"""What a pod takes from other objects: variables and volumes."""

import base64
import re

from moorage.base.objects import dig


class CannotStart(Exception):
    """Its arguments are the reason and the message of a waiting container."""


def misconfigured(message):
    return CannotStart("CreateContainerConfigError", message)


def data_of(cluster, kind, name, pod, optional=False):
    obj = cluster.get(kind, name, pod["metadata"]["namespace"])
    if obj is None and not optional:
        raise misconfigured(f"{kind} {name} not found")
    decode = base64.b64decode if kind == "Secret" else str.encode
    return {key: decode(value) for key, value in dig(obj, "data", default={}).items()}


def expand(text, variables):
    """`$(NAME)` is a variable if there is one, and `$$` is `$`."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)",
        lambda found: "$" if found[0] == "$$" else variables.get(found[1], found[0]),
        text,
    )


def _value_from(cluster, pod, source):
    ((way, ref),) = source.items()
    if way == "fieldRef":
        return dig(pod, *ref["fieldPath"].split("."))
    kind = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}[way]
    data = data_of(cluster, kind, ref["name"], pod, ref.get("optional"))
    if ref["key"] in data:
        return data[ref["key"]].decode()
    if ref.get("optional"):
        return None
    raise misconfigured(f"{kind} {ref['name']} has no key {ref['key']}")


def variables_of(cluster, pod, container):
    variables = {}
    for source in container.get("envFrom", ()):
        kind, way = (
            ("Secret", "secretRef") if "secretRef" in source else ("ConfigMap", "configMapRef")
        )
        data = data_of(cluster, kind, source[way]["name"], pod, source[way].get("optional"))
        variables |= {source.get("prefix", "") + key: value.decode() for key, value in data.items()}
    for entry in container.get("env", ()):
        if "valueFrom" not in entry:
            variables[entry["name"]] = expand(entry.get("value", ""), variables)
        elif (value := _value_from(cluster, pod, entry["valueFrom"])) is not None:
            variables[entry["name"]] = value
    return variables


def fill_volumes(cluster, pod, folder):
    """Each volume's folder, by name. Called again, it brings their files up to date."""
    folders = {}
    for volume in pod["spec"].get("volumes", ()):
        claim = dig(volume, "persistentVolumeClaim", "claimName")
        if "ephemeral" in volume:
            claim = f"{pod['metadata']['name']}-{volume['name']}"
        if claim:
            folders[volume["name"]] = _claimed_folder(cluster, pod, claim)
            continue
        folders[volume["name"]] = own = folder / volume["name"]
        own.mkdir(parents=True, exist_ok=True)
        if source := volume.get("secret"):
            data = data_of(cluster, "Secret", source["secretName"], pod, source.get("optional"))
            _write_files(own, data, source)
        elif source := volume.get("configMap"):
            data = data_of(cluster, "ConfigMap", source["name"], pod, source.get("optional"))
            address = pod["status"]["podIP"].encode()
            wildcard = re.compile(rb"(?<![\d.])0\.0\.0\.0(?![\d/])")
            _write_files(own, {k: wildcard.sub(address, v) for k, v in data.items()}, source)
        elif "emptyDir" not in volume and not volume["name"].startswith("kube-api-access-"):
            raise misconfigured(f"the test node has no such kind of volume: {volume}")
    return folders


def _claimed_folder(cluster, pod, name):
    claim = cluster.get("PersistentVolumeClaim", name, pod["metadata"]["namespace"])
    if dig(claim, "status", "phase") != "Bound":
        raise CannotStart("ContainerCreating", f"claim {name} is not bound")
    return cluster.get("PersistentVolume", claim["spec"]["volumeName"])["spec"]["hostPath"]["path"]


def _write_files(folder, data, source):
    for item in source.get("items") or [{"key": key, "path": key} for key in data]:
        if item["key"] not in data:
            raise misconfigured(f"volume {folder.name} finds no key {item['key']}")
        file, content = folder / item["path"], data[item["key"]]
        if not file.exists() or file.read_bytes() != content:
            # A new file takes the old one's place, so that a subPath mount stays as it was.
            file.parent.mkdir(parents=True, exist_ok=True)
            new = folder / ".new"
            new.write_bytes(content)
            new.chmod(item.get("mode", source["defaultMode"]))
            new.replace(file)
