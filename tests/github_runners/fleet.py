"""A controller at work in the sandbox, and the means to act on one scale set as its user would."""

import contextlib
import re
import shlex
from dataclasses import dataclass

import pytest

from moorage.base.objects import dig
from moorage.components.github_runners.scale_set.object_kinds import health
from tests.github_runners.manifests import controller, scale_set
from tests.github_runners.operator_model import RunnerController
from tests.support import roles
from tests.support.cli import cli
from tests.support.cluster import eventually
from tests.support.proxy import Proxy, Refuse
from tests.support.upstream import require_charts

VERSION = {"helmChartVersion": "0.14.2"}
IDLE = {"scaling.minRunners": 1}


def hurry(patch, steady=0):
    """The stand-in's listeners fail at once, so there is no need to watch them for long."""
    patch.setattr(health, "STEADY_SECONDS", steady)
    patch.setattr(health, "GRACE_SECONDS", 2)


def commands(text):
    return [shlex.split(line) for line in re.findall(r"^ +((?:kubectl|moorage) .*)$", text, re.M)]


@dataclass
class Fleet:
    cluster: object
    kubeconfig: object
    namespace: str

    def manifest(self, changes=None, name="ci"):
        """Under an owner of its own, so that no other test's set is the same one at GitHub."""
        url = f"https://github.com/{self.namespace}"
        own = {"namespace": self.namespace, "github.configUrl": url}
        return scale_set(VERSION | own | (changes or {}), name)

    def run(self, verb, *arguments):
        return cli(verb, "--yes", "--timeout", "60s", *arguments, "--kubeconfig", self.kubeconfig)

    def apply(self, changes=None, *flags):
        return self.run("apply", self.manifest(changes), *flags)

    def follow(self, advice, manifest):
        """Runs the printed commands, word for word."""
        assert commands(advice)
        for program, *words in commands(advice):
            if program == "kubectl":
                self.cluster.kubectl(*words)
            else:
                self.run(*(manifest if word == "MANIFEST" else word for word in words)).expect(0)

    def listeners(self):
        labels = {"actions.github.com/scale-set-namespace": self.namespace}
        return self.cluster.list("AutoscalingListener", **labels)

    def runners(self):
        return self.cluster.list("EphemeralRunner", self.namespace)

    def get(self, kind, name):
        return self.cluster.get(kind, name, self.namespace)

    def start_job(self):
        (runner,) = eventually(
            lambda: [one for one in self.runners() if dig(one, "status", "phase") == "Running"]
        )
        self.cluster.set_status(runner, {"jobId": "job"})
        return runner["metadata"]["name"]

    def end_job(self, runner):
        self.cluster.set_status(self.get("Pod", runner), {"phase": "Succeeded"})
        eventually(lambda: not self.get("EphemeralRunner", runner))


@contextlib.contextmanager
def controller_at_work(cluster, folder, changes=None):
    """Gives a function from a namespace to its Fleet, through which the log can be read."""
    require_charts("gha-runner-scale-set-0.14.2", "gha-runner-scale-set-controller-0.14.2")
    model = RunnerController()

    def serve_log(request):
        if "/log?container=manager" in request.path:
            return Refuse(200, "", "\n".join(model.log[-2000:]), by_gateway=True)
        return Refuse(404, "NotFound", "no log") if "/log?" in request.path else None

    with (
        pytest.MonkeyPatch.context() as patch,
        Proxy(cluster, folder) as proxy,
        cluster.playing(roles.kubelet, model),
    ):
        hurry(patch)
        proxy.spoil = serve_log
        cluster.run("apply", "--yes", controller(VERSION | (changes or {}))).expect(0)

        def fleet_in(namespace):
            model.labels = {"actions.github.com/scale-set-namespace": namespace}
            return Fleet(cluster, proxy.kubeconfig, namespace)

        yield fleet_in
