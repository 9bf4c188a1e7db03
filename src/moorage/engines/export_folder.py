"""Writes an export into a folder without touching what is not ours."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from moorage.errors import MoorageError
from moorage.objects import Json

INDEX = ".moorage-export.json"


def previous_export(folder: Path) -> Json:
    try:
        index: Json = json.loads((folder / INDEX).read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        raise MoorageError(
            f"{folder / INDEX} is damaged. Restore it, or export to a new folder"
        ) from None
    return index


def write_export(folder: Path, files: Mapping[str, bytes], notes: Json) -> list[Path]:
    """Replaces an earlier export. State files and the user's own files stay."""
    earlier = {
        name
        for name in previous_export(folder).get("files", ())
        if (folder / name).resolve().is_relative_to(folder.resolve())
    }
    if theirs := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise MoorageError(
            f"{folder / theirs[0]} exists, and no export wrote it. Choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)

    def index(names: set[str]) -> None:
        (folder / INDEX).write_text(
            json.dumps({"format": 1, "files": sorted(names), **notes}, indent=2) + "\n"
        )

    index(earlier | files.keys())  # first, so that a rerun after a crash knows them all
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
    index(set(files))
    return [folder / name for name in files]
