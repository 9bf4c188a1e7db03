"""Hazards of changing a volume claim, whoever makes the claim."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.notices import warning
from moorage.base.objects import Json, Query, Ref, dig
from moorage.base.units import quantity
from moorage.blueprint import ClusterView, Finding, HazardType
from moorage.components.shared.common import listing
from moorage.errors import AccessDenied

SHRINK_VOLUME = HazardType(
    "shrink-volume",
    raised_by="A smaller volume",
    effect="Kubernetes cannot shrink a claim",
)
CHANGE_STORAGE_CLASS = HazardType(
    "change-storage-class",
    raised_by="Another storage class",
    effect="Existing volumes keep their class, and nothing copies the data",
)
VOLUME_CANNOT_GROW = HazardType(
    "volume-cannot-grow",
    raised_by="A larger volume, in a class that does not allow expansion",
    effect="The claim stays as small as it is",
)


def requested_size(claim_spec: Json) -> str:
    return str(dig(claim_spec, "resources", "requests", "storage", default="0"))


def _is_unbound(claim: Json) -> bool:
    return dig(claim, "status", "phase") == "Pending" and not claim["spec"].get("volumeName")


def start_afresh(claims: Sequence[Json]) -> str:
    """The advice for claims that never got a volume, and so can simply go. Else empty."""
    if not claims or not all(map(_is_unbound, claims)):
        return ""
    refs = sorted(map(Ref.of, claims))
    return (
        "These claims never got a volume. Allow the change, then delete them if still Pending:\n"
        f"  kubectl delete pvc -n {refs[0].namespace} {' '.join(ref.name for ref in refs)}"
    )


def other_class(template: Json, claims: Sequence[Json]) -> Iterator[Finding]:
    """For claims that an allowed change of class has left behind."""
    wanted = template.get("storageClassName")
    left = [
        claim for claim in claims if wanted not in (None, claim["spec"].get("storageClassName"))
    ]
    if left:
        message = f"the claims {listing(map(Ref.of, left))} are not of the class {wanted}"
        yield warning("", message, start_afresh(left))


def claim_changes(
    what: str, before: Json, after: Json, claims: Sequence[Json], cluster: ClusterView
) -> Iterator[Finding]:
    """Compares two claim specs. `claims`, the real claims made from `before`, know better.

    Kubernetes cannot carry these changes out on an existing claim. They stay overridable for
    people who replace the claims by hand.
    """
    specs = [claim["spec"] for claim in claims] or [before]
    size = requested_size(after)
    sizes = sorted((requested_size(spec) for spec in specs), key=quantity)
    if quantity(size) < quantity(sizes[-1]):
        yield SHRINK_VOLUME.hazard(
            f"{what} would go from {sizes[-1]} to {size}, but a volume cannot shrink",
            f"Keep at least {sizes[-1]}",
        )
    old_class, new_class = before.get("storageClassName"), after.get("storageClassName")
    classes = {spec.get("storageClassName") for spec in specs}
    if new_class != old_class and classes != {new_class}:
        old, new = (
            ", ".join(
                sorted(f"the class {name}" if name else "the default class" for name in names)
            )
            for names in (classes, [new_class])
        )
        yield CHANGE_STORAGE_CLASS.hazard(
            f"{what} would move from {old} to {new}, "
            "but existing volumes keep their class and nothing copies the data",
            start_afresh(claims) or "Keep the class, or copy the data to a new installation",
        )
    if quantity(size) > quantity(sizes[0]):
        for name in sorted(filter(None, classes)):
            yield from _expansion(what, size, name, cluster)


def _expansion(what: str, size: str, name: str, cluster: ClusterView) -> Iterator[Finding]:
    try:
        found = cluster.find(Query("storage.k8s.io/v1", "StorageClass", name=name))
    except AccessDenied:
        yield warning("", f"could not check that storage class {name} lets {what} grow")
        return
    if found and not found[0].get("allowVolumeExpansion"):
        yield VOLUME_CANNOT_GROW.hazard(
            f"{what} would grow to {size}, but storage class {name} does not allow expansion",
            "Set allowVolumeExpansion on the class if its driver supports it",
        )
