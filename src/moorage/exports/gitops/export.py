"""The files of an export for Flux or Argo CD."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from moorage.charts.rendering import Renderer
from moorage.engines.base import Options
from moorage.exports.folder import Contents
from moorage.exports.gitops import argocd, flux
from moorage.exports.gitops.layout import parts_of
from moorage.exports.gitops.options import GitOps
from moorage.member import Member


def export(
    tool: Literal["flux", "argocd"],
    members: Sequence[Member],
    folder: Path,
    renderer: Renderer,
    given: GitOps | None,
    run: Options,
    *,
    sandbox: bool,
) -> Contents:
    """It names no holders, since one that leaves the files stays in the cluster."""
    options = (given or GitOps()).completed(folder)
    parts = parts_of(members, renderer, options, allow=run.allow, delete_data=run.delete_data)
    if tool == "flux":
        files = flux.export(parts, options, sandbox=sandbox)
    else:
        files = argocd.export(parts, options)
    return Contents(dict(sorted(files.items())))
