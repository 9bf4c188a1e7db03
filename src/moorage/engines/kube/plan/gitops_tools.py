"""Why what Flux or Argo CD manage is left to them, and how they are made to let go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref
from moorage.blueprint import Finding, HelmRelease, general_hazards
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.helm.storage import read_history
from moorage.engines.kube.state.gitops import Reconciler
from moorage.errors import AccessDenied

# Either makes a deletion leave the objects in place.
_LET_GO = {
    "Flux": '{"spec":{"suspend":true}}',
    "Argo CD": '{"metadata":{"finalizers":null}}',
}


def of_release(client: Client, release: HelmRelease) -> list[Json]:
    """The live objects of a stored release, whoever installed it."""
    history = read_history(client, release.name, release.namespace)
    refs = map(Ref.of, history.running.objects(client) if history else ())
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
