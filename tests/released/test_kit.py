"""Kinds in other packages, written against `moorage.kit`, and the names that the manual shows."""

import re
from importlib.util import find_spec

import pytest

import moorage
from moorage.components import component as registry
from tests.support.cli import cli
from tests.support.manifests import manifest
from tests.support.scenes import StaticCluster
from tests.support.upstream import ROOT


@pytest.fixture
def banner(tmp_path, monkeypatch):
    """Installs the kind that the manual gives as its example."""
    manual = (ROOT / "docs" / "python.md").read_text()
    (code,) = re.findall(r"```python\n(from moorage import kit\n.*?)```", manual, re.DOTALL)
    assert code.count("import ") == 1
    (tmp_path / "moorage_banner.py").write_text(code)
    package = tmp_path / "moorage_banner-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: moorage-banner\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[moorage.components]\nBanner = moorage_banner:component\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    forget_kinds()
    yield
    forget_kinds()


def forget_kinds():
    registry._entry_points.cache_clear()
    registry.find.cache_clear()


def test_a_kind_that_imports_only_the_kit(cluster, banner):
    assert "What the banner says." in cli("explain", "Banner.text").expect(0).out
    assert "Banner/banner is valid" in cli("validate", "-", stdin=cli("init", "Banner").out).out
    document = manifest("Banner", "motd", {"createNamespace": True, "text": "hello"})
    assert "config_map" in cluster.sandboxed("apply", "--yes", document).expect(0).out
    assert cluster.get("ConfigMap", "motd", "motd")["data"] == {"text": "hello"}
    assert "blank-banner" in cluster.sandboxed("plan", document, '--set=text=""').expect(3).err
    cluster.sandboxed("destroy", "--yes", document).expect(0)
    assert cluster.get("ConfigMap", "motd", "motd") is None


def test_every_name_that_the_manual_shows_is_there():
    manual = (ROOT / "docs" / "python.md").read_text()
    verbs, kit = manual.split("| In `moorage.kit` |")
    for module, text in ((moorage, verbs), (moorage.kit, kit)):
        first_cells = re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
        names = {name for cell in first_cells for name in re.findall(r"`(\w+)`", cell)}
        assert len(names) > 20
        assert {name for name in names if not hasattr(module, name)} == set()


def test_the_module_that_pulumis_state_names_is_there():
    assert find_spec("moorage.engines.pulumi.gke_token")


def test_the_operation_of_the_architecture_page_lists_its_steps():
    page, names = (ROOT / "docs" / "architecture.md").read_text(), {}
    exec(re.search(r"```python\n(from moorage import kit\n.*?)```", page, re.DOTALL)[1], names)
    operation, (loaded,) = names["OPERATION"], moorage.load(manifest("KubernetesTemporal", "t", {}))
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": "t", "uid": "1"},
    }
    situation = moorage.kit.Situation(StaticCluster([pod]))
    delete, wait = operation.steps(loaded, operation.params(pod="p"), situation)
    assert (delete.uid, wait.ask(situation.cluster).state) == ("1", "waiting")
