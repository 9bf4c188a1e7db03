"""The verbs. Each takes what `load` takes, or what it returned, and prints nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from moorage.engines.base import DEFAULT_LOCK_TIMEOUT, DEFAULT_TIMEOUT, Options
from moorage.errors import MoorageError
from moorage.loading import Source, load
from moorage.objects import Json
from moorage.results import (
    History,
    Imported,
    Installation,
    Plan,
    Progress,
    Result,
    Upgrade,
    Verification,
    no_progress,
)
from moorage.run import order
from moorage.run.targets import Engines, Target
from moorage.run.validation import validate as validate

if TYPE_CHECKING:
    from moorage.exports.gitops.options import GitOps
    from moorage.run.runner import Run

Confirm = Callable[[Plan], bool]
_DEFAULT = Target()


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


def import_running(
    name: str, namespace: str, target: Target = _DEFAULT, *, progress: Progress = no_progress
) -> Imported:
    """The manifest for a Helm release or a ClickHouseInstallation, as it runs. Writes nothing."""
    from moorage.importing import sources

    engines = Engines(target, progress)
    return sources.from_cluster(engines.cluster(engines.default_place()), name, namespace)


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
    confirm: Confirm | None = None,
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

    members = order.assemble(load(source))
    translation.check_unguarded(members)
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


def _run(source: Source, target: Target, options: Options, *, destroying: bool) -> Run:
    from moorage.run.runner import plan_run

    loaded, engines = load(source), Engines(target, options.progress)
    members = engines.members(loaded, facts_required=not destroying)
    notices = [
        *loaded.notices,
        *(notice for member in members for notice in engines.notices(member)),
    ]
    return plan_run(members, engines, options, notices, destroying=destroying)


def plan(
    source: Source,
    target: Target = _DEFAULT,
    *,
    allow: Iterable[str] = (),
    adopt: bool = False,
    destroy: bool = False,
    delete_data: bool = False,
    against: Source | None = None,
    hazards_only: bool = False,
    progress: Progress = no_progress,
) -> Plan:
    """What `apply`, or with `destroy=True` what `destroy`, would do. Writes nothing.

    Hazards are returned in the plan. Anything else that would stop the run is raised.
    `against` is an older version of the manifests, or an export's folder, in place of the target.
    `hazards_only` checks against live objects whoever manages them, and lists no changes.
    """
    if destroy + hazards_only + (against is not None) > 1:
        raise MoorageError("--against, --hazards-only and --destroy are each a plan. Choose one")
    options = Options(
        allow=frozenset(allow), adopt=adopt, delete_data=delete_data and destroy, progress=progress
    )
    if against is not None:
        from moorage.run.comparing import plan_against

        return plan_against(source, against, options)
    if hazards_only:
        from moorage.run.runner import plan_hazards

        loaded, engines = load(source), Engines(target, progress)
        members = engines.members(loaded, facts_required=True)
        return plan_hazards(members, engines, options, loaded.notices)
    return _run(source, target, options, destroying=destroy).plan


def apply(
    source: Source,
    target: Target = _DEFAULT,
    *,
    allow: Iterable[str] = (),
    adopt: bool = False,
    rotate: bool = False,
    expect: str | None = None,
    wait: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Raises Refused, ManifestError or Declined before any write, and RunFailed after one.

    `allow` takes `NAME:HAZARD`. `rotate` replaces the generated passwords. `timeout` is the
    seconds that each stage may take. `progress` is called from several threads. `expect` is the
    `digest` of a reviewed plan, and any other plan raises NotAsReviewed.
    """
    from moorage.run import reviewing

    options = Options(
        writing=True,
        allow=frozenset(allow),
        adopt=adopt,
        rotate=rotate,
        expect=reviewing.checked(expect),
        wait=wait,
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return _run(source, target, options, destroying=False).carry_out(confirm)


def destroy(
    source: Source,
    target: Target = _DEFAULT,
    *,
    delete_data: bool = False,
    allow: Iterable[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Keeps volumes, their passwords, CRDs and namespaces. Raises as `apply` does."""
    options = Options(
        writing=True,
        allow=frozenset(allow),
        delete_data=delete_data,
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return _run(source, target, options, destroying=True).carry_out(confirm)


def outputs(
    source: Source, target: Target = _DEFAULT, *, progress: Progress = no_progress
) -> list[Installation]:
    """The outputs of what was last applied, which the manifests may since have left behind."""
    engines = Engines(target, progress)
    members = engines.members(load(source), facts_required=False)
    return [engines.serving(member).outputs(member) for member in members]


def status(
    source: Source, target: Target = _DEFAULT, *, progress: Progress = no_progress
) -> list[Installation]:
    """Health with reasons, and drift."""
    from moorage.run import inspecting

    engines = Engines(target, progress)
    return inspecting.status(engines.members(load(source), facts_required=False), engines)


def overview(
    target: Target = _DEFAULT, *, namespace: str | None = None, progress: Progress = no_progress
) -> list[Installation]:
    """The status of every installation that the cluster has a record of, problems first."""
    from moorage.run import inspecting

    return inspecting.overview(Engines(target, progress), namespace or "")


def verify(
    source: Source,
    target: Target = _DEFAULT,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    progress: Progress = no_progress,
) -> list[Verification]:
    """Proves from inside the cluster that each works. A failed check is returned, not raised."""
    from moorage.run import inspecting

    engines = Engines(target, progress)
    options = Options(timeout=timeout, lock_timeout=lock_timeout, progress=progress)
    return inspecting.verify(engines.members(load(source), facts_required=False), engines, options)


def upgrade(
    source: Source,
    target: Target = _DEFAULT,
    *,
    allow: Iterable[str] = (),
    soak: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Callable[[Upgrade], bool] | None = None,
    progress: Progress = no_progress,
) -> Upgrade:
    """Steps from the live versions to the manifests'. Raises UpgradeFailed after a write.

    `soak` is the seconds that each step must stay healthy, in place of each kind's own.
    """
    from moorage.run import upgrading

    options = Options(
        writing=True,
        allow=frozenset(allow),
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    return upgrading.upgrade(load(source), Engines(target, progress), options, soak, confirm)


def history(
    source: Source, target: Target = _DEFAULT, *, progress: Progress = no_progress
) -> list[History]:
    """The journal of each: its last ten applies that succeeded."""
    from moorage.run import inspecting

    engines = Engines(target, progress)
    members = engines.members(load(source), facts_required=False)
    return [inspecting.history(member, engines) for member in members]


def rollback(
    source: Source,
    target: Target = _DEFAULT,
    *,
    to: int | None = None,
    allow: Iterable[str] = (),
    wait: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Applies one installation's revision `to`, or the one before. Raises as `apply` does.

    Its Secrets keep the values that they have now.
    """
    from moorage.run import inspecting

    engines = Engines(target, progress)
    members = engines.members(load(source), facts_required=False)
    if len(members) != 1:
        names = " or ".join(str(member.identity) for member in members)
        raise MoorageError(f"a rollback is of one installation. Name {names}")
    options = Options(
        writing=True,
        allow=frozenset(allow),
        keep_secrets=True,
        wait=wait,
        timeout=timeout,
        lock_timeout=lock_timeout,
        progress=progress,
    )
    earlier = inspecting.earlier_manifest(members[0], engines, to)
    return _run(earlier, target, options, destroying=False).carry_out(confirm)


def installations(
    target: Target = _DEFAULT, *, namespace: str | None = None, progress: Progress = no_progress
) -> list[Installation]:
    """Every installation that the cluster has a record of."""
    engines = Engines(target, progress)
    return engines.cluster(engines.default_place()).installations(namespace or "")


def recorded(
    name: str,
    target: Target = _DEFAULT,
    *,
    namespace: str | None = None,
    progress: Progress = no_progress,
) -> Json:
    """The manifest that `KIND/NAME` was last applied from, with secret values redacted."""
    from moorage.run import inspecting

    return inspecting.recorded(name, Engines(target, progress), namespace or "")
