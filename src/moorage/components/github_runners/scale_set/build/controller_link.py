"""Finds the controller that serves a scale set, and checks that the two fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.base.notices import Notice, error, note, warning
from moorage.base.objects import Json
from moorage.blueprint import Facts, Finding, Scene
from moorage.components.github_runners import arc, crds
from moorage.components.github_runners.scale_set.hazards import catalogue
from moorage.components.github_runners.scale_set.layout import ScaleSet
from moorage.components.shared.version_line import minor
from moorage.errors import AccessDenied, ManifestError

FIELD = "spec.controllerServiceAccount"
_SET_IT = "Add the controller's manifest to the run, or set this field's name and namespace"


@dataclass(frozen=True)
class Link:
    account: Json
    notices: tuple[Notice, ...] = ()
    found: arc.Controller | None = None
    """None if it is neither in the run nor to be seen in the cluster."""


def _mismatch(manifest: ScaleSet, controller: arc.Controller) -> str:
    version = manifest.spec.helm_chart_version
    if minor(version) == minor(controller.version):
        return ""
    return (
        f"the controller {controller.namespace}/{controller.deployment} is {controller.version}, "
        f"and would delete a scale set of {version}"
    )


def link(manifest: ScaleSet, facts: Facts) -> Link:
    """The chart's own search fails offline and with two controllers, so we always name one."""
    given = manifest.spec.controller_service_account.as_written()
    known = (arc.Controller(**fact.data) for fact in facts.about(arc.TOPIC))
    watching = [one for one in known if one.watches(manifest.namespace)]
    # Offline, a mismatch is an error. On a cluster it is a hazard, which says how to upgrade.
    if not facts.cluster_asked and (
        cause := next(filter(None, (_mismatch(manifest, one) for one in watching)), "")
    ):
        raise ManifestError(
            [error("spec.helmChartVersion", cause, "Give both the same minor version")]
        )
    accounts = [{"name": one.service_account, "namespace": one.namespace} for one in watching]
    fitting = [account for account in accounts if given.items() <= account.items()]
    if len(given) == 2 or len(fitting) == 1:
        found = watching[accounts.index(fitting[0])] if fitting else None
        return Link(given if len(given) == 2 else fitting[0], found=found)
    if fitting:
        raise ManifestError(
            [error(FIELD, "several controllers watch this namespace", "Name the account of one")]
        )
    if facts.cluster_asked:  # `controller_fits` refuses this, except in the sandbox
        return Link({"name": "no-controller", "namespace": manifest.namespace})
    if facts.required:
        raise ManifestError(
            [error(FIELD, "is needed, because no controller can be seen from here", _SET_IT)]
        )
    notice = note(
        FIELD, "will be looked up in the cluster. Until then it renders as a placeholder", _SET_IT
    )
    return Link({"name": "<unknown>", "namespace": "<unknown>"}, (notice,))


def controller_fits(manifest: ScaleSet, account: Json, scene: Scene) -> Iterator[Finding]:
    try:
        everyone = arc.controllers(scene.staying(arc.CONTROLLERS))
    except AccessDenied:
        yield note(
            FIELD, "went unchecked, as did the controller's version: no right to list Deployments"
        )
        return
    watching = [one for one in everyone if one.watches(manifest.namespace)]
    if scene.destroying:
        if not watching and not scene.sandbox:
            yield warning(
                "",
                "no controller is left to unregister the scale set, so its finalizers will hold it",
            )
        return
    for controller in watching:
        if cause := _mismatch(manifest, controller):
            advice = (
                f"Set spec.helmChartVersion to {controller.version}, or give the controller "
                "this minor too, and run `moorage upgrade` with the manifests of both"
            )
            yield catalogue.CONTROLLER_VERSION.hazard(cause, advice)
    accounts = [f"{one.namespace}/{one.service_account}" for one in watching]
    if accounts and f"{account['namespace']}/{account['name']}" not in accounts:
        yield error(
            FIELD,
            f"is not the account of the controller, which is {' or '.join(accounts)}",
            "Leave it out",
        )
    elif (
        not accounts
        and not scene.sandbox
        and (everyone or scene.cluster.find(crds.RUNNER_SET_DEFINITION))
    ):
        # If the CRD is missing too, the error about that already says to install a controller.
        fix = "Widen its flags.watchSingleNamespace" if everyone else crds.RUNNER_SET.advice
        yield error("spec.namespace", f"no runner controller watches {manifest.namespace}", fix)
