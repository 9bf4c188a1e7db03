"""Runs the two containers of a rendered job as processes, as Container Apps would."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.azure.samples import jobs_in, template


@dataclass
class Exit:
    code: int
    log: str

    @property
    def events(self):
        # As the saved queries find them.
        ours = (line for line in self.log.splitlines() if line.startswith('{"moorage":"ci",'))
        return list(map(json.loads, ours))

    @property
    def names(self):
        return [event["event"] for event in self.events]

    @property
    def reason(self):
        return self.events[-1]["reason"]


class Replica:
    """Only the paths inside the containers are changed, to folders under `root`."""

    def __init__(self, document, root, vault, base_env):
        self.job = jobs_in(template(document))[0]["properties"]
        self.vault, self.base_env = vault, base_env
        self.volume, self.home = root / "volume", root / "home"
        self.volume.mkdir()
        shutil.copytree(Path(__file__).with_name("stand_in_runner"), self.home)
        self.logs = []

    def _value(self, variable, earlier):
        if "secretRef" in variable:
            secrets = {one["name"]: one for one in self.job["configuration"]["secrets"]}
            return self.vault[secrets[variable["secretRef"]]["keyVaultUrl"].rpartition("/")[2]]
        text = variable["value"]
        if text.startswith("[") and text.endswith("]"):
            assert text.startswith("[["), "ARM would read this as code"
            text = text[1:]
        return re.sub(
            r"\$\$|\$\((\w+)\)", lambda it: earlier.get(it[1], it[0]) if it[1] else "$", text
        )

    def _start(self, container, more_env):
        (mount,) = container["volumeMounts"]
        assert {"name": mount["volumeName"], "storageType": "EmptyDir"} in self.job["template"][
            "volumes"
        ]

        def placed(text):
            text = text.replace(mount["mountPath"], str(self.volume))
            return text.replace("/home/runner", str(self.home))

        env = {}
        for variable in container["env"]:
            env[variable["name"]] = placed(self._value(variable, env))
        return subprocess.Popen(
            list(map(placed, container["command"])),
            env=self.base_env | env | more_env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, process, read_so_far=""):
        with process:
            log = read_so_far + process.stdout.read()
        self.logs.append(log)
        return Exit(process.returncode, log)

    def register(self, **more_env):
        (container,) = self.job["template"]["initContainers"]
        return self.finish(self._start(container, {"MOORAGE_BACKOFF_SECONDS": "0.001", **more_env}))

    def start_runner(self, steps, **more_env):
        (container,) = self.job["template"]["containers"]
        return self._start(
            container, {"STAND_IN": steps, "STAND_IN_PYTHON": sys.executable, **more_env}
        )

    def run(self, steps, **more_env):
        return self.finish(self.start_runner(steps, **more_env))

    def run_watched(self, steps, after, **more_env):
        """The wrapper first looks at the stand-in once that has printed `after`."""
        path = os.pathsep.join([str(self.home / "path"), self.base_env["PATH"]])
        return self.run(steps, STAND_IN_READY=after, PATH=path, **more_env)

    def run_past_idle_limit(self, steps, after, **more_env):
        return self.run_watched(steps, after, MOORAGE_IDLE_SECONDS="-1", **more_env)

    def seen_by_runner(self):
        return json.loads((self.home / "seen.json").read_text())


def search_path(jq):
    return os.pathsep.join(
        [str(Path(sys.executable).parent), os.environ["PATH"], str(Path(jq).parent)]
    )
