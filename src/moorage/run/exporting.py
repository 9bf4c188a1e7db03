"""One export, whatever the tool: compare with the folder's last one, refuse or ask, and write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from moorage.base.notices import note, warning
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines.base import Options
from moorage.engines.snapshot import Snapshot
from moorage.errors import Declined, MoorageError, Refused
from moorage.exports.folder import (
    Contents,
    read_marker,
    require_protected,
    require_same_tool,
    write_export,
)
from moorage.manifest.envelope import Manifest
from moorage.results import Plan
from moorage.run.compare import versions


def require_none_left_out(left_out: Sequence[Manifest[Any]], folder: Path) -> None:
    """An export replaces the folder's last one, and the tool deletes what is no longer in it."""
    held = (
        {str(one.identity) for one in read_marker(folder).installations or ()} if left_out else ()
    )
    if names := [name for one in left_out if (name := f"{one.kind}/{one.name}") in held]:
        raise MoorageError(
            f"the export in {folder} also holds {', '.join(names)}, which --only would remove from "
            "it. Export them all, or into another folder"
        )


def export(
    members: Sequence[RunMember],
    contents: Contents,
    folder: Path,
    renderer: Renderer,
    options: Options,
    confirm: Callable[[Plan], bool] | None,
) -> list[Path]:
    last = read_marker(folder)
    require_same_tool(folder, last, contents)
    if last.installations is not None:
        name = f"the export in {folder}"
        plan = versions.against(last.installations, members, renderer, options, name)
    else:
        plan = versions.first_version(members, renderer, options)
        if any(member.blueprint.is_on_kubernetes for member in members):
            advice = "If any of it runs already, check it first with `moorage plan --hazards-only`"
            unchecked = note("", "a first export is not compared with the cluster", advice)
            plan = replace(plan, notices=(*plan.notices, unchecked))
    if last.files and last.installations is None:
        uncompared = warning(
            "",
            f"the last export in {folder} recorded only the names of its data holders, so shard "
            "counts, versions, stores and volumes were not compared. The next one compares them",
            "Check this one with `moorage plan --against` and the older manifests",
        )
        plan = replace(plan, notices=(uncompared, *plan.notices))
    plan = replace(plan, notices=(*plan.notices, *contents.notices))
    if plan.is_refused:
        raise Refused(plan)
    if not options.delete_data:
        allowed = any(one.subject for item in plan.installations for one in item.allowed)
        require_protected(folder, last, contents, allowed=allowed)
    if confirm and not confirm(plan):
        raise Declined("cancelled: nothing was written")
    snapshots = sorted(map(Snapshot.of, members), key=lambda one: one.identity)
    return write_export(folder, last, contents, snapshots)
