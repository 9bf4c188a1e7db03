"""Writes a loaded manifest back out as `moorage/v1`."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from moorage.base.objects import Json
from moorage.charts.documents import dump_yaml
from moorage.errors import MoorageError
from moorage.manifest import sources
from moorage.manifest.envelope import Manifest
from moorage.manifest.tree import Block, Items


def converted(manifest: Manifest[Any]) -> Json:
    """Secret values that the user wrote stay in it: it is their file."""
    document = manifest.to_mapping(redact=False)
    _restore(document, manifest.document)
    return document


def _restore(value: Any, source: Any) -> None:
    """Puts back the references and relative file names that loading resolved."""
    if isinstance(value, dict) and isinstance(source, Block):
        keys: list[Any] = [key for key in value if key in source]
    elif isinstance(value, list) and isinstance(source, Items):
        keys = list(range(min(len(value), len(source))))
    else:
        return
    for key in keys:
        if (written := source.origin_of(key).written) is not None:
            value[key] = written
        else:
            _restore(value[key], source[key])


def rewrite(manifests: Iterable[Manifest[Any]], *, is_selection: bool = False) -> Iterator[str]:
    """Comments are lost, so each original stays beside its file."""
    by_file: dict[str, list[Manifest[Any]]] = defaultdict(list)
    for manifest in manifests:
        by_file[manifest.document.origin.position.file if manifest.document else ""].append(
            manifest
        )
    for file, own in by_file.items():
        if not Path(file).is_file() or len(list(sources.read(file, named=True))) != len(own):
            cause = "is not a file of manifests alone"
            if is_selection and Path(file).is_file():
                cause = "holds documents that --only leaves out"
            raise MoorageError(f"{file} {cause}, so it cannot be rewritten in place")
        if os.path.lexists(f"{file}.bak"):
            raise MoorageError(f"{file}.bak exists. Move it away first")
    for file, own in by_file.items():
        shutil.copy2(file, f"{file}.bak")
        Path(file).write_text(dump_yaml(map(converted, own)), encoding="utf-8")
        yield file
