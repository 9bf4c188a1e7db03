"""Against what the exports deploy: a reader is stopped by hazards, and a writer keeps off."""

import pytest

from tests.ceph.samples import node
from tests.pulls import reconcilers
from tests.pulls.changes import CASES, CLICKHOUSE, refused, versions
from tests.pulls.reader import reader_kubeconfig
from tests.support.cli import cli
from tests.support.cluster import request_log, running_cluster
from tests.support.untidy import follow

pytestmark = pytest.mark.long
NAMES = {"flux": "Flux (", "argocd": "Argo CD (Application "}


class Site:
    """A cluster that one tool has filled."""

    def __init__(self, cluster, tool, folder):
        self.cluster, self.name = cluster, NAMES[tool]
        cluster.put(*map(node, "abc"))
        everything = [one for hazard in CASES for one in versions(hazard)[0]]
        reconcilers.deploy(cluster, tool, everything, folder)
        self.kubeconfigs = {"reader": reader_kubeconfig(cluster), "admin": cluster.kubeconfig}

    def check(self, *arguments, who="reader"):
        return cli("plan", "--hazards-only", *arguments, "--kubeconfig", self.kubeconfigs[who])


@pytest.fixture(scope="module", params=NAMES)
def site(request, tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("sandbox")) as cluster:
        yield Site(cluster, request.param, tmp_path_factory.mktemp("export"))


@pytest.mark.parametrize("who", ["reader", "admin"])
@pytest.mark.parametrize("hazard", CASES)
def test_a_loss_is_refused_and_a_harmless_change_is_not(site, hazard, who):
    same, harmful, harmless = versions(hazard)
    with request_log() as requests:
        assert refused(site.check(*harmful, "-o", "json", who=who)) == [hazard]
        site.check(*harmless, who=who).expect(0)
        passed = site.check(*same, "-o", "markdown", who=who).expect(0)
    assert passed.out.startswith("### moorage: no hazards")
    assert site.name in passed.out
    assert {line.split()[0] for line in requests} <= {"GET", "helm"}
    allow = f"{harmful[-1]['metadata']['name']}:{hazard}"
    assert "0 refused, 1 allowed" in site.check(*harmful, "--allow", allow, who=who).expect(0).out


@pytest.mark.parametrize("hazard", CASES)
@pytest.mark.parametrize("command", ["apply", "apply --adopt", "destroy --delete-data"])
def test_a_writer_leaves_it_to_the_tool(site, hazard, command):
    with site.cluster.unwritten():
        stopped = site.cluster.sandboxed(*command.split(), "--yes", versions(hazard)[0][-1])
    assert f"it is managed by {site.name}" in stopped.expect(1).err
    assert "--hazards-only" in stopped.err


@pytest.mark.parametrize("hazard", CASES)
def test_the_printed_steps_hand_it_over(site, hazard):
    cluster, document = site.cluster, versions(hazard)[0][-1]
    follow(cluster, cluster.run("destroy", "--yes", document).expect(1).err)
    adopt = ("apply", "--yes", "--adopt", document)
    assert "take-from-gitops" in cluster.sandboxed(*adopt).expect(3).err
    allowed = ["take-from-gitops", *(["restart-keepers"] if document == CLICKHOUSE else [])]
    allow = [f"--allow={document['metadata']['name']}:{one}" for one in allowed]
    cluster.sandboxed(*adopt, *allow).expect(0)
    cluster.sandboxed("plan", "--detailed-exitcode", document).expect(0)
