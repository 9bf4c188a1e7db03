"""The journal: the manifests that were applied, with who did it, when, and from which commit."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from moorage.base import credentials
from moorage.base.notices import note
from moorage.base.objects import Json
from moorage.manifest.envelope import Manifest
from moorage.manifest.secret_value import REDACTED

LENGTH = 10


@dataclass(frozen=True, kw_only=True)
class JournalEntry:
    number: int
    """Counts on after older entries have been dropped."""
    manifest: Json
    """Without secrets. A large one is an attachment, which `RecordStore.manifest_of` reads."""
    time: str
    user: str = ""
    """As Kubernetes knows them."""
    commit: str = ""
    """Of the manifest's git checkout, with `-dirty` if its folder had uncommitted changes."""
    allowed: tuple[str, ...] = ()
    """The names of the hazards that were allowed."""
    operation: str = ""
    """That of which the apply was a step."""
    detail: str = ""
    """Such as `to 3` for a rollback, and the backup for a restore."""


def without_credentials(manifest: Json) -> Json:
    """Earlier releases recorded those that stood in plain fields. No run applies the blanks."""
    safe: Json = credentials.shown(manifest, "", REDACTED)
    return safe


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def commit_of(manifest: Manifest[Any]) -> str:
    """Empty for a manifest that is not a file in a checkout, and where there is no git."""
    position = manifest.locate(note("kind", "")).position
    file = position.file if position else ""
    if not Path(file).is_file():
        return ""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--", "."]
    try:
        output = subprocess.run(
            command, cwd=Path(file).parent, capture_output=True, check=True, timeout=10
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    lines = output.decode(errors="replace").splitlines()
    commit = lines[0].removeprefix("# branch.oid ")
    if not commit.isalnum():  # no commit yet
        return ""
    return commit if all(line.startswith("#") for line in lines) else f"{commit}-dirty"
