"""The files of an export for Flux or Argo CD."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from moorage.base.notices import Notice, warning
from moorage.blueprint.member import RunMember
from moorage.charts.documents import read_objects
from moorage.charts.rendering import Renderer
from moorage.engines.base import Options
from moorage.errors import MoorageError
from moorage.exports.folder import Contents, is_export, read_marker
from moorage.exports.gitops import argocd, flux, secrets
from moorage.exports.gitops.layout import GUARD, parts_of
from moorage.exports.gitops.options import UNKNOWN_REPOSITORY, GitOps, checkout_of


def export(
    tool: Literal["flux", "argocd"],
    members: Sequence[RunMember],
    folder: Path,
    renderer: Renderer,
    given: GitOps | None,
    run: Options,
    *,
    sandbox: bool,
) -> Contents:
    """It names no holders, since one that leaves the files stays in the cluster."""
    _require_nothing_hidden(folder)
    given = given or GitOps()
    options = given.completed(folder)
    parts = parts_of(members, renderer, options, allow=run.allow, delete_data=run.delete_data)
    if tool == "flux":
        files = flux.export(parts, options, sandbox=sandbox)
    else:
        files = argocd.export(parts, options)
    notices = [*_guesses(tool, folder, given, options), *_dropped_guard(folder, options)]
    notices += _fixed_secrets(folder, files)
    return Contents(dict(sorted(files.items())), notices=notices, tool=tool)


def _require_nothing_hidden(folder: Path) -> None:
    """Without a kustomization.yaml a tool applies every file, and with ours it prunes the rest."""
    if not is_export(str(folder)) and (theirs := sorted(folder.rglob("*.y*ml"))):
        raise MoorageError(
            f"{folder} already has {theirs[0].relative_to(folder)}. A tool that follows the folder "
            f"would now see only the export, and delete the rest. Export to {folder / 'moorage'}"
        )


def _guesses(tool: str, folder: Path, given: GitOps, options: GitOps) -> Iterator[Notice]:
    if not (given.path or checkout_of(folder.resolve())):
        message = f"{folder} is in no Git checkout, so it expects to be at the repository's top"
        yield warning("", message, "For another place, pass --path")
    if tool == "argocd" and options.repo == UNKNOWN_REPOSITORY:
        message = f"{folder} has no Git origin, so its Applications name {UNKNOWN_REPOSITORY}"
        yield warning("", message, "Export again with --repo URL")


def _dropped_guard(folder: Path, options: GitOps) -> Iterator[Notice]:
    if not options.guard and any(f"/{GUARD}/" in name for name in read_marker(folder).files):
        message = f"the last export in {folder} had a guard, and this one removes it"
        yield warning("", message, "To keep it, export again with --guard")


def _fixed_secrets(folder: Path, files: Mapping[str, bytes]) -> Iterator[Notice]:
    for name in (name for name in files if "/externalsecret-" in name and (folder / name).exists()):
        with contextlib.suppress(MoorageError):  # a damaged file is written anew
            older = read_objects((folder / name).read_bytes(), name)
            yield from secrets.without_effect(older, read_objects(files[name], name))
