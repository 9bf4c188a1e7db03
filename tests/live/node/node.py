"""Takes every pod of the sandbox, and gives every claim a folder."""

import contextlib
import itertools
import subprocess
import threading
import time
from datetime import UTC, datetime

from moorage.base.objects import dig
from moorage.engines.kube.api.transport import ApiError
from tests.live.node import logs
from tests.live.node.network import Network, address_of
from tests.live.node.pod import Pod

NAME = "test-node"
TICK_SECONDS = 0.3


def _object(api_version, kind, metadata, **body):
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def _limit(folder, size):
    """Makes the folder fill up at a size such as 64Ki."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={size.removesuffix('i')}", "tmpfs", folder]
    subprocess.run(command, check=True)


class Node:
    def __init__(self, cluster, images, folder):
        self.cluster, self.images, self.folder = cluster, images, folder
        self.crashes = []
        """Faults of the node itself."""
        self._pods, self._numbers = {}, itertools.count()
        self._network, self._stop, self._threads = Network(), threading.Event(), []
        self._heartbeat_at = 0

    @contextlib.contextmanager
    def running(self):
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        storage = {"name": "standard", "annotations": default}
        node = _object("v1", "Node", {"name": NAME, "labels": {"kubernetes.io/hostname": NAME}})
        self.cluster.put(
            node,
            _object("storage.k8s.io/v1", "StorageClass", storage, provisioner="moorage.dev/test"),
        )
        status = {
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": logs.ADDRESS}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": logs.PORT}},
        }
        self.cluster.set_status(node, status)
        self._repeat(self._step)
        try:
            with logs.serving_logs(self.cluster.folder, self._container):
                yield self
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join()
            for pod in self._pods.values():
                for container in pod.running():
                    container.kill()
            self._network.update([], [])

    def pods(self, namespace, prefix=""):
        """Those that run and are not being removed."""
        return [
            pod
            for pod in list(self._pods.values())
            if pod.namespace == namespace
            and pod.name.startswith(prefix)
            and pod.running()
            and not pod.is_leaving
        ]

    def address(self, namespace, service):
        return address_of(self.cluster.get("Service", service, namespace))

    def exec(self, namespace, prefix, *command, **options):
        return self.pods(namespace, prefix)[0].running()[0].exec(command, **options)

    def logs(self, lines=4):
        """The end of the log of each container that has not finished well."""
        return "\n".join(
            f"{container.log}\n  {container.state}\n"
            + "".join(f"  {line[:300]}\n" for line in text.splitlines()[-lines:])
            for pod in list(self._pods.values())
            for container in (*pod.init_containers, *pod.containers)
            if container.starts and container.exit_code != 0
            for text in [container.log.read_text(errors="replace")]
        )

    def _container(self, namespace, pod_name, name):
        found = [
            container
            for pod in list(self._pods.values())
            for container in (*pod.init_containers, *pod.containers)
            if (pod.namespace, pod.name, container.spec["name"]) == (namespace, pod_name, name)
        ]
        return found[-1] if found else None

    def _repeat(self, step):
        """In a thread, until it returns False."""

        def loop():
            try:
                while step() is not False and not self._stop.wait(TICK_SECONDS):
                    pass
            except Exception as crash:
                self.crashes.append(crash)
                raise

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _step(self):
        self._heartbeat()
        self._provision()
        live = {obj["metadata"]["uid"]: obj for obj in self.cluster.list("Pod")}
        new = [
            self._pods.setdefault(uid, Pod(self, obj, next(self._numbers)))
            for uid, obj in live.items()
            if uid not in self._pods and self._bind(obj)
        ]
        for uid, pod in list(self._pods.items()):
            if uid in live:
                pod.see(live[uid])
                continue
            pod.is_leaving = True
            if not pod.running():
                del self._pods[uid]
        self._network.update(self.cluster.list("Service"), list(self._pods.values()))
        for pod in new:
            self._repeat(pod.step)

    def _bind(self, obj):
        """A pod on a node is not removed until the node has stopped it."""
        names = {key: obj["metadata"][key] for key in ("name", "namespace", "uid")}
        path = "/api/v1/namespaces/{namespace}/pods/{name}/binding".format(**names)
        try:
            body = _object("v1", "Binding", names, target={"name": NAME})
            self.cluster.client.transport.request("POST", path, body=body)
        except ApiError:
            return False  # it, or its namespace, is being removed
        return True

    def _heartbeat(self):
        if time.monotonic() > self._heartbeat_at:
            self._heartbeat_at = time.monotonic() + 5
            spec = {"renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
            names = {"name": NAME, "namespace": "kube-node-lease"}
            self.cluster.put(_object("coordination.k8s.io/v1", "Lease", names, spec=spec))

    def _provision(self):
        for claim in self.cluster.list("PersistentVolumeClaim"):
            names = {key: claim["metadata"][key] for key in ("name", "namespace", "uid")}
            folder = self.folder / "claims" / names["uid"]
            if folder.exists() or dig(claim, "spec", "storageClassName") != "standard":
                continue
            folder.mkdir(parents=True)
            if dig(claim, "metadata", "ownerReferences", 0, "kind") == "Pod":
                _limit(folder, claim["spec"]["resources"]["requests"]["storage"])
            spec = {
                "storageClassName": "standard",
                "accessModes": claim["spec"]["accessModes"],
                "capacity": claim["spec"]["resources"]["requests"],
                "claimRef": names,
                "hostPath": {"path": str(folder)},
            }
            self.cluster.put(_object("v1", "PersistentVolume", {"name": folder.name}, spec=spec))
