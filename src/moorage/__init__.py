"""Deploy Temporal, ClickHouse, Rook Ceph and GitHub Actions runners from short typed manifests."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from moorage import moved
from moorage.version import __version__

if TYPE_CHECKING:
    from moorage.api import (
        apply,
        destroy,
        export,
        history,
        images,
        import_running,
        import_values,
        installations,
        outputs,
        overview,
        plan,
        pull_charts,
        recorded,
        render,
        rollback,
        status,
        upgrade,
        validate,
        verify,
    )
    from moorage.diagnostics import Notice
    from moorage.engines.azure.access import AzureAccess
    from moorage.errors import (
        AccessDenied,
        Declined,
        ManifestError,
        MoorageError,
        NotAsReviewed,
        Refused,
        RunFailed,
        UpgradeFailed,
    )
    from moorage.exports.gitops.options import GitOps
    from moorage.loading import load
    from moorage.manifest.envelope import Manifest, Metadata
    from moorage.results import (
        Event,
        History,
        Imported,
        Installation,
        Plan,
        Result,
        Upgrade,
        Verification,
    )
    from moorage.run.targets import Target
    from moorage.sandbox import Sandbox

__all__ = [
    "AccessDenied",
    "AzureAccess",
    "Declined",
    "Event",
    "GitOps",
    "History",
    "Imported",
    "Installation",
    "Manifest",
    "ManifestError",
    "Metadata",
    "MoorageError",
    "NotAsReviewed",
    "Notice",
    "Plan",
    "Refused",
    "Result",
    "RunFailed",
    "Sandbox",
    "Target",
    "Upgrade",
    "UpgradeFailed",
    "Verification",
    "__version__",
    "apply",
    "destroy",
    "export",
    "history",
    "images",
    "import_running",
    "import_values",
    "installations",
    "load",
    "outputs",
    "overview",
    "plan",
    "pull_charts",
    "recorded",
    "render",
    "rollback",
    "status",
    "upgrade",
    "validate",
    "verify",
]

moved.install()

# The first of these that has a name gives it, so the lighter modules come first.
_MODULES = (
    "errors",
    "results",
    "manifest.envelope",
    "engines.azure.access",
    "api",
    "sandbox",
    "exports.gitops.options",
)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `moorage --help` does not pay for pydantic."""
    if name in moved.MOVED or name == "kit":
        return import_module(f"moorage.{name}")
    if name in __all__:
        for module in (import_module(f"moorage.{one}") for one in _MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'moorage' has no attribute {name!r}")
