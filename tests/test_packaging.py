"""A wheel and a git URL work outside the checkout."""

import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest
import yaml

from tests.support.upstream import EXAMPLES, ROOT, require_charts

BY_HAND = {
    "apiVersion": "clickhouse.altinity.com/v1",
    "kind": "ClickHouseInstallation",
    "metadata": {"name": "by-hand", "namespace": "data"},
    "spec": {"configuration": {"clusters": [{"name": "main", "layout": {"shardsCount": 3}}]}},
}


def files_under(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {str(file.relative_to(folder)) for file in files}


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


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_core_alone_imports_applies_and_exports(source, empty_cluster, tmp_path):
    """pip installs into an empty environment. The git URL gives the last commit."""
    require_charts("temporal-1.6.0")
    environment = os.environ | {"MOORAGE_SANDBOX": str(empty_cluster.folder), "PYTHONPATH": ""}

    def run(*command, folder=tmp_path):
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, folder=ROOT)
        requirement, files = next(tmp_path.glob("*.whl")), files_under(ROOT / "src/moorage")
    else:
        requirement = f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', folder=ROOT).strip()}"
        listed = run("git", "ls-tree", "-r", "--name-only", "HEAD", folder=ROOT / "src/moorage")
        files = set(listed.splitlines())
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv)
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    (site,) = venv.glob("lib/*/site-packages")
    assert files_under(site / "moorage") == files
    assert [name for name in ("kubernetes", "pulumi", "azure") if (site / name).exists()] == []

    moorage = venv / "bin/moorage"
    temporal = yaml.safe_load((EXAMPLES / "temporal.yaml").read_text())
    bucket = {"bucket": "backups", "region": "eu-west-1"}
    temporal["spec"]["backup"] = {"schedule": "17 2 * * *", "s3": bucket}  # made of shell scripts
    (tmp_path / "temporal.yaml").write_text(yaml.safe_dump(temporal))
    (tmp_path / "clickhouse.yaml").write_text((EXAMPLES / "clickhouse.yaml").read_text())
    applied = run(moorage, "apply", "--sandbox", "--yes", "temporal.yaml", "clickhouse.yaml")
    assert applied.count(": applied") == 2

    (tmp_path / "by-hand.yaml").write_text(yaml.safe_dump(BY_HAND))
    empty_cluster.kubectl("apply", "-f", str(tmp_path / "by-hand.yaml"))
    imported = run(moorage, "import", "by-hand", "-n", "data", "--sandbox")
    assert yaml.safe_load(imported)["spec"]["cluster"]["shardCount"] == 3

    run(moorage, "export", "flux", "temporal.yaml", "--out", "flux")
    exported = "".join(file.read_text() for file in (tmp_path / "flux").rglob("*.yaml"))
    assert "kind: HelmRelease" in exported
    assert "bucket.sh" in exported
