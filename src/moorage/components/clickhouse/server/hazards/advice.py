"""Advice that several rules give."""

from __future__ import annotations

from collections.abc import Mapping

KEEP = "Keep them with a patch, such as `moorage import` writes"
PATCH = f"{KEEP}. Install under another name to change them, and copy the tables with BACKUP"
RESTORE_REPLICAS = (
    "run SYSTEM RESTORE REPLICA for each replicated table that is read-only, and SYSTEM RESTORE "
    "DATABASE REPLICA for each Replicated database"
)


def to_set(fields: Mapping[str, object]) -> str:
    """Advice to give fields of the spec these values."""
    return "Set " + " and ".join(f"spec.{name}: {value}" for name, value in fields.items())
