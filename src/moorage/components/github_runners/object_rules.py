"""What Flux and Argo CD can tell of a scale set's health from its object alone."""

from __future__ import annotations

from moorage.blueprint.object_rules import Is, Not, ObjectRule, Readiness, at
from moorage.components.github_runners.crds import RUNNER_SET

# It leaves the phase out: an idle set of chart 0.13 may never get a status, and Flux would wait.
RULES: tuple[ObjectRule, ...] = (
    Readiness(
        api_version=RUNNER_SET.api_version,
        kind=RUNNER_SET.kind,
        ready=Not(Is(at("metadata", "annotations", "runner-scale-set-id"), None)),
    ),
)
