"""A wheel works outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import zipfile

from tests.support.upstream import ROOT


def test_a_wheel_runs_init_and_apply_elsewhere(cluster, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if name.startswith("moorage/")}
    files = (file for file in (ROOT / "src").rglob("*") if file.is_file() and file.suffix != ".pyc")
    assert packed == {str(file.relative_to(ROOT / "src")) for file in files} >= {"moorage/py.typed"}
    # Without `site`, the editable install cannot stand in for the wheel.
    path = os.pathsep.join((str(tmp_path / "site"), sysconfig.get_path("purelib")))
    environment = os.environ | {"PYTHONPATH": path, "MOORAGE_SANDBOX": str(cluster.folder)}

    def run(*arguments, stdin=None):
        return subprocess.check_output(
            [sys.executable, "-S", "-m", "moorage", *arguments],
            cwd=tmp_path,
            env=environment,
            input=stdin,
            text=True,
        )

    assert "kube_endpoint" in run(
        "apply", "--sandbox", "--yes", "-", stdin=run("init", "KubernetesClickHouse")
    )
