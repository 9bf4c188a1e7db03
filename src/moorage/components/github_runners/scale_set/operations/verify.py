"""Watches the listener and the runners that there are. It starts none, and so leaves nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from moorage.base.objects import Query, Ref, dig
from moorage.blueprint import Health, LiveView
from moorage.blueprint.operations import Await, Skipped
from moorage.blueprint.workloads import READY
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.scale_set.object_kinds import health
from moorage.components.github_runners.scale_set.observed import LiveSet
from moorage.errors import AccessDenied

Question = Callable[[LiveSet], Health | Skipped]


def checks(own: Ref, controller_namespace: str) -> Iterator[Await]:
    ask = partial(_ask, own, controller_namespace)
    yield Await("the listener stays up", partial(ask, _listener), health.STEADY_SECONDS)
    yield Await("a runner is registered at GitHub, and stays up", partial(ask, _runner))


def _ask(
    own: Ref, controller_namespace: str, question: Question, cluster: LiveView
) -> Health | Skipped:
    try:
        found = cluster.find(Query(own.api_version, own.kind, own.namespace, own.name))
        if not found:
            return Health("failed", f"{own} is gone")
        return question(LiveSet(controller_namespace, found[0], cluster))
    except AccessDenied as denial:
        return Skipped(f"missing rights: {denial}")


def _listener(live: LiveSet) -> Health:
    return health.listener_problem(live) or READY


def _runner(live: LiveSet) -> Health | Skipped:
    # LiveSet would take runners that we may not read for none.
    live.cluster.find(arc.made_for(live.ref, crds.EPHEMERAL_RUNNER))
    if not live.current_runners and not dig(live.obj, "spec", "minRunners"):
        return Skipped("there is none to watch. Verify while a job runs, or set scaling.minRunners")
    query = live.pods("runner", live.ref.namespace)
    pods = {pod["metadata"]["name"]: pod for pod in live.cluster.find(query)}
    for runner in live.current_runners:
        pod = pods.get(runner["metadata"]["name"])
        if pod and dig(runner, "status", "runnerId") and health.has_started(live, runner, pod):
            return READY
    return health.runner_problem(live) or Health("waiting", "none has registered and started yet")
