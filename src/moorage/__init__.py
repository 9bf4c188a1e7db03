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
    from moorage.backup_api import create_backup, drill, list_backups, restore
    from moorage.diagnostics import Notice
    from moorage.engines.azure.access import AzureAccess
    from moorage.errors import (
        AccessDenied,
        BackupFailed,
        Declined,
        ManifestError,
        MoorageError,
        NotAsReviewed,
        Refused,
        RestoreFailed,
        RunFailed,
        UpgradeFailed,
    )
    from moorage.exports.gitops.options import GitOps
    from moorage.loading import load
    from moorage.manifest.envelope import Manifest, Metadata
    from moorage.results import (
        Backup,
        BackupReport,
        Event,
        History,
        Imported,
        Installation,
        Plan,
        Restore,
        Result,
        Upgrade,
        Verification,
    )
    from moorage.run.targets import Target
    from moorage.sandbox import Sandbox

__all__ = [
    "AccessDenied",
    "AzureAccess",
    "Backup",
    "BackupFailed",
    "BackupReport",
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
    "Restore",
    "RestoreFailed",
    "Result",
    "RunFailed",
    "Sandbox",
    "Target",
    "Upgrade",
    "UpgradeFailed",
    "Verification",
    "__version__",
    "apply",
    "create_backup",
    "destroy",
    "drill",
    "export",
    "history",
    "images",
    "import_running",
    "import_values",
    "installations",
    "list_backups",
    "load",
    "outputs",
    "overview",
    "plan",
    "pull_charts",
    "recorded",
    "render",
    "restore",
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
    "backup_api",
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
