import os
import signal
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support import programs  # noqa: E402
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


def pytest_unconfigure(config):
    """After pytest's own last line, one that says what was skipped and how to get it."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if skipped := reporter and reporter.stats.get("skipped"):
        reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
        counts = (f"{count} because {reason}" for reason, count in reasons.most_common())
        reporter.write_line(f"Skipped {'; '.join(counts)}.")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment():
    """No test reaches a chart repository, the developer's cluster or the developer's sandbox."""
    with pytest.MonkeyPatch.context() as patch:
        programs.allow_installing(patch)
        patch.setenv("MOORAGE_OFFLINE", "1")
        patch.setenv("KUBECONFIG", os.devnull)
        patch.setenv("MOORAGE_SANDBOX", os.path.join(os.devnull, "no-sandbox"))  # noqa: PTH118
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        yield


@pytest.fixture(scope="module", autouse=True)
def opentofu(request):
    """Installed for the files that run it."""
    if hasattr(request.module, "Tofu"):
        tofu.install()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A sandbox that the tests of one file share. Give each test a namespace of its own."""
    programs.install_helm()
    with running_cluster(tmp_path_factory.mktemp("sandbox")) as running:
        yield running


@pytest.fixture
def empty_cluster(tmp_path_factory):
    """A sandbox for one test. It costs a few seconds."""
    programs.install_helm()
    with running_cluster(tmp_path_factory.mktemp("sandbox")) as running:
        yield running


@pytest.fixture
def namespace(request):
    """A name that no other test of the file uses."""
    from moorage.base.objects import digest

    return f"t-{digest(request.node.nodeid)[:8]}"
