"""What a change to the controller does to its scale sets."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import warning
from moorage.base.objects import Json, Ref, labels_of
from moorage.blueprint import Finding, Hazard, HazardType, Scene
from moorage.components.github_runners import arc, draining
from moorage.components.github_runners.crds import LISTENER, RUNNER_SET
from moorage.components.shared import upgrading
from moorage.components.shared.common import listing
from moorage.components.shared.dependants import abandoned
from moorage.components.shared.version_line import minor

DELETE_SCALE_SETS = HazardType(
    "delete-scale-sets",
    raised_by="A controller of another minor version than its live sets",
    effect="It deletes them, with their running jobs",
)
ABANDON_SCALE_SETS = HazardType(
    "abandon-scale-sets",
    raised_by="Destroying the controller, or narrowing what it watches, under live sets",
    effect="Their jobs stay queued",
)


def scale_sets(scene: Scene) -> Iterator[Finding]:
    before, after = arc.controllers(scene.live), arc.controllers(scene.desired)
    ours = {(one.namespace, one.deployment) for one in (*before, *after)}
    everyone = arc.controllers(scene.staying(arc.CONTROLLERS))
    others = [one for one in everyone if (one.namespace, one.deployment) not in ours]
    # As they are now: the controller is upgraded before any set of the same run.
    sets = {
        Ref.of(obj): obj
        for obj in scene.cluster.find(RUNNER_SET.query())
        if Ref.of(obj) not in scene.leaving
    }
    yield from abandoned(
        ABANDON_SCALE_SETS,
        "no controller would be left for {}: their jobs would queue, and deleting them would hang "
        "on finalizers",
        sets,
        before=[one.watches for one in before],
        remaining=[one.watches for one in (*after, *others)],
    )
    for one in after:
        mismatched = [
            obj
            for ref, obj in sets.items()
            if one.watches(ref.namespace)
            and minor(labels_of(obj).get("app.kubernetes.io/version", "")) != minor(one.version)
        ]
        if mismatched:
            yield _version_mismatch(one, mismatched, scene)
        for other in others:
            if not one.watched_namespace or other.watches(one.watched_namespace):
                message = (
                    f"the controller {other.namespace}/{other.deployment} serves the same scale "
                    "sets"
                )
                yield warning("spec.flags.watchSingleNamespace", message)


def _version_mismatch(controller: arc.Controller, mismatched: list[Json], scene: Scene) -> Hazard:
    steps = [
        "1. Drain the scale sets, and wait for their jobs:",
        *draining.commands(list(map(Ref.of, mismatched)), scene.cluster),
        "2. Remove them. Their cache volumes stay:",
        *(f"  {arc.removal_command(obj)}" for obj in mismatched),
        f"3. Give the sets helmChartVersion {controller.version} too, and apply them all:",
        "  moorage apply CONTROLLER_MANIFEST SCALE_SET_MANIFESTS",
    ]
    in_run = {arc.manifest_of(obj) for obj in scene.others if RUNNER_SET.query().matches(obj)}
    if missing := [Ref.of(obj) for obj in mismatched if arc.manifest_of(obj) not in in_run]:
        steps.append(
            f"Or add a manifest to this run for {listing(missing)}, with that version. Import and "
            "adopt first what another tool installed."
        )
    return DELETE_SCALE_SETS.hazard(
        f"controller {controller.version} deletes scale sets of any other minor version, with "
        f"their running jobs, and unregisters them at GitHub: {listing(map(Ref.of, mismatched))}",
        "\n".join((*steps, upgrading.ADVICE)),
    )


def stale_listeners(scene: Scene) -> Iterator[Finding]:
    """Running listeners keep their image and metrics settings until they are made again."""
    before, after = scene.before(arc.CONTROLLERS), scene.after(arc.CONTROLLERS)
    if not before or not after:
        return
    if len({minor(controller.version) for controller in arc.controllers((before, after))}) > 1:
        return  # no listener outlives that
    old, new = (
        [
            container.get("image"),
            *(a for a in container.get("args", ()) if a.startswith("--listener")),
        ]
        for container in map(arc.manager_container, (before, after))
    )
    namespace = after["metadata"]["namespace"]
    if old != new and scene.cluster.find(LISTENER.query(namespace)):
        yield warning(
            "",
            "running listeners keep their old image and metrics settings",
            f"Afterwards run `kubectl delete {LISTENER.name} --all -n {namespace}`; the controller "
            "makes them again, and running jobs are not affected. Under updateStrategy: eventual, "
            "then apply the scale sets, or their idle runners keep the listeners away",
        )


def changed_account(scene: Scene) -> Iterator[Finding]:
    """Each scale set grants the controller its rights there by the account's name."""
    for old, new in zip(arc.controllers(scene.live), arc.controllers(scene.desired), strict=False):
        if old.service_account != new.service_account and (
            sets := scene.cluster.find(RUNNER_SET.query(new.watched_namespace))
        ):
            yield warning(
                "spec.pods.serviceAccount",
                f"as {new.service_account}, the controller can start no runner for "
                f"{listing(map(Ref.of, sets))} until they are applied again",
                "Apply them in the same run",
            )
