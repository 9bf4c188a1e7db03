"""The folders and switches that the environment sets."""

from __future__ import annotations

import os
from pathlib import Path


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def cache_folder() -> Path:
    if folder := _folder("MOORAGE_CACHE"):
        return folder
    import platformdirs

    return platformdirs.user_cache_path("moorage")


def charts_folder() -> Path:
    return _folder("MOORAGE_CHARTS") or cache_folder() / "charts"


def sandbox_folder() -> Path:
    return _folder("MOORAGE_SANDBOX") or cache_folder() / "sandbox"


def is_offline() -> bool:
    return os.environ.get("MOORAGE_OFFLINE", "").lower() not in ("", "0", "false", "no")
