"""The Demo kind and its chart, for tests of the engine."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from moorage.charts.documents import dump_yaml
from moorage.components import component as registry
from tests.support.manifests import manifest

HERE = Path(__file__).parent
WIDGETS = "widgets.demo.example.com"


def demo(namespace, name="app", **spec):
    return manifest(
        "Demo", name, {"namespace": namespace, "createNamespace": True, "version": "1.0.0", **spec}
    )


@contextlib.contextmanager
def installed_plugin(folder):
    """Yields the chart folder. Version 2.0.0 adds a field to the CRD, and drops a name."""
    for version in ("1.0.0", "2.0.0"):
        chart = shutil.copytree(HERE / "chart", folder / f"demo-{version}")
        (chart / "Chart.yaml").write_text(f"apiVersion: v2\nname: demo\nversion: {version}\n")
    crd = chart / "crds" / "widgets.yaml"
    crd.write_text(
        crd.read_text().replace(", shortNames: [wd]", "") + " " * 12 + "colour: {type: string}\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOORAGE_CHARTS", str(folder))
        patch.setenv("PYTHONPATH", str(HERE / "plugin"), prepend=os.pathsep)
        patch.syspath_prepend(HERE / "plugin")
        _forget_kinds()
        yield folder
    _forget_kinds()


def _forget_kinds():
    registry._entry_points.cache_clear()
    registry.find.cache_clear()


def archive(file, *extra):
    with tarfile.open(file, "w:gz") as tar:
        tar.add(HERE / "chart", "demo")
        for member in extra:
            tar.addfile(member, io.BytesIO())
    return file


def written(folder, *documents, name="manifests.yaml"):
    (folder / name).write_text(dump_yaml(documents))
    return folder / name


def start(*arguments, **options):
    """moorage as a process of its own, in a process group of its own."""
    command = [sys.executable, "-m", "moorage", *map(str, arguments)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )
