"""The operator must outlive its installations."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import warning
from moorage.base.objects import Ref, matching
from moorage.blueprint import Finding, HazardType, Scene
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.watching import operators
from moorage.components.shared.common import listing
from moorage.components.shared.dependants import abandoned

ABANDON_INSTALLATIONS = HazardType(
    "abandon-installations",
    raised_by="Destroying the operator, or narrowing `watchNamespaces`, under live installations",
    effect="Nothing runs them",
)


def dependants(scene: Scene) -> Iterator[Finding]:
    before = list(operators(lambda query: matching(scene.live, [query])))
    after = list(operators(lambda query: matching(scene.desired, [query])))
    ours = {operator.ref for operator in (*before, *after)}
    others = [operator for operator in operators(scene.staying) if operator.ref not in ours]
    objects = [Ref.of(obj) for crd in (INSTALLATION, KEEPER) for obj in scene.staying(crd.query())]
    yield from abandoned(
        ABANDON_INSTALLATIONS,
        "no operator would be left for {}: nothing would repair them, and deleting one would hang "
        "on its finalizer",
        objects,
        before=[one.watches for one in before],
        remaining=[one.watches for one in (*after, *others)],
        scope_field="spec.watchNamespaces" if after else "",
    )
    for other in others:
        namespaces = {ref.namespace for ref in (*objects, *ours)}
        if any(other.watches(name) and one.watches(name) for name in namespaces for one in after):
            message = (
                f"the operator {listing([other.ref])} watches the same namespaces, and the two "
                "would fight"
            )
            yield warning("spec.watchNamespaces", message)
