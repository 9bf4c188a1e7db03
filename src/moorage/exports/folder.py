"""Writes an export into a folder without touching what is not ours."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from moorage.errors import MoorageError

INDEX = ".moorage-export.json"


@dataclass(frozen=True)
class Contents:
    """What a tool's writer gives. `api.export` checks it against the last export, and writes it."""

    files: Mapping[str, bytes]
    holders: Collection[str] = ()
    """The names of what holds data, and is deleted once it leaves the files."""


def _previous(folder: Path) -> tuple[set[str], set[str]]:
    """The files and the data holders of the last export."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        return set(map(str, index["files"])), set(map(str, index.get("protected", ())))
    except FileNotFoundError:
        return set(), set()
    except (ValueError, KeyError, TypeError):
        raise MoorageError(
            f"{folder / INDEX} is damaged. Restore it, or export to a new folder"
        ) from None


def write_export(folder: Path, contents: Contents, *, delete_data: bool) -> list[Path]:
    """Replaces an earlier export. State files and the user's own files stay.

    No protection outlasts its removal from the files, so this is the last chance to refuse that.
    """
    files, holders = contents.files, contents.holders
    if folder.exists() and not folder.is_dir():
        raise MoorageError(f"{folder} is a file. Choose a folder")
    listed, held = _previous(folder)
    if not delete_data and (dropped := sorted(held.difference(holders))):
        raise MoorageError(
            f"the export in {folder} protects {', '.join(dropped)}, which this one would drop, so "
            "the next apply would delete that data. Pass --delete-data if that is meant"
        )
    earlier = {
        name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())
    }
    if theirs := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise MoorageError(
            f"{folder / theirs[0]} exists, and no export wrote it. Choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)

    def index(names: set[str]) -> None:
        content = {"format": 1, "files": sorted(names), "protected": sorted(set(holders))}
        draft = folder / f"{INDEX}.new"
        draft.write_text(json.dumps(content, indent=2) + "\n")
        draft.replace(folder / INDEX)

    index(earlier | files.keys())  # first, so that a rerun after a crash knows them all
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    index(set(files))
    return [folder / name for name in files]
