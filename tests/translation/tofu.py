"""Runs OpenTofu, with its providers from conda-forge."""

import json
import os
import subprocess

from moorage.base import tools

OPENTOFU = tools.Package("opentofu", "1.11.5")
PROVIDERS = {"helm": "3.1.2", "kubernetes": "3.1.0", "random": "3.9.0"}


def install():
    tools.locate("tofu", OPENTOFU, suits=lambda path: False)
    for name, version in PROVIDERS.items():
        tools.locate(
            f"terraform-provider-{name}", tools.Package(f"terraform-provider-{name}", version)
        )


class Tofu:
    def __init__(self, module, kubeconfig=None):
        self.module = module
        mirror = module.parent / "providers" / "registry.opentofu.org" / "hashicorp"
        mirror.mkdir(parents=True, exist_ok=True)
        for name, version in PROVIDERS.items():
            (installed,) = tools.Package(f"terraform-provider-{name}", version).prefix.glob(
                f"plugins/*/hashicorp/{name}"
            )
            (mirror / name / version).mkdir(parents=True, exist_ok=True)
            for platform in (installed / version).iterdir():
                (mirror / name / version / platform.name).symlink_to(platform)
        self.environment = os.environ | {
            "KUBE_CONFIG_PATH": str(kubeconfig or os.devnull),
            "TF_CLI_CONFIG_FILE": os.devnull,
        }
        self.run("init", f"-plugin-dir={mirror.parents[1]}")

    def run(self, command, *arguments, code=0, stdin=""):
        line = [OPENTOFU.prefix / "bin" / "tofu", command, "-no-color", *arguments]
        done = subprocess.run(
            line, cwd=self.module, env=self.environment, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(code)

    def planned(self):
        """The first plan as JSON."""
        self.run("plan", "-input=false", "-out=first.plan")
        return json.loads(self.run("show", "-json", "first.plan"))
