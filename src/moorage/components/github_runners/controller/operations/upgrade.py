"""To another minor: drain the controller's sets, remove them, upgrade it, and bring them back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import ClusterView, Health
from moorage.blueprint.operations import Await, Move
from moorage.components.github_runners import arc
from moorage.components.github_runners.controller import hazards
from moorage.components.github_runners.controller.build import planned_controller
from moorage.components.github_runners.controller.spec import RunnerControllerSpec
from moorage.components.github_runners.crds import EPHEMERAL_RUNNER, RUNNER_SET
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed, Upgrader
from moorage.components.shared.version_line import minor
from moorage.manifest.envelope import Manifest

_DRAIN = "take no more jobs"
# As the last patch, since helmValues and the user's own patches win over `scaling`.
_NO_RUNNERS = {"target": {"kind": "HelmRelease"}, "merge": {"minRunners": 0, "maxRunners": 0}}
_ENDED = ("Succeeded", "Failed", "Outdated")
_NOTE = (
    "It then waits until the jobs of all these sets have ended, so allow for them in --timeout. "
    "No job starts until its set is back"
)


def _moves(manifests: Sequence[Manifest[Any]], installed: Installed) -> Iterator[Move]:
    controllers = [
        manifest for manifest in manifests if isinstance(manifest.spec, RunnerControllerSpec)
    ]
    left = [
        manifest for manifest in manifests if not isinstance(manifest.spec, RunnerControllerSpec)
    ]
    for controller in controllers:
        watches = planned_controller(controller).watches
        yield from _with_its_sets(
            controller, [one for one in left if watches(one.namespace)], installed
        )
        left = [one for one in left if not watches(one.namespace)]


def _with_its_sets(
    controller: Manifest[Any], sets: Sequence[Manifest[Any]], installed: Installed
) -> Iterator[Move]:
    wanted, own = planned_controller(controller), _last_step(controller, installed)
    query = replace(arc.CONTROLLERS, namespace=wanted.namespace)
    for running in arc.controllers(installed.cluster.find(query)):
        is_ours = running.deployment == wanted.deployment
        if is_ours and minor(running.version) != minor(wanted.version):
            # By the record, since a removal that was killed may have left little else.
            going = [one for one in sets if common.identity(one) in installed.charts]
            found = installed.cluster.find(RUNNER_SET.query(wanted.watched_namespace))
            yield from _drains(going, found, running, installed)
            for one in going:
                yield Move(common.identity(one), "remove it, keeping its volumes", removes=True)
            names = {(one.namespace, one.name) for one in going}
            if all(arc.manifest_of(obj) in names for obj in found):
                own = replace(own, solves=(hazards.DELETE_SCALE_SETS,))
    yield own
    yield from (_last_step(one, installed) for one in sets)


def _last_step(manifest: Manifest[Any], installed: Installed) -> Move:
    identity, chart = common.identity(manifest), manifest.spec.helm_chart_version
    title = f"go to chart {chart}"
    is_due = installed.charts.get(identity) != chart or installed.unfinished.get(identity) == title
    return Move(identity, title) if is_due else Move(identity)


def _drains(
    sets: Sequence[Manifest[Any]],
    live: Sequence[Json],
    running: arc.Controller,
    installed: Installed,
) -> list[Move]:
    """Only the last one waits, so that the sets drain side by side."""
    account = {"name": running.service_account, "namespace": running.namespace}
    moves: list[Move] = []
    draining: list[Ref] = []
    for manifest in sets:
        identity = common.identity(manifest)
        chart = installed.charts[identity]
        own = [obj for obj in live if arc.manifest_of(obj) == (manifest.namespace, manifest.name)]
        is_due = installed.unfinished.get(identity) == _DRAIN or any(
            _is_at_work(obj, installed.cluster) for obj in own
        )
        if is_due and minor(chart) == minor(running.version):
            patches = [*(patch.as_written() for patch in manifest.spec.patches), _NO_RUNNERS]
            fields = {"helmChartVersion": chart, "controllerServiceAccount": account}
            moves.append(Move(identity, _DRAIN, fields | {"patches": patches}, checks=()))
            draining += map(Ref.of, own)
    ended = Await("every job has ended", partial(_have_ended, draining))
    return [*moves[:-1], *(replace(last, checks=(ended,), note=_NOTE) for last in moves[-1:])]


def _is_at_work(runner_set: Json, cluster: ClusterView) -> bool:
    if "deletionTimestamp" in runner_set["metadata"]:
        return False  # it cannot be applied, and its removal waits for its jobs
    takes_jobs = dig(runner_set, "spec", "maxRunners") != 0
    return takes_jobs or bool(_runners(Ref.of(runner_set), cluster))


def _runners(runner_set: Ref, cluster: ClusterView) -> list[Json]:
    """Idle ones too, which may yet be given a job."""
    found = cluster.find(arc.made_for(runner_set, EPHEMERAL_RUNNER))
    return [runner for runner in found if dig(runner, "status", "phase") not in _ENDED]


def _have_ended(sets: Sequence[Ref], cluster: ClusterView) -> Health:
    counts = {f"{ref.namespace}/{ref.name}": len(_runners(ref, cluster)) for ref in sets}
    left = ", ".join(f"{count} of {name}" for name, count in counts.items() if count)
    return Health("waiting", f"runners are still at work: {left}") if left else Health("ready")


UPGRADER = Upgrader(moves=_moves, together=True)
