"""The verbs that read what is installed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from moorage.api.options import DEFAULT_TARGET, installed
from moorage.base.objects import Json
from moorage.loading import Source, load
from moorage.results import (
    History,
    Imported,
    Installation,
    Progress,
    no_progress,
)
from moorage.run.targets import Engines, Target

if TYPE_CHECKING:
    pass


def outputs(
    source: Source, target: Target = DEFAULT_TARGET, *, progress: Progress = no_progress
) -> list[Installation]:
    """The outputs of what was last applied, which the manifests may since have left behind."""
    engines, members = installed(source, target, progress)
    return [engines.serving(member).outputs(member) for member in members]


def status(
    source: Source, target: Target = DEFAULT_TARGET, *, progress: Progress = no_progress
) -> list[Installation]:
    """Health with reasons, and drift."""
    from moorage.run import inspecting

    engines = Engines(target, progress)
    return inspecting.status(engines.members(load(source), facts_required=False), engines)


def overview(
    target: Target = DEFAULT_TARGET,
    *,
    namespace: str | None = None,
    progress: Progress = no_progress,
) -> list[Installation]:
    """The status of every installation that `installations` finds, problems first."""
    from moorage.run import inspecting

    return inspecting.overview(Engines(target, progress), namespace or "")


def installations(
    target: Target = DEFAULT_TARGET,
    *,
    namespace: str | None = None,
    progress: Progress = no_progress,
) -> list[Installation]:
    """Those that the cluster has a record of, and those that another tool has applied."""
    from moorage.run import inspecting

    return inspecting.installations(Engines(target, progress), namespace or "")


def history(
    source: Source, target: Target = DEFAULT_TARGET, *, progress: Progress = no_progress
) -> list[History]:
    """The journal of each: its last ten applies that succeeded."""
    from moorage.run import inspecting

    engines, members = installed(source, target, progress)
    return [inspecting.history(member, engines) for member in members]


def recorded(
    name: str,
    target: Target = DEFAULT_TARGET,
    *,
    namespace: str | None = None,
    progress: Progress = no_progress,
) -> Json:
    """The manifest that `KIND/NAME` was last applied from, with secret values redacted."""
    from moorage.run import inspecting

    return inspecting.recorded(name, Engines(target, progress), namespace or "")


def import_running(
    name: str, namespace: str, target: Target = DEFAULT_TARGET, *, progress: Progress = no_progress
) -> Imported:
    """The manifest for a Helm release or a ClickHouseInstallation, as it runs. Writes nothing."""
    from moorage.importing import sources

    engines = Engines(target, progress)
    return sources.from_cluster(engines.cluster(engines.default_place()), name, namespace)
