"""One installation of each system with data, and for each a change that would lose some."""

import yaml

from tests.support.manifests import with_spec
from tests.support.upstream import EXAMPLES, require_charts


def example(name):
    return list(yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text()))


(ALTINITY,), (CLICKHOUSE,) = example("altinity-operator"), example("clickhouse")
ROOK, CEPH = example("ceph")
TEMPORAL = with_spec(example("temporal")[0], {"version": "0.73.2", "pods": None})

# By hazard: the manifests that stay, the one that changes, a harmful change, and a harmless one.
CASES = {
    "remove-shards": ([ALTINITY], CLICKHOUSE, {"cluster.shardCount": 1}, {"cluster.shardCount": 3}),
    "skip-version": ([], TEMPORAL, {"version": "1.6.0"}, {"version": "1.1.1"}),
    "remove-pool": ([ROOK], CEPH, {"blockPools": []}, {"blockPools[1].name": "more"}),
}


def versions(hazard):
    """The manifests as they are, after the harmful change, and after the harmless one."""
    require_charts(
        *(f"temporal-{version}" for version in ("0.73.2", "1.1.1", "1.6.0")),
        *("rook-ceph-v1.20.6", "rook-ceph-cluster-v1.20.6", "ceph-csi-drivers-1.0.4"),
        "altinity-clickhouse-operator-0.25.6",
    )
    others, document, *changes = CASES[hazard]
    return [[*others, with_spec(document, change)] for change in ({}, *changes)]


def refused(outcome):
    """The names of the hazards that made `-o json` exit with 3."""
    planned = outcome.expect(3).json()["installations"]
    return [one["name"] for item in planned for one in item["hazards"] if not one["allowed"]]
