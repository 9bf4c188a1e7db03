"""The commands that let a scale set's jobs finish, and leave it with no runners."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from moorage.base.objects import Json, Ref, json_text
from moorage.blueprint import ClusterView
from moorage.components.github_runners import arc
from moorage.components.github_runners.crds import (
    EPHEMERAL_RUNNER,
    EPHEMERAL_RUNNER_SET,
    RUNNER_SET,
)
from moorage.errors import AccessDenied

# What the controller itself sends to let idle runners go. Those with a job finish it.
NO_IDLE_RUNNERS = {"spec": {"replicas": 0, "patchID": 0}}


def _patch(plural: str, ref: Ref, patch: Json) -> str:
    return (
        f"kubectl patch {plural} {ref.name} -n {ref.namespace} --type merge -p '{json_text(patch)}'"
    )


def commands(sets: Sequence[Ref], cluster: ClusterView) -> list[str]:
    """Indented, to stand under a numbered step."""
    stop, wait = [], []
    for ref in sets:
        stop.append(_patch(RUNNER_SET.plural, ref, {"spec": {"minRunners": 0, "maxRunners": 0}}))
        # Under updateStrategy: eventual, no listener comes to act on those limits.
        with contextlib.suppress(AccessDenied):
            for pool in cluster.find(arc.made_for(ref, EPHEMERAL_RUNNER_SET)):
                if not pool["metadata"].get("deletionTimestamp"):
                    stop.append(_patch(EPHEMERAL_RUNNER_SET.plural, Ref.of(pool), NO_IDLE_RUNNERS))
        wait.append(
            f"kubectl wait {EPHEMERAL_RUNNER.plural} -n {ref.namespace} "
            f"-l actions.github.com/scale-set-name={ref.name} --for delete --timeout 6h"
        )
    return [f"  {command}" for command in (*stop, *wait)]
