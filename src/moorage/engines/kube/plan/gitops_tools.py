"""Why what Flux or Argo CD manage is left to them, and how they are made to let go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref
from moorage.blueprint import Blueprint, Finding, HelmRelease, general_hazards
from moorage.blueprint.masking import without_tokens
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.helm.storage import is_kept_by_helm, read_history
from moorage.engines.kube.state.gitops import Reconciler, reconciler_of
from moorage.errors import AccessDenied, MoorageError

# Either makes a deletion leave the objects in place.
_LET_GO = {
    "Flux": '{"spec":{"suspend":true}}',
    "Argo CD": '{"metadata":{"finalizers":null}}',
}


def marked(objects: Iterable[Json]) -> dict[Ref, Reconciler]:
    return {Ref.of(obj): found for obj in objects if (found := reconciler_of(obj))}


def of_release(client: Client, release: HelmRelease) -> list[Json]:
    """The live objects of a stored release, whoever installed it."""
    history = read_history(client, release.name, release.namespace)
    return _live(client, map(Ref.of, history.running.objects(client) if history else ()))


def of_blueprint(cluster: Cluster, blueprint: Blueprint) -> list[Json]:
    """The live objects of an installation with no record. What outlives a destroy is left out."""
    client, refs = cluster.client, []
    for resource in blueprint.resources():
        if not isinstance(resource, HelmRelease):
            refs += [] if resource.keep else [resource.ref]
            continue
        # Argo CD stores no release. A destroy needs no chart, so it does without one.
        with contextlib.suppress(MoorageError):
            objects = cluster.rendered(resource, without_tokens(resource.merged_values))
            refs += [Ref.of(obj) for obj in objects if not is_kept_by_helm(obj)]
    return _live(client, refs)


def _live(client: Client, refs: Iterable[Ref]) -> list[Json]:
    return list(filter(None, client.each(lambda ref: client.get(ref, metadata_only=True), refs)))


def objections(
    client: Client, found: Iterable[Reconciler], *, taking: bool, then: str
) -> Iterator[Finding]:
    """`taking` says that the run may go on once they have let go. `then` is how it would."""
    reconcilers = sorted(set(found), key=str)
    if not reconcilers:
        return
    who = " and ".join(map(str, reconcilers))
    present = [
        (reconciler.tool, Ref.of(obj))
        for reconciler in reconcilers
        for obj in _present(client, reconciler)
    ]
    if present or not taking:
        yield _left_to(who, present, then)
    else:
        yield general_hazards.TAKE_FROM_GITOPS.hazard(
            f"its objects carry the marks of {who}. That was not found here, but it may run in "
            "another cluster, and would then undo this run",
            "Allow this once it no longer manages them",
        )


def _present(client: Client, reconciler: Reconciler) -> list[Json]:
    with contextlib.suppress(AccessDenied):
        return client.find(reconciler.query, metadata_only=True) if reconciler.query.name else []
    return []


def _left_to(who: str, present: list[tuple[str, Ref]], then: str) -> Notice:
    fix = (
        "Change it through Git, and check that with `moorage plan --hazards-only`. Or hand it "
        "over: suspend whatever would make that again or prune it, "
    )
    if present:
        fix += f"run these, which delete no workload, remove it from Git, and then {then}:"
    else:
        fix += f"delete it so that its objects stay, remove it from Git, and then {then}"
    for tool, ref in present:
        target = f"{ref.kind.lower()}.{ref.group} -n {ref.namespace} {ref.name}"
        fix += f"\n  kubectl patch {target} --type merge -p '{_LET_GO[tool]}'"
        fix += f"\n  kubectl delete {target}"
    return error("metadata.name", f"it is managed by {who}, which would undo this run", fix)
