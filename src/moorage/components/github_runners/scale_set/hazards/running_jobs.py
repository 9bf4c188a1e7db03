"""A runner keeps the settings that it was started with, but rights change under it at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Finding, Scene
from moorage.components.github_runners import arc, crds, draining
from moorage.components.github_runners.scale_set.hazards import catalogue
from moorage.components.github_runners.scale_set.observed import has_job
from moorage.components.shared.common import listing

Right = tuple[str, str, str]
"""Account, resource and verb."""


def _granted(objects: Sequence[Json]) -> set[Right]:
    roles = {obj["metadata"]["name"]: obj for obj in objects if obj["kind"] == "Role"}
    return {
        right
        for binding in objects
        if binding["kind"] == "RoleBinding"
        for rule in dig(roles, binding["roleRef"]["name"], "rules", default=[])
        for right in product(
            (subject["name"] for subject in binding.get("subjects", ())),
            rule.get("resources", ()),
            rule["verbs"],
        )
    }


def withdrawn_rights(scene: Scene) -> Iterator[Finding]:
    before = scene.before(crds.RUNNER_SET.query())
    lost = _granted(scene.live) - _granted(scene.desired)
    if scene.destroying or not before or not lost:
        return
    runners = scene.cluster.find(arc.made_for(Ref.of(before), crds.EPHEMERAL_RUNNER))
    accounts = {account for account, _, _ in lost}
    at_work = [
        runner
        for runner in runners
        if has_job(runner) and dig(runner, "spec", "spec", "serviceAccountName") in accounts
    ]
    # The controller reads a runner's authority to unregister it, be it busy or idle.
    loses_authority = any(resource == "configmaps" for _, resource, _ in lost)
    stranded = [one for one in runners if loses_authority and dig(one, "spec", "githubServerTLS")]
    if stranded:
        loss = (
            "the controller would lose the right to read the serverCa of "
            f"{listing(map(Ref.of, stranded))}, and could never remove those runners"
        )
    elif at_work:
        loss = (
            f"the jobs of {listing(map(Ref.of, at_work))} would lose the rights with which they "
            "run their containers"
        )
    else:
        return
    steps = [
        "1. Drain the scale set, and wait for its jobs:",
        *draining.commands([Ref.of(before)], scene.cluster),
        "2. Apply the manifest, which restores the limits:",
        "  moorage apply MANIFEST",
    ]
    yield catalogue.RUNNING_JOBS.hazard(loss, "\n".join(steps), condition_met=not stranded)
