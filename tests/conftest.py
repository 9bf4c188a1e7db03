import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from moorage import tools  # noqa: E402
from tests.support.cluster import running_cluster  # noqa: E402
from tests.translation import tofu  # noqa: E402

# A suite started in the background ignores SIGINT, and the processes that it starts would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test reaches a chart repository, the developer's cluster or the developer's sandbox."""
    for package, program in (
        (tools.HELM, "helm"),
        (tools.ETCD, "etcd"),
        (tools.KUBECTL, "kubectl"),
        (tools.KUBERNETES, "kube-apiserver"),
    ):
        tools.locate(program, package, suits=lambda path: False)
    tofu.install()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOORAGE_OFFLINE", "1")
        patch.setenv("KUBECONFIG", os.devnull)
        patch.setenv("MOORAGE_SANDBOX", os.path.join(os.devnull, "no-sandbox"))  # noqa: PTH118
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A sandbox that the tests of one file share. Give each test a namespace of its own."""
    with running_cluster(tmp_path_factory.mktemp("sandbox")) as running:
        yield running


@pytest.fixture
def empty_cluster(tmp_path_factory):
    """A sandbox for one test. It costs a few seconds."""
    with running_cluster(tmp_path_factory.mktemp("sandbox")) as running:
        yield running


@pytest.fixture
def namespace(request):
    """A name that no other test of the file uses."""
    from moorage.objects import digest

    return f"t-{digest(request.node.nodeid)[:8]}"
