"""One pod, from its first init container to its removal."""

import contextlib
import time

from moorage.base.objects import Ref
from moorage.engines.kube.api.transport import ApiError
from tests.live.node import sources
from tests.live.node.container import Container, now

REFRESH_SECONDS = 3


class Pod:
    def __init__(self, node, obj, number):
        self.cluster, self.images = node.cluster, node.images
        self.name, self.namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
        self.address = f"127.1.{number // 250}.{number % 250 + 1}"
        self.localhost = f"127.2.{number // 250}.{number % 250 + 1}"
        self.folder = node.folder / "pods" / f"{self.namespace}.{self.name}.{number}"
        self.folder.mkdir(parents=True)
        self.hosts = self.folder / "hosts"
        self.hosts.touch()
        self.see(obj)
        policy = obj["spec"]["restartPolicy"]
        self.init_containers = [
            Container(self, spec, "Never" if policy == "Never" else "OnFailure")
            for spec in obj["spec"].get("initContainers", ())
        ]
        self.containers = [Container(self, spec, policy) for spec in obj["spec"]["containers"]]
        self.is_ready = False
        self._started, self._since, self._reported, self._refresh_at = now(), {}, None, 0

    def see(self, obj):
        self.obj = obj | {"status": {"podIP": self.address}}
        self.is_leaving = "deletionTimestamp" in obj["metadata"]

    def running(self):
        return [one for one in (*self.init_containers, *self.containers) if one.process]

    def fill_volumes(self):
        return sources.fill_volumes(self.cluster, self.obj, self.folder / "volumes")

    def step(self):
        """False once the pod is gone."""
        if self.is_leaving:
            for container in self.running():
                container.restart_policy = "Never"
                container.stop()
                container.step()
        else:
            pending = [one for one in self.init_containers if one.exit_code != 0]
            for container in pending[:1] or self.containers:
                container.step()
            if self.running() and time.monotonic() > self._refresh_at:
                self._refresh_at = time.monotonic() + REFRESH_SECONDS
                with contextlib.suppress(sources.CannotStart):  # it keeps the files that it has
                    self.fill_volumes()
        try:
            self._report()
            if self.is_leaving and not self.running():
                options = {"gracePeriodSeconds": 0, "preconditions": self._uid()}
                self.cluster.client.transport.request("DELETE", self.path, body=options)
                return False
        except ApiError as problem:
            if problem.status not in (404, 409, 422):  # it is gone, or its name is another's
                raise
            self.is_leaving = True
            return bool(self.running())
        return True

    @property
    def path(self):
        ref = Ref.of(self.obj)
        return f"/api/v1/namespaces/{ref.namespace}/pods/{ref.name}"

    def _uid(self):
        return {"uid": self.obj["metadata"]["uid"]}

    def _phase(self):
        codes = [one.exit_code for one in self.containers]
        if None not in codes:
            return "Failed" if any(codes) else "Succeeded"
        if any(one.exit_code for one in self.init_containers):
            return "Failed"
        if self.is_leaving and not self.running():
            return "Failed"
        return "Running" if all(one.starts for one in self.containers) else "Pending"

    def _report(self):
        statuses = [one.status() for one in self.containers]
        self.is_ready = all(status["ready"] for status in statuses) and not self.is_leaving
        truths = {
            "PodScheduled": True,
            "Initialized": all(one.exit_code == 0 for one in self.init_containers),
            "ContainersReady": self.is_ready,
            "Ready": self.is_ready,
        }
        self._since = {pair: self._since.get(pair, now()) for pair in truths.items()}
        status = {
            "phase": self._phase(),
            "podIP": self.address,
            "podIPs": [{"ip": self.address}],
            "startTime": self._started,
            "conditions": [
                {"type": kind, "status": str(truth), "lastTransitionTime": since}
                for (kind, truth), since in self._since.items()
            ],
            "initContainerStatuses": [one.status() for one in self.init_containers],
            "containerStatuses": statuses,
        }
        if status != self._reported:
            self.cluster.edit(self.obj, {"metadata": self._uid(), "status": status}, "status")
            self._reported = status
