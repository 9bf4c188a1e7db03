"""The verbs that need no cluster."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from moorage.base.objects import Json
from moorage.engines.base import Options
from moorage.errors import MoorageError
from moorage.loading import Source, load
from moorage.results import (
    Imported,
    Plan,
    Progress,
    no_progress,
)
from moorage.run import order

if TYPE_CHECKING:
    from moorage.exports.gitops.options import GitOps


def render(
    source: Source, *, expand_charts: bool = True, progress: Progress = no_progress
) -> list[Json]:
    """The final objects in the order of applying, secrets masked. Needs no cluster."""
    from moorage.charts.rendering import Renderer
    from moorage.run.rendering import final_objects

    blueprints = [member.blueprint for member in order.assemble(load(source), facts_required=False)]
    return final_objects(blueprints, Renderer(progress) if expand_charts else None)


def images(source: Source, *, progress: Progress = no_progress) -> list[str]:
    """Every image that the manifests' pods pull, sorted. Needs no cluster."""
    from moorage.charts.rendering import Renderer
    from moorage.run import rendering

    blueprints = [member.blueprint for member in order.assemble(load(source), facts_required=False)]
    return rendering.images(blueprints, Renderer(progress))


def import_values(
    files: Iterable[str | os.PathLike[str]],
    chart: str,
    *,
    name: str | None = None,
    namespace: str | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """The manifest for values files of `CHART@VERSION`, later ones winning. Needs no cluster."""
    from moorage.charts.rendering import Renderer
    from moorage.importing import sources

    return sources.from_files(Renderer(progress), list(map(Path, files)), chart, name, namespace)


def pull_charts(source: Source, *, progress: Progress = no_progress) -> list[Path]:
    """Fills the chart folder, and fetches Helm, for offline use. Returns the charts' paths."""
    from moorage.charts.rendering import Renderer

    members = order.assemble(load(source), facts_required=False)
    charts = dict.fromkeys(item.chart for member in members for item in member.blueprint.releases())
    renderer = Renderer(progress)
    if charts:
        renderer.helm.run(["version"])
    return [renderer.store.get(chart).source for chart in charts]


def export(
    tool: Literal["tofu", "pulumi", "flux", "argocd"],
    source: Source,
    folder: str | os.PathLike[str],
    *,
    delete_data: bool = False,
    sandbox: bool = False,
    allow: Iterable[str] = (),
    confirm: Callable[[Plan], bool] | None = None,
    gitops: GitOps | None = None,
    progress: Progress = no_progress,
) -> list[Path]:
    """Writes a folder for that tool, and returns its files. With `sandbox` it waits for nothing.

    `confirm` is given the plan against the folder's last export. Raises Refused for its hazards.
    `gitops` has the options of Flux and Argo CD.
    """
    from moorage.charts.rendering import Renderer
    from moorage.engines import translation
    from moorage.exports import pulumi_project as pulumi
    from moorage.exports.gitops import export as folders
    from moorage.exports.tofu import export as tofu
    from moorage.run import exporting

    members = order.assemble(loaded := load(source))
    exporting.require_none_left_out(loaded.left_out, Path(folder))
    translation.require_exportable(members)
    out, renderer = Path(folder), Renderer(progress)
    options = Options(allow=frozenset(allow), delete_data=delete_data, progress=progress)
    if tool == "flux" or tool == "argocd":
        contents = folders.export(tool, members, out, renderer, gitops, options, sandbox=sandbox)
    elif gitops:
        raise MoorageError(f"gitops has no effect on an export for {tool}")
    else:
        write = {"tofu": tofu.export, "pulumi": pulumi.export}[tool]
        contents = write(members, out, renderer, delete_data=delete_data, sandbox=sandbox)
    return exporting.export(members, contents, out, renderer, options, confirm)
