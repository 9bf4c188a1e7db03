import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

pytest.register_assert_rewrite("tests.azure.arm_server", "tests.azure.github_server")

from tests.azure.github_server import GitHubServer  # noqa: E402
from tests.azure.loopback import make_certificate  # noqa: E402


@pytest.fixture(autouse=True)
def no_github_token(monkeypatch):
    monkeypatch.delenv("MOORAGE_GITHUB_TOKEN", raising=False)


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@pytest.fixture
def github(certificate, app_key):
    with GitHubServer(certificate, app_key) as server:
        yield server


@pytest.fixture
def arm(certificate):
    pytest.importorskip("azure.mgmt.resource.deploymentstacks", reason="needs the azure extra")
    from tests.azure.arm_server import ArmServer

    with ArmServer(certificate) as server:
        yield server


@pytest.fixture
def target(arm, certificate):
    """The real SDKs, with a stub credential, aimed at the loopback server."""
    from moorage import AzureAccess, Target
    from tests.azure.arm_server import StubCredential

    options = {"connection_verify": str(certificate), "use_env_settings": False, "retry_total": 0}
    access = AzureAccess(
        credential=StubCredential(),
        resource_manager_url=arm.url,
        logs_url=arm.url,
        poll_seconds=0.01,
        client_options=options,
    )
    return Target(azure=access)


@pytest.fixture
def command_line(target, monkeypatch):
    """The command line, aimed at the same."""
    from moorage.cli.invocation import Invocation
    from tests.support.cli import cli

    monkeypatch.setattr(Invocation, "target", property(lambda self: target))
    return cli
