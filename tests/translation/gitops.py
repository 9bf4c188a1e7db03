"""Reads an exported folder as Flux or Argo CD would, and runs their command lines."""

import subprocess
from pathlib import Path

import yaml

import moorage
from moorage import GitOps
from moorage.base import tools
from moorage.charts.documents import read_objects
from tests.ceph.samples import rook
from tests.support.manifests import rendered
from tests.support.upstream import real_crds

FLUX, ARGOCD = tools.Package("flux", "2.8.8"), tools.Package("argocd-cli", "3.4.3")
WAVE = "argocd.argoproj.io/sync-wave"


def run(program, *arguments):
    """Only commands that need no server."""
    package = {"flux": FLUX, "argocd": ARGOCD}[program]
    command = [tools.locate(program, package, suits=lambda path: False), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def gitops_crds():
    """Those of Flux, Argo CD and the External Secrets Operator."""
    words = ("kustomization", "helmre", "application", "externalsecret", "password")
    return [crd for word in words for crd in real_crds(f"**/*{word}*.yaml")]


def rook_crds():
    objects = rendered(rook(crdsEnabled=True))
    return [obj for obj in objects if obj["kind"] == "CustomResourceDefinition"]


def listed(folder):
    """The objects that its kustomization.yaml names."""
    names = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    return [obj for name in names for obj in read_objects((folder / name).read_bytes(), name)]


class Export:
    """A folder at the top of its repository."""

    def __init__(self, tool, source, folder, *, allow=(), delete_data=False, **options):
        self.folder = Path(folder)
        options = GitOps(path=".", repo="https://git.example.com/ours.git", **options)
        moorage.export(tool, source, folder, gitops=options, allow=allow, delete_data=delete_data)
        self.roots = listed(self.folder)
        """The Kustomizations or Applications."""
        self._objects = [obj for root in self.roots for obj in listed(self.folder_of(root))]

    def folder_of(self, root):
        return self.folder / root["spec"].get("source", root["spec"])["path"]

    def objects(self):
        return list(self._objects)

    def policies(self):
        return [obj for obj in self.objects() if obj["kind"].startswith("ValidatingAdmission")]


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}
