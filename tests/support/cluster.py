"""A real control plane for tests, and the means to look into it and to act in it."""

import base64
import contextlib
import json
import logging
import os
import subprocess
import threading
import time

import pytest

from moorage import Sandbox, Target
from moorage.base import tools
from moorage.base.objects import Query, Ref, dig
from moorage.blueprint.workloads import custom_resource_definition
from moorage.charts.helm import Helm
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.api.kubeconfig import Kubeconfig
from moorage.engines.kube.api.transport import ApiError, Transport
from tests.support.cli import cli

# Controllers write these on their own.
_RESTLESS = (
    "Event",
    "Endpoints",
    "EndpointSlice",
    "Pod",
    "Node",
    "ReplicaSet",
    "ControllerRevision",
    "IPAddress",
    "ComponentStatus",
)


def eventually(condition, seconds=60):
    """The first truthy value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def running_cluster(folder):
    sandbox = Sandbox(folder)
    try:
        sandbox.up()
        yield Cluster(sandbox)
    finally:
        sandbox.down()


class Cluster:
    def __init__(self, sandbox):
        self.folder = sandbox.folder
        self.kubeconfig = sandbox.kubeconfig
        self.target = Target(kubeconfig=self.kubeconfig)
        self.client = Client(Transport(Kubeconfig(self.kubeconfig).connection("")))

    def run(self, *arguments, **options):
        """moorage with its full behaviour: it waits, and checks what a real cluster must have."""
        return cli(*arguments, "--kubeconfig", self.kubeconfig, **options)

    def sandboxed(self, *arguments, **options):
        """moorage with `--sandbox`."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MOORAGE_SANDBOX", str(self.folder))
            return cli(*arguments, "--sandbox", **options)

    def helm(self, *arguments, stdin=""):
        return self._program(Helm().program, *arguments, stdin=stdin)

    def kubectl(self, *arguments):
        program = tools.locate("kubectl", tools.KUBECTL, suits=lambda path: False)
        return self._program(program, f"--cache-dir={self.folder / 'kubectl'}", *arguments)

    def _program(self, *arguments, stdin=""):
        environment = os.environ | {"KUBECONFIG": str(self.kubeconfig)}
        command = list(map(str, arguments))
        done = subprocess.run(command, env=environment, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def releases(self):
        """Revision by `namespace/name`, as `helm list` has them."""
        listed = json.loads(self.helm("list", "--all-namespaces", "-o", "json"))
        return {f"{item['namespace']}/{item['name']}": int(item["revision"]) for item in listed}

    def _api_version(self, kind):
        for _ in range(2):
            for version in self.client.preferred_versions():
                if self.client.resource(version, kind):
                    return version
            self.client.forget_kinds()
        return "v1"

    def ref(self, kind, name, namespace=""):
        return Ref(self._api_version(kind), kind, name, namespace)

    def get(self, kind, name, namespace=""):
        return self.client.get(self.ref(kind, name, namespace))

    def list(self, kind, namespace="", **labels):
        return self.client.find(Query(self._api_version(kind), kind, namespace, labels=labels))

    def names(self, kind, namespace=""):
        return sorted(obj["metadata"]["name"] for obj in self.list(kind, namespace))

    def secret(self, name, namespace, key):
        return base64.b64decode(self.get("Secret", name, namespace)["data"][key]).decode()

    def put(self, *objects):
        """Applies objects as someone else, and waits until new kinds are served."""
        for obj in objects:
            self.client.apply(obj, manager="someone-else")
        for crd in (obj for obj in objects if obj["kind"] == "CustomResourceDefinition"):
            eventually(lambda crd=crd: self._is_served(crd))

    def _is_served(self, crd):
        self.client.forget_kinds()
        spec = crd["spec"]
        version = next(item["name"] for item in spec["versions"] if item["served"])
        established = (
            custom_resource_definition(self.client.get(Ref.of(crd)), None).state == "ready"
        )
        return established and self.client.resource(
            f"{spec['group']}/{version}", spec["names"]["kind"]
        )

    def put_namespace(self, name):
        self.put({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def put_secret(self, name, namespace, data):
        encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
        self.put(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": namespace},
                "data": encoded,
            }
        )

    def edit(self, obj, patch, subresource=""):
        """A merge patch, as `kubectl edit` would send it."""
        ref = Ref.of(obj)
        path = self.client.resource(ref.api_version, ref.kind).path(ref.namespace, ref.name)
        return json.loads(
            self.client.transport.request(
                "PATCH",
                f"{path}/{subresource}".rstrip("/"),
                query={"fieldManager": "a-controller" if subresource else "kubectl-edit"},
                body=patch,
                headers={"Content-Type": "application/merge-patch+json"},
            )
        )

    def set_status(self, obj, status):
        return self.edit(obj, {"status": status}, "status")

    def delete(self, kind, name, namespace=""):
        self.client.delete(self.get(kind, name, namespace))
        eventually(lambda: self.get(kind, name, namespace) is None)

    def everything(self):
        self.client.forget_kinds()
        queries = [
            Query(resource.api_version, resource.kind)
            for version in self.client.preferred_versions()
            for resource in self.client.resources(version)
            if "list" in resource.verbs and resource.kind not in _RESTLESS
        ]
        found = [obj for objects in self.client.each(self.client.find, queries) for obj in objects]
        return [obj for obj in found if dig(obj, "metadata", "namespace") != "kube-system"]

    def _versions(self):
        def version(obj):
            metadata = obj["metadata"]
            if "status" not in obj:
                return metadata["resourceVersion"]
            return metadata["uid"], metadata.get("labels"), obj.get("spec")

        byproducts = ("default", "kube-root-ca.crt")
        return {
            Ref.of(obj): version(obj)
            for obj in self.everything()
            if obj["metadata"]["name"] not in byproducts
        }

    @contextlib.contextmanager
    def unwritten(self):
        """Fails if the block leaves any object changed, or so much as takes a lock."""
        before = self._versions()
        with request_log() as lines:
            yield
        harmless = ("GET ", "helm template", "dryRun=All", "selfsubjectaccessreviews")
        assert [line for line in lines if not any(mark in line for mark in harmless)] == []
        assert self._versions() == before

    def kubeconfig_for(self, user, file):
        """The admin's kubeconfig, acting as a user who has only what bindings give them."""
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = user
        file.write_text(json.dumps(config))
        return file

    @contextlib.contextmanager
    def playing(self, *roles):
        """Calls each `role(cluster)` over and over in the background, as a controller would run."""
        stop, crashes = threading.Event(), []

        def loop():
            while not stop.wait(0.1):
                for role in roles:
                    try:
                        role(self)
                    except ApiError:
                        continue  # the object changed or went: the next round sees it
                    except Exception as crash:
                        crashes.append(crash)
                        return

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        if crashes:
            raise crashes[0]


@contextlib.contextmanager
def request_log():
    """The requests and Helm commands that this process makes, as `--verbose` shows them."""
    lines, logger = [], logging.getLogger("moorage")
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield lines
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
