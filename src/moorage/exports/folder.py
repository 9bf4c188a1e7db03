"""Writes an export into a folder without touching what is not ours, and reads the last one."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from moorage.base.notices import Notice
from moorage.engines.snapshot import Snapshot
from moorage.errors import MoorageError

INDEX = ".moorage-export.json"
_FORMAT = 2
# It takes along more than the manifests know of, so no hazard covers it.
_NAMESPACE = re.compile(r"Namespace |kubernetes_namespace_v1\.")


@dataclass(frozen=True)
class Contents:
    """What a tool's writer gives. `api.export` checks it against the last export, and writes it."""

    files: Mapping[str, bytes]
    holders: Collection[str] = ()
    """The names of what holds data, and is deleted once it leaves the files."""
    notices: Sequence[Notice] = ()
    tool: str = ""
    """Of a folder that a cluster follows by itself, and which no other export may replace."""


@dataclass(frozen=True)
class Marker:
    """What a folder says of its last export. Empty if there was none."""

    files: Collection[str] = ()
    protected: Collection[str] = ()
    installations: Sequence[Snapshot] | None = None
    """None in format 1, and until a first export has finished."""
    tool: str = ""


def is_export(path: str) -> bool:
    return Path(path, INDEX).exists()


def read_marker(folder: Path) -> Marker:
    if folder.exists() and not folder.is_dir():
        raise MoorageError(f"{folder} is a file. Choose a folder")
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index.get("format", 1) > _FORMAT:
            raise MoorageError(f"a newer moorage wrote {folder / INDEX}. Upgrade this one")
        stored = index.get("installations")
        return Marker(
            set(map(str, index["files"])),
            set(map(str, index.get("protected", ()))),
            None if stored is None else list(map(Snapshot.read, stored)),
            str(index.get("tool", "")),
        )
    except FileNotFoundError:
        return Marker()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MoorageError(
            f"{folder / INDEX} is damaged. Restore it, or export to a new folder"
        ) from None


def _write_marker(folder: Path, marker: Marker) -> None:
    snapshots = marker.installations
    content = {
        "format": _FORMAT,
        "tool": marker.tool,
        "files": sorted(marker.files),
        "protected": sorted(set(marker.protected)),
        "installations": None
        if snapshots is None
        else [snapshot.stored() for snapshot in snapshots],
    }
    draft = folder / f"{INDEX}.new"
    draft.write_text(json.dumps(content, indent=1) + "\n")
    draft.replace(folder / INDEX)


def require_same_tool(folder: Path, last: Marker, contents: Contents) -> None:
    if last.files and last.tool != contents.tool:
        raise MoorageError(
            f"{folder} has an export for {last.tool or 'another tool'}, whose files this one would "
            "remove. Choose another folder"
        )


def require_protected(folder: Path, last: Marker, contents: Contents, *, allowed: bool) -> None:
    """No protection outlasts its removal from the files, so this is the last chance to refuse it.

    `allowed` says that the comparison named the data holders that go, and that this was accepted.
    """
    dropped = sorted(set(last.protected).difference(contents.holders))
    if dropped := [name for name in dropped if not allowed or _NAMESPACE.match(name)]:
        raise MoorageError(
            f"the export in {folder} protects {', '.join(dropped)}, which this one would drop, so "
            "the next apply would delete that data. Pass --delete-data if that is meant"
        )


def write_export(
    folder: Path, last: Marker, contents: Contents, installations: Sequence[Snapshot]
) -> list[Path]:
    """Replaces the last export. State files and the user's own files stay."""
    files = contents.files
    earlier = {
        name for name in last.files if (folder / name).resolve().is_relative_to(folder.resolve())
    }
    if theirs := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise MoorageError(
            f"{folder / theirs[0]} exists, and no export wrote it. Choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    # First, so that a rerun after a crash knows all the files, and compares as this run did.
    _write_marker(
        folder, Marker(earlier | files.keys(), last.protected, last.installations, contents.tool)
    )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    _write_marker(folder, Marker(files.keys(), contents.holders, installations, contents.tool))
    return [folder / name for name in files]
