"""Deploy Temporal, ClickHouse, Rook Ceph and GitHub Actions runners from short typed manifests."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from moorage.api.backups import create_backup, drill, list_backups, restore
    from moorage.api.deploy import apply, destroy, plan
    from moorage.api.inspect import (
        history,
        import_running,
        installations,
        outputs,
        overview,
        recorded,
        status,
    )
    from moorage.api.offline import export, images, import_values, pull_charts, render
    from moorage.api.operate import list_operations, operate, rollback, upgrade, verify
    from moorage.api.validation import validate
    from moorage.base.notices import Notice
    from moorage.engines.azure.access import AzureAccess
    from moorage.errors import (
        AccessDenied,
        BackupFailed,
        Declined,
        ManifestError,
        MoorageError,
        NotAsReviewed,
        OperationFailed,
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
        OperationReport,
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
    "OperationFailed",
    "OperationReport",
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
    "list_operations",
    "load",
    "operate",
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

_MODULES = {
    "api.backups": "create_backup drill list_backups restore",
    "api.deploy": "plan apply destroy",
    "api.inspect": "outputs status overview installations history recorded import_running",
    "api.offline": "render images import_values pull_charts export",
    "api.operate": "verify upgrade rollback operate list_operations",
    "api.validation": "validate",
    "base.notices": "Notice",
    "engines.azure.access": "AzureAccess",
    "exports.gitops.options": "GitOps",
    "loading": "load",
    "manifest.envelope": "Manifest Metadata",
    "run.targets": "Target",
    "sandbox": "Sandbox",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `moorage --help` does not pay for pydantic."""
    if name == "kit":
        return import_module("moorage.kit")
    if name in __all__:
        homes = [module for module, names in _MODULES.items() if name in names.split()]
        for module in (import_module(f"moorage.{home}") for home in homes or ("errors", "results")):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'moorage' has no attribute {name!r}")
