"""Why an object or release may not be touched. What is not ours is never changed unasked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.notices import Notice, error, note
from moorage.base.objects import Json, Ref, labels_of
from moorage.blueprint import (
    Finding,
    HelmRelease,
    LiveRelease,
    general_hazards,
)
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import ReleaseHistory, read_history, release_of
from moorage.engines.kube.state.ownership import other_engine, owner_of
from moorage.engines.kube.state.record import ReleaseEntry
from moorage.errors import AccessDenied, MoorageError
from moorage.manifest.tree import format_path

ADOPT = "Pass --adopt to take it over in place, or choose another name"
SAME_TOOL = "Use the tool and the stack that deployed it"
HAND_OVER = f"{SAME_TOOL}, or remove it from that state and pass --engine kube --adopt"
# How long another Helm may plausibly still be working on a pending revision.
PENDING_PATIENCE = 15 * 60


def to_object(client: Client, live: Json, *, adopt: bool) -> Iterator[Notice]:
    """Why we may not take an object that exists and is not ours."""
    ref, labels = Ref.of(live), labels_of(live)
    if owner_of(live):
        name = "/".join(filter(None, map(labels.get, ("moorage.dev/kind", "moorage.dev/name"))))
        fix = "Choose another name, or destroy that one with --delete-data"
        yield error("metadata.name", f"{ref} belongs to {name or 'another ApplySet'}", fix)
    elif (release := release_of(live)) and (history := read_history(client, *release)):
        if history.manager:
            yield error("metadata.name", f"{ref} is managed by {history.manager}", SAME_TOOL)
            return
        message = f"{ref} belongs to the Helm release {release[1]}/{release[0]}"
        yield error(
            "metadata.name",
            message,
            "Choose another name, or give the manifest that release's name and namespace",
        )
    elif not adopt and (engine := other_engine(live)):
        yield error("metadata.name", f"{ref} is managed by {engine}", HAND_OVER)
    elif not adopt:
        yield error("metadata.name", f"{ref} exists, and this installation did not make it", ADOPT)


def is_ownership(finding: Finding) -> bool:
    """Whether it is one of this module's reasons that something is not ours."""
    return isinstance(finding, Notice) and (finding.level, finding.field) == (
        "error",
        "metadata.name",
    )


def to_release(
    release: HelmRelease,
    history: ReleaseHistory | None,
    entry: ReleaseEntry | None,
    *,
    owner: str,
    adopt: bool,
) -> Iterator[Finding]:
    if history is None:
        return
    what, live = f"the Helm release {release.namespace}/{release.name}", history.running.summary
    rename = "Give the manifest another name or namespace"
    is_own_copy = history.is_copy and (adopt or entry is not None)
    if history.is_copy and not is_own_copy:
        yield error("metadata.name", f"{what} was cloned from another namespace", ADOPT)
    elif history.owner not in ("", owner) and not is_own_copy:
        yield error(
            "metadata.name",
            f"{what} (chart {live.chart}) belongs to another installation",
            rename,
        )
    elif live.chart != release.chart.name:
        yield error(
            "metadata.name",
            f"{what} is of chart {live.chart}, and would lose its objects",
            rename,
        )
    elif history.manager and entry is None and not adopt:
        yield error("metadata.name", f"{what} is managed by {history.manager}", HAND_OVER)
    elif not history.owner and entry is None and not adopt:
        fix = f"{ADOPT}. If Pulumi or OpenTofu manages it, remove it from that state first"
        yield error("metadata.name", f"{what} exists, and moorage did not install it", fix)
    else:
        yield from to_default_version(release, live)
    yield from to_pending_revision(release.name, history, entry)


def to_default_version(release: HelmRelease, live: LiveRelease | None) -> Iterator[Finding]:
    if live and release.omitted_version_field and live.version != release.chart.version:
        key = release.omitted_version_field.removeprefix("spec.")
        yield general_hazards.OMITTED_VERSION.hazard(
            f"the manifest names no version, and the default {release.chart.version} is not "
            f"the {live.version} that is installed",
            f'Add `{key}: "{live.version}"` under spec, or name the version you want',
        )


def to_dropped_values(
    cluster: Cluster,
    release: HelmRelease,
    history: ReleaseHistory,
    values: Json,
    beside: Sequence[Json],
) -> Iterator[Finding]:
    """For a release that is being adopted: its values that the manifest would undo."""
    from moorage.charts.dropped_values import dropped_values

    live = history.running.summary
    what = f"the Helm release {release.namespace}/{release.name}"
    try:
        dropped = dropped_values(
            cluster.renderer, release, live, values, cluster.client.capabilities(), beside=beside
        )
    except MoorageError as problem:
        yield general_hazards.UNCHECKED.hazard(
            f"the values of {what} could not be compared with the manifest: {problem}",
            f"Adopt it at the version that is installed, {live.version}",
        )
        return
    if dropped:
        yield general_hazards.DROP_SETTINGS.hazard(
            f"{what} has settings that the manifest would drop: "
            + ", ".join(map(format_path, dropped)),
            keep_settings(release.name, release.namespace),
        )


def keep_settings(name: str, namespace: str) -> str:
    return (
        "Put those that you need into the manifest. This prints one that has them all:\n"
        f"  moorage import {name} -n {namespace}"
    )


def to_pending_revision(
    name: str, history: ReleaseHistory | None, entry: ReleaseEntry | None
) -> Iterator[Finding]:
    """Our own Helm dies with its run, so only someone else's can still be at work."""
    latest = history.latest if history else None
    if latest and latest.status.startswith("pending") and not latest.is_copy:
        is_ours = entry is not None and latest.number <= entry.started
        if not is_ours and latest.age_seconds < PENDING_PATIENCE:
            yield error(
                "",
                f"revision {latest.number} of release {name} is {latest.status}, and another Helm "
                "may still be at work",
                f"Run again when it has finished. After {PENDING_PATIENCE // 60} minutes moorage "
                "heals it",
            )


def to_denial(denial: AccessDenied, *, writing: bool) -> Finding:
    loss = f"a safety check could not run: {denial}"
    return general_hazards.UNCHECKED.hazard(loss, "Grant that right") if writing else note("", loss)
