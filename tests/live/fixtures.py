"""The pytest plugin of `make live`: one sandbox and one node for the whole run."""

import socket

import pytest

from tests.live.bucket import S3
from tests.live.clickhouse.house import House
from tests.live.clickhouse.operator import operator
from tests.live.images import images
from tests.live.node.node import Node
from tests.live.surroundings import LoginProvider, MySql, PostgreSql
from tests.support.cluster import running_cluster
from tests.support.upstream import real_crds


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "these servers must not see a network: run `make live`"
    with (
        running_cluster(tmp_path_factory.mktemp("sandbox")) as cluster,
        Node(cluster, images(), tmp_path_factory.mktemp("node")).running() as running,
    ):
        yield running
    assert not running.crashes


@pytest.fixture(scope="session")
def postgresql(node):
    return PostgreSql(node)


@pytest.fixture(scope="session")
def mysql(node):
    return MySql(node)


@pytest.fixture(scope="session")
def provider(node):
    with LoginProvider().serving() as serving:
        yield serving


@pytest.fixture(scope="session")
def s3(node, tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")).serving() as serving:
        yield serving


@pytest.fixture(scope="module")
def clickhouse(node, s3, tmp_path_factory):
    """Makes Houses. Their servers stop afterwards."""
    node.cluster.put(*real_crds("clickhouse*"))
    bucket = s3.bucket("clickhouse")

    def house(namespace, changes=None, name="db"):
        return House(node, bucket, tmp_path_factory.mktemp(namespace), namespace, name, changes)

    with node.cluster.playing(operator):
        yield house
    for installation in node.cluster.list("ClickHouseInstallation"):
        node.cluster.client.delete(installation)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Nothing may skip, and a failure shows the containers' logs."""
    report = yield
    if report.skipped:
        report.outcome = "failed"
    if report.failed and "node" in item.funcargs:
        report.sections.append(("containers", item.funcargs["node"].logs()))
    return report
