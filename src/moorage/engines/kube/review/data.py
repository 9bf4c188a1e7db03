"""The hazards to any kind's data: another place, retention or environment, and a default's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.objects import labels_of
from moorage.blueprint import Blueprint, Finding, Hazard, Scene, general_hazards
from moorage.blueprint.data import Copy, Store
from moorage.manifest.envelope import ENVIRONMENT_LABEL


def moves(blueprint: Blueprint, scene: Scene, found: Sequence[Finding]) -> Iterator[Hazard]:
    """`found` is what the kind's own rules have raised."""
    raised = {one.name for one in found if isinstance(one, Hazard)}
    wanted = {store.name: store for store in blueprint.stores(scene.desired)}
    for before in blueprint.stores(scene.live) if wanted else ():
        after = wanted.get(before.name)
        if after and raised.isdisjoint(one.name for one in after.explained_by):
            yield from _move(before, after)


def _move(before: Store, after: Store) -> Iterator[Hazard]:
    successors = {copy.name: copy for copy in after.copies}
    pairs = ((copy, successors[copy.name]) for copy in before.copies if copy.name in successors)
    if moved := next(filter(None, (_differences(*pair) for pair in pairs)), None):
        yield general_hazards.MOVE_DATA.hazard(
            f"{before.name} would look for its data elsewhere, and nothing moves it there: {moved}",
            "Take that change out. Or move the data yourself first, and then allow this",
        )


def _differences(old: Copy, new: Copy) -> str:
    parts = {**old.place, **new.place}
    sides = ((part, old.place.get(part), new.place.get(part)) for part in parts)
    return "; ".join(
        f"its {part} would go from {was or 'the usual'} to {now or 'the usual'}"
        for part, was, now in sides
        if (was or "") != (now or "")
    )


def shortened(blueprint: Blueprint, scene: Scene) -> Iterator[Hazard]:
    before = blueprint.retentions_in(scene.live, scene.retentions)
    for what, new in blueprint.retentions_in(scene.desired).items():
        if (old := before.get(what)) and new.amount < old.amount and not new.is_assumed:
            yield general_hazards.SHORTEN_RETENTION.hazard(
                f"the retention of {what} would go from {old.written} to {new.written}, which "
                "deletes the older ones",
                f"Set {new.field}: {old.written}",
            )


def other_environment(blueprint: Blueprint, scene: Scene) -> Iterator[Hazard]:
    """Naming the environment of an installation that had none is no change of it."""
    labelled = (labels_of(obj).get(ENVIRONMENT_LABEL) for obj in scene.live)
    installed = next(filter(None, labelled), "") if scene.environment is None else scene.environment
    if installed and installed != blueprint.environment:
        yield general_hazards.CHANGE_ENVIRONMENT.hazard(
            f"this installation is of the environment {installed}, but the manifest is for "
            f"{blueprint.environment or 'none'}",
            "Check the context and the overlay. Environments need a namespace or a context each",
        )


def with_defaults(blueprint: Blueprint, scene: Scene, found: list[Finding]) -> list[Finding]:
    """Someone who has changed nothing is told of the default, and not of all that follows."""
    for default in () if scene.destroying else blueprint.defaults:
        if (running := default.running(scene)) is None:
            continue
        names = {one.name for one in default.raises}
        following = [one for one in found if isinstance(one, Hazard) and one.name in names]
        flags = " ".join(
            f"--allow {blueprint.identity}:{name}"
            for name in dict.fromkeys(one.name for one in following)
        )
        hazard = general_hazards.CHANGED_DEFAULT.hazard(
            f"the manifest leaves out {default.field}, and its default is not what runs: "
            f"{default.effect}",
            f"To keep what runs, set this:\n  {default.field}: {running}\n"
            f"To take the default, set this{' and pass the flags once' if flags else ''}:\n"
            f"  {default.field}: {default.value}{f'  # {flags}' if flags else ''}",
        )
        found = [hazard, *(one for one in found if one not in following)]
    return found
