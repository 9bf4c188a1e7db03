"""A patch or helmValues of the wrong shape is an error that names its place."""

import re

import pytest

from moorage.base.trees import nested
from moorage.manifest.tree import parse_path
from tests.pulls.changes import CEPH, CLICKHOUSE, example
from tests.support.cli import cli
from tests.support.manifests import notices, with_spec
from tests.support.upstream import require_charts

(TEMPORAL,) = example("temporal")
SERVERS = "ClickHouseInstallation"
MOUNT = {"name": "clickhouse", "volumeMounts": [{"mountPath": "/more"}]}


def patched(document, kind, path, value):
    patch = {"target": {"kind": kind}, "merge": nested(parse_path(path), value)}
    return with_spec(document, {"patches": [patch]})


@pytest.mark.parametrize(
    ("document", "kind", "path", "value", "cause"),
    [
        (TEMPORAL, "StatefulSet", "spec.template.spec.containers", {"name": "a"}, "a list of"),
        (TEMPORAL, "StatefulSet", "metadata.labels", ["team=db"], "must be a mapping"),
        (TEMPORAL, "StatefulSet", "spec.template.spec.initContainers", {"name": "a"}, "a list of"),
        (TEMPORAL, "Service", "spec.ports", [{"name": "a", "port": 99999}], "is not a port"),
        (TEMPORAL, "HelmRelease", "web.ingress", ["a"], "must be a mapping"),
        (TEMPORAL, "HelmRelease", "server", None, "removes workercontroller"),
        (TEMPORAL, "HelmRelease", "server.tolerations", {"a": "b"}, "a list of"),
        (TEMPORAL, "HelmRelease", "server.config.numHistoryShards", -1, "at least 1"),
        (CLICKHOUSE, SERVERS, "spec.configuration", None, "is null"),
        (TEMPORAL, "Namespace", "metadata.annotations", ["a"], "must be a mapping"),
        (CLICKHOUSE, SERVERS, "spec.configuration.clusters", {"name": "a"}, "a list of"),
        (CLICKHOUSE, SERVERS, "spec.templates.podTemplates", {"name": "a"}, "a list of"),
        (CLICKHOUSE, SERVERS, "spec.configuration.users", [{"name": "a"}], "must be a mapping"),
        (
            CLICKHOUSE,
            SERVERS,
            "spec.templates.podTemplates",
            [{"name": "clickhouse-pod", "spec": {"containers": [MOUNT]}}],
            r"volumeMounts\[0\]: lacks the key 'name'",
        ),
        (
            CLICKHOUSE,
            SERVERS,
            "spec.configuration.clusters",
            [{"name": "analytics", "layout": {"shardsCount": 100_000_000}}],
            "shardsCount: is past the limit of 999",
        ),
        (CEPH, "HelmRelease", "cephBlockPools", ["a"], "shape"),
        (CEPH, "HelmRelease", "cephClusterSpec.storage", "all", "shape"),
    ],
)
def test_a_patch(document, kind, path, value, cause):
    said = cli("validate", patched(document, kind, path, value)).expect(1).err
    field = re.escape(f"spec.patches[0].merge.{path}")
    assert re.search(rf"\.yaml:\d+:\d+: {field}.*({cause})", " ".join(said.split())), said


@pytest.mark.parametrize(
    ("document", "path", "value"),
    [(CEPH, "cephBlockPools", ["a"]), (TEMPORAL, "server", ["a"]), (TEMPORAL, "web.enabled", "n")],
)
def test_helm_values(document, path, value):
    wrong = with_spec(document, {f"helmValues.{path}": value})
    assert f"spec.helmValues.{path}" in cli("validate", wrong).expect(1).err


def test_what_only_the_charts_objects_show():
    require_charts("rook-ceph-cluster-v1.20.6")
    nodes = [{"name": "a", "devices": 7}]
    wrong = patched(CEPH, "HelmRelease", "cephClusterSpec.storage.nodes", nodes)
    said = cli("plan", wrong, "--against", CEPH).expect(1).err
    assert "spec.patches[0].merge: may have a wrong shape" in said


def test_a_patch_may_remove_a_default_that_a_block_brings():
    search = {"host": "search.data", "port": 9200}
    document = with_spec(TEMPORAL, {"externalElasticsearch": search})
    path = "server.config.persistence.datastores.visibility.elasticsearch.logLevel"
    assert "is replaced by" not in notices(patched(document, "HelmRelease", path, None))
