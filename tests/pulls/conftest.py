import pytest

from tests.pulls.reader import reader_kubeconfig
from tests.support.cli import cli


@pytest.fixture(scope="module")
def reader(cluster):
    """Runs moorage with the token of the manual's read-only ServiceAccount."""
    kubeconfig = reader_kubeconfig(cluster)
    return lambda *arguments: cli(*arguments, "--kubeconfig", kubeconfig)
