"""The GitHub workflow that the manual offers to copy."""

import re
import subprocess

import pytest

from tests.engine.demo import demo, installed_plugin, written
from tests.pulls.actions import WORKFLOW, GitHub, program, run_job
from tests.pulls.reader import reader_kubeconfig
from tests.support.upstream import ROOT

pytestmark = pytest.mark.long


def test_it_and_our_own_pass_actionlint():
    command = [program("actionlint"), "-shellcheck", program("shellcheck")]
    files = [WORKFLOW, ROOT / ".github/workflows/ci.yaml"]
    done = subprocess.run([*command, *files], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


class Repository:
    def __init__(self, cluster, github, folder, namespace):
        self.cluster, self.github, self.folder, self.namespace = cluster, github, folder, namespace
        self.secrets = {
            "secrets.READER_KUBECONFIG": reader_kubeconfig(cluster).read_text(),
            "secrets.WRITER_KUBECONFIG": cluster.kubeconfig.read_text(),
        }
        (folder / "deploy").mkdir()

    def job(self, name, code, context=None):
        ended, log = run_job(name, self.github, self.folder, self.secrets | (context or {}))
        assert ended == code, log
        return log

    def commit(self, shards):
        spec = {"shards": shards, "withRelease": False, "withVolume": False}
        written(self.folder / "deploy", demo(self.namespace, **spec))

    def propose(self, head, shards, code, description=""):
        self.commit(shards)
        event = "github.event.pull_request"
        self.job("plan", code, {f"{event}.head.sha": head, f"{event}.body": description})
        return self.github.comments[-1]["body"]

    def merge(self, head, code):
        self.github.merge(head)
        return self.job("apply", code)

    @property
    def settings(self):
        return self.cluster.get("ConfigMap", "app-settings", self.namespace)


@pytest.fixture
def repository(cluster, tmp_path, tmp_path_factory, namespace):
    with installed_plugin(tmp_path_factory.mktemp("charts")), GitHub() as github:
        yield Repository(cluster, github, tmp_path, namespace)
        github.shutdown()


def test_from_a_pull_request_to_drift(repository):
    assert "### moorage: failed" in repository.propose("c1", "many", 1)
    assert "+ ConfigMap app-settings" in repository.propose("c2", 3, 0)
    repository.github.comment(f"<!-- moorage c2  -->\nDigest: `{'0' * 32}`", by="a-passer-by")
    repository.merge("c2", 0)
    assert repository.settings["data"] == {"shards": "3"}

    assert "### moorage: refused" in repository.propose("c3", 2, 3)
    assert "remove-shards" in repository.merge("c3", 3)
    description = "The rows were copied: $(exit 9) `x`.\r\n--allow app:remove-shards\r\nThanks"
    assert "**Allowed hazards**" in repository.propose("c3", 2, 0, description)
    repository.merge("c3", 0)
    assert repository.settings["data"] == {"shards": "2"}

    assert "### moorage: no changes" in repository.job("drift", 0)
    repository.cluster.edit(repository.settings, {"data": {"shards": "1"}})
    assert "data.shards: 1 -> 2" in repository.job("drift", 2)


def test_what_was_not_reviewed_waits_for_a_run_by_hand(repository):
    repository.propose("c1", 3, 0)
    repository.commit(4)
    assert "no pull request brought this commit" in repository.job("apply", 1)
    assert "the last commit of the pull request has no plan" in repository.merge("c2", 1)
    (digest,) = re.findall(r"pass --expect (\w+)", repository.merge("c1", 3))
    assert repository.settings is None
    repository.job("apply", 0, {"inputs.digest": digest})
    assert repository.settings["data"] == {"shards": "4"}
