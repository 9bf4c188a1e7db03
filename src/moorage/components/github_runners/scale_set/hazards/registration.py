"""The changes that strand workflows, or that GitHub and the controller do not carry out."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from moorage.base.notices import note, warning
from moorage.base.objects import Json, Ref, annotations_of, dig
from moorage.blueprint import Finding, Identity, Scene
from moorage.components.github_runners import arc
from moorage.components.github_runners.crds import RUNNER_SET
from moorage.components.github_runners.scale_set.hazards import catalogue
from moorage.components.github_runners.scale_set.observed import GROUP_AT_GITHUB, VALUES_HASH
from moorage.components.shared.secret_fields import REVISION_ANNOTATION
from moorage.errors import AccessDenied

_IF_NOT_WAITING = "After --no-wait, or under another engine, "


def _name(runner_set: Json) -> str:
    return str(dig(runner_set, "spec", "runnerScaleSetName") or runner_set["metadata"]["name"])


def _at_github(runner_set: Json, live: Json | None) -> tuple[str, ...]:
    """A set that names no group stays in the one that it was last in."""
    spec = runner_set["spec"]
    url = spec["githubConfigUrl"].rstrip("/").replace("//www.github.com/", "//github.com/")
    group = spec.get("runnerGroup") or annotations_of(live).get(GROUP_AT_GITHUB) or "default"
    return url.lower(), str(group).lower(), _name(runner_set).lower()


def _names(runner_set: Json) -> list[str]:
    return [_name(runner_set).lower()]


def duplicates(scene: Scene) -> Iterator[Finding]:
    before, after = scene.before(RUNNER_SET.query()), scene.after(RUNNER_SET.query())
    own = after or before
    if not own:
        return
    try:
        namesakes = scene.alike(RUNNER_SET.query(), _names, own)
    except AccessDenied:
        yield note("spec.runnerScaleSetName", "went unchecked: no right to list all scale sets")
        return
    ours, identity = {Ref.of(obj) for obj in (before, after) if obj}, _at_github(own, before)
    for twin in namesakes:
        if Ref.of(twin) in ours or _at_github(twin, twin) != identity:
            continue
        shared = f"{Ref.of(twin)} is the same scale set at GitHub: {_name(own)} of {identity[0]}"
        if before and _at_github(before, before) == identity:
            yield warning(
                "spec.runnerScaleSetName",
                f"{shared}. Only one of them gets jobs, and removing either unregisters both",
                "Destroy both, then apply one",
            )
        else:
            yield catalogue.DUPLICATE_SCALE_SET.hazard(
                f"{shared}. GitHub lets one listener in, and removing either would unregister both",
                "Set another spec.runnerScaleSetName. To move the set, remove that one first:\n"
                f"  {arc.removal_command(twin)}",
            )


def changes(identity: Identity, scene: Scene) -> Iterator[Finding]:
    before, after = scene.before(RUNNER_SET.query()), scene.after(RUNNER_SET.query())
    if not before or not after:
        return
    old_url, old, new = before["spec"]["githubConfigUrl"], _name(before), _name(after)
    is_moved = old_url != after["spec"]["githubConfigUrl"]
    if old != new:
        yield catalogue.RENAME_SCALE_SET.hazard(
            f"the scale set {old} would be replaced by {new}, and workflows with `runs-on: {old}` "
            "would find no runners",
            f"Add a second manifest for {new}, move the workflows to it, then destroy this one",
        )
    if is_moved:
        loss = (
            f"the scale set would be removed from {old_url}, whose workflows would find no runners"
        )
        is_overwritten = _overwrites_credential(before, after)
        yield catalogue.MOVE_SCALE_SET.hazard(
            loss
            + (", and the credential that can remove it would be gone" if is_overwritten else ""),
            "Once those workflows can do without it, remove the set with the credential that it "
            "has, then apply. Its cache volumes stay:\n"
            f"  moorage destroy {identity} -n {identity.namespace}\n"
            "  moorage apply MANIFEST",
            condition_met=not is_overwritten,
        )
    if old == new and not is_moved:
        yield from _ignored_by_github(before["spec"], after["spec"])
        yield from _announced_chores(before, after, scene)


def _overwrites_credential(before: Json, after: Json) -> bool:
    """The Secret is written before the old set is removed."""
    secrets = {obj["spec"].get("githubConfigSecret") for obj in (before, after)}
    revisions = {annotations_of(obj).get(REVISION_ANNOTATION) for obj in (before, after)}
    return len(secrets) == 1 and len(revisions - {None}) == 2


def _ignored_by_github(before: Json, after: Json) -> Iterator[Finding]:
    if before.get("runnerScaleSetLabels") != after.get("runnerScaleSetLabels"):
        yield warning(
            "spec.scaleSetLabels",
            "GitHub takes labels only when a set is registered",
            "Destroy the set and apply it again",
        )
    group = str(before.get("runnerGroup") or "default")
    if group.lower() != "default" and not after.get("runnerGroup"):
        yield warning(
            "spec.runnerGroup",
            f"is left out, but the controller leaves the set in the group {group}",
            "To move it, name the default group: runnerGroup: Default",
        )


def _announced_chores(before: Json, after: Json, scene: Scene) -> Iterator[Finding]:
    """What `apply` will do in the controller's place: see `upkeep.py`."""
    if before["spec"].get("runnerGroup") != after["spec"].get("runnerGroup"):
        yield note(
            "spec.runnerGroup",
            "the controller leaves the old group's listener running, so apply deletes it as it "
            "waits",
            f"{_IF_NOT_WAITING}delete the set's older AutoscalingListener yourself",
        )
    is_changed = annotations_of(before).get(VALUES_HASH) != annotations_of(after).get(VALUES_HASH)
    if is_changed and before["spec"].get("minRunners"):
        with contextlib.suppress(AccessDenied):
            if arc.updates_eventually(scene.staying(arc.CONTROLLERS), Ref.of(before).namespace):
                yield note(
                    "spec.scaling.minRunners",
                    "under updateStrategy: eventual, idle runners hold the change up for good, so "
                    "apply removes them as it waits",
                    f"{_IF_NOT_WAITING}scale the set's EphemeralRunnerSet to 0 yourself",
                )
