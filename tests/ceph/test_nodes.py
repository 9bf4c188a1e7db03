"""What `plan` checks against the nodes, the namespace and the running operator."""

import copy

import pytest

from tests.ceph.findings import hazards, said
from tests.ceph.samples import (
    OLDEST,
    ceph,
    listed,
    node,
    obj,
    rook,
    sets,
)
from tests.support.manifests import rendered

BASE = ceph()
SELECTED = ceph({"cluster.placement.osd.nodeSelector": {"disks": "yes"}})
TOLERANT = ceph({"cluster.placement.all.tolerations": [{"operator": "Exists"}]})
POOL, STORE = "blockPools[0]", "objectStores[0]"


def on(nodes, after=BASE, before=None, operator=None):
    """What is said on a real cluster, but for the notes."""
    cluster = [*nodes, *rendered(operator or rook())]
    lines = said(before, after, cluster=cluster, sandbox=False).splitlines()
    return "\n".join(line for line in lines if not line.startswith("note"))


THREE = [
    node(name, {"topology.kubernetes.io/zone": zone})
    for name, zone in zip("abc", "xxy", strict=True)
]


def test_three_nodes_hold_the_defaults():
    assert on(THREE) == ""


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (
            ceph({f"{POOL}.replicatedSize": 5}),
            "5 copies, each in another host, but OSDs can run in only 3",
        ),
        (ceph({f"{STORE}.dataPoolErasureDataChunks": 7}), "7+1 chunks"),
        (ceph({f"{POOL}.failureDomain": "zone"}), "another zone, but OSDs can run in only 2"),
        (ceph({f"{POOL}.failureDomain": "rack"}), "another rack, but OSDs can run in only 0"),
        (ceph({"cluster.mon.count": 5}), "5 mons cannot start with 3 of 3 nodes"),
        (listed(a=["sdb"], b=["sdb"]), "in only 2"),
        (listed(a=["sdb"], typo=["sdb"]), "no node has the hostname label typo"),
        (sets(count=2), "in only 2"),
        (SELECTED, "in only 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_counts_are_checked_against_the_nodes(after, words):
    assert words in on(THREE, after)


def test_one_node_can_spread_over_its_disks():
    document = listed(a=["sdb", "sdc", "sdd"])
    spec = document["spec"]
    spec["cluster"] |= {role: {"allowMultiplePerNode": True} for role in ("mon", "mgr")}
    for key in ("blockPools", "filesystems", "objectStores"):
        spec[key][0]["failureDomain"] = "osd"
    assert on(THREE[:1], document) == ""
    fewer = copy.deepcopy(document)
    fewer["spec"]["cluster"]["storage"]["nodes"][0]["devices"].pop()
    assert "another osd, but OSDs can run in only 2" in on(THREE[:1], fewer)


def test_a_taint_counts_unless_tolerated_or_passing():
    def tainted(key):
        return [*THREE[:2], node("c", taints=[{"key": key, "effect": "NoSchedule"}])]

    assert "in only 2" in on(tainted("gpu"))
    assert on(tainted("gpu"), TOLERANT) == ""
    assert on(tainted("node.kubernetes.io/unschedulable")) == ""


def test_a_lost_node_warns_but_does_not_block_other_changes():
    scene = {"cluster": [*THREE[:2], *rendered(rook())], "sandbox": False}
    assert hazards(None, BASE, **scene) == ["too-few-nodes"]
    assert hazards(BASE, BASE, **scene) == []
    assert "warning: CephBlockPool volumes keeps 3 copies" in on(THREE[:2], before=BASE)


def test_the_cluster_is_checked_against_the_running_operator():
    assert "no Rook operator runs in ops. It runs in rook-ceph" in on(
        THREE, ceph(operatorNamespace="ops")
    )
    assert "Upgrade the operator first" in on(THREE, operator=rook(operatorVersion=OLDEST))
    assert "Upgrade this cluster to match" in on(THREE, ceph(helmChartVersion="v1.19.10"))
    without_rbd = rook({"csi.enableRbdDriver": False})
    assert "error: the class block could provision nothing" in on(THREE, operator=without_rbd)


def test_a_namespace_that_refuses_privileged_pods_is_an_error():
    strict = obj(
        "v1", "Namespace", "rook-ceph", labels={"pod-security.kubernetes.io/enforce": "baseline"}
    )
    for document in (BASE, rook()):
        assert "error: spec.namespace: rook-ceph enforces" in said(None, document, cluster=[strict])


def test_provisioners_are_counted_against_the_nodes():
    assert "Set it to 1" in said(None, rook(), cluster=THREE[:1], sandbox=False)
    assert said(None, rook(), cluster=THREE, sandbox=False) == ""
