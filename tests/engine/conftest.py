import pytest

from tests.engine.demo import installed_plugin


@pytest.fixture(scope="module", autouse=True)
def charts(tmp_path_factory):
    with installed_plugin(tmp_path_factory.mktemp("charts")) as folder:
        yield folder


@pytest.fixture
def apply(cluster):
    """`moorage apply` with no one to play the kubelet."""

    def run(*arguments):
        return cluster.run("apply", "--yes", "--no-wait", *arguments)

    return run
