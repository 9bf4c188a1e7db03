"""What the records of other installations mean for this one."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from moorage.base.notices import note
from moorage.base.objects import Json, Query, Ref
from moorage.blueprint import Finding, Identity, general_hazards
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.state.store import RecordStore, stored
from moorage.errors import AccessDenied


def taken_volumes(
    store: RecordStore, view: CachedView, identity: Identity, new_volumes: Sequence[Query]
) -> Iterator[Finding]:
    """An operator finds volumes by name alone."""
    for other in store.others(view, identity, identity.namespace) if new_volumes else ():
        if any(query in new_volumes for query in other.volumes):
            yield general_hazards.TAKE_VOLUMES.hazard(
                f"it would start on the volumes of {other.identity}, and be checked against none "
                "of that installation's settings",
                f"To carry on with that data, call the manifest {other.identity.name}",
            )


def needed_elsewhere(
    store: RecordStore,
    view: CachedView,
    identity: Identity,
    deleted: Sequence[Json],
    in_run: Collection[Identity],
) -> Iterator[Finding]:
    """What this would delete, though an installation outside the run refers to it."""
    going = set(map(Ref.of, deleted))
    # Only a cluster-wide object can be named from another namespace.
    places = [""] if any(not ref.namespace for ref in going) else []
    for namespace in (*places, identity.namespace) if going else ():
        with contextlib.suppress(AccessDenied):  # rights to one namespace are enough to deploy
            # A damaged record in some other namespace must not stop every destroy.
            for other in store.others(view, identity, namespace, skip_unreadable=True):
                if other.identity in in_run or other.state == "kept":
                    continue
                for ref in sorted(going.intersection(other.needs)):
                    yield general_hazards.NEEDED_ELSEWHERE.hazard(
                        f"this would delete {ref}, which {other.identity} in "
                        f"{other.identity.namespace} refers to",
                        "Give that installation one of its own and apply it, or destroy it first",
                    )
            return


def predecessors(
    view: CachedView, identity: Identity, in_run: Collection[Identity]
) -> Iterator[Finding]:
    """For a new installation: a renamed or moved manifest makes a second, empty one."""

    def outside_the_run(namespace: str) -> list[Identity]:
        return [one for one in stored(view, namespace, metadata_only=True) if one not in in_run]

    for namespace in ("", identity.namespace):
        with contextlib.suppress(AccessDenied):
            for other in view.once((predecessors, namespace), partial(outside_the_run, namespace)):
                is_near = other.name == identity.name or other.namespace == identity.namespace
                if is_near and other.kind == identity.kind:
                    yield note(
                        "metadata.name",
                        f"this is a new installation; {other} in {other.namespace} and its data "
                        "are left alone",
                        "That is fine unless you meant to rename or move that one",
                    )
            return
