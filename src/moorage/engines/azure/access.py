"""How to reach Azure. Importing this needs no SDK."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from moorage.errors import MoorageError

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

_SDKS = (
    "azure.identity",
    "azure.mgmt.appcontainers",
    "azure.mgmt.resource.deploymentstacks",
    "azure.mgmt.resource.resources",
    "azure.monitor.query",
)


@dataclass(frozen=True, kw_only=True)
class AzureAccess:
    """With no field set, the public cloud, signed in as `DefaultAzureCredential` finds it."""

    credential: TokenCredential | None = field(default=None, repr=False)
    resource_manager_url: str = "https://management.azure.com"
    logs_url: str = "https://api.loganalytics.io"
    poll_seconds: float = 5
    """The pause between two looks at a running deployment."""
    client_options: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """Keyword arguments for every SDK client, such as proxies or retries."""


def require_sdks() -> None:
    try:
        installed = all(map(find_spec, _SDKS))
    except ModuleNotFoundError:
        installed = False
    if not installed:
        raise MoorageError(
            "this command needs the Azure SDKs. In a checkout of moorage, run: "
            "pip install '.[azure]'. validate and render work without them"
        )
