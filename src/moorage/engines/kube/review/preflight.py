"""Checks, before the first write and all at once, that the cluster has what a run needs."""

from __future__ import annotations

import base64
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from moorage.base.notices import Notice, error, note, warning
from moorage.base.objects import Json, Query, Ref, dig
from moorage.base.units import version_numbers
from moorage.blueprint import Crd, KubernetesVersion, NeededObject
from moorage.blueprint.masking import MASK
from moorage.engines.kube.api.views import CachedView
from moorage.engines.kube.cluster import Cluster
from moorage.engines.kube.plan import crds
from moorage.engines.kube.plan.observation import Observation
from moorage.errors import AccessDenied


@dataclass
class MadeByRun:
    """What a run will have made by the time each of its members is applied."""

    objects: dict[Ref, Json | None] = field(default_factory=dict)
    kinds: set[tuple[str, str]] = field(default_factory=set)
    """Group and kind of the CRDs that the run creates or changes."""

    def add(self, observed: Observation) -> None:
        blueprint = observed.member.blueprint
        self.objects |= {Ref.of(obj): obj for obj in blueprint.namespaces}
        self.objects |= {item: None for item in blueprint.provides if isinstance(item, Ref)}
        self.objects |= {plan.ref: plan.desired for plan in observed.object_plans() if plan.desired}
        changing = [
            plan.desired for plan in observed.object_plans() if plan.change.action != "unchanged"
        ]
        for release in observed.releases.values():
            changing += [plan.body() for plan in release.crds if plan.change.action != "unchanged"]
        for crd in (obj for obj in changing if obj and obj["kind"] == crds.KIND):
            self.kinds.add((crd["spec"]["group"], crd["spec"]["names"]["kind"]))


@dataclass
class Preflight:
    cluster: Cluster
    view: CachedView
    made_by_run: MadeByRun
    notices: list[Notice] = field(default_factory=list)
    placeholders: list[Json] = field(default_factory=list)
    """What the sandbox makes up: CRDs, and namespaces of other systems."""

    def check(self, observed: Observation) -> None:
        needs, namespace = observed.member.blueprint.needs, observed.member.identity.namespace
        wanted = [need for need in needs if isinstance(need, Crd)]
        self._crds(wanted)
        if not observed.record and self._exists(Ref("v1", "Namespace", namespace)) is False:
            fix = "Create it, or set spec.createNamespace: true"
            self.notices.append(
                error("spec.namespace", f"the namespace {namespace} does not exist", fix)
            )
        for need in needs:
            if isinstance(need, NeededObject):
                self._object(need)
            elif isinstance(need, KubernetesVersion):
                self._version(need)

    def _find(self, ref: Ref, *, metadata_only: bool = False) -> list[Json]:
        return self.view.find(
            Query(ref.api_version, ref.kind, ref.namespace, ref.name), metadata_only=metadata_only
        )

    def _exists(self, ref: Ref) -> bool | None:
        try:
            return ref in self.made_by_run.objects or bool(self._find(ref))
        except AccessDenied:
            return None

    def _is_placeholder(self, crd: Crd) -> bool:
        try:
            return any(
                map(crds.is_placeholder, self._find(crds.crd_ref(crd.name), metadata_only=True))
            )
        except AccessDenied:
            return False

    def _crds(self, wanted: Iterable[Crd]) -> None:
        missing: dict[str, list[Crd]] = defaultdict(list)
        for crd in wanted:
            if (crd.group, crd.kind) in self.made_by_run.kinds:
                continue
            served = self.cluster.client.resource(crd.api_version, crd.kind)
            if not served or self._is_placeholder(crd):
                missing[crd.advice].append(crd)
                if self.cluster.sandbox and not served:
                    self.placeholders.append(crds.placeholder(crd))
        for advice, group in missing.items():
            kinds = " or ".join(dict.fromkeys(crd.kind for crd in group))
            if self.cluster.sandbox:
                message = (
                    f"the sandbox has no real CRD for {kinds}, so a placeholder stores these "
                    "objects unchecked"
                )
                self.notices.append(note("kind", message))
            else:
                self.notices.append(error("kind", f"the cluster has no CRD for {kinds}", advice))

    def _object(self, need: NeededObject) -> None:
        if need.ref in self.made_by_run.objects:
            made = self.made_by_run.objects[need.ref]
            with contextlib.suppress(AccessDenied):  # a controller makes it, and may have already
                made = made or (dig(self._find(need.ref), 0) if need.check else None)
            self.notices += _unusable_values(need, made)
            return
        try:
            found = self._find(need.ref)
        except AccessDenied:
            self.notices.append(note(need.path, f"went unchecked: no right to read {need.ref}"))
            return
        held = [*dig(found, 0, "data", default={}), *dig(found, 0, "binaryData", default={})]
        if not found:
            message, fix = f"{need.ref} does not exist", need.advice or "Create it first"
            if self.cluster.sandbox and need.ref.kind == "Namespace":
                self.placeholders.append(
                    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": need.ref.name}}
                )
        elif absent := [key for key in need.keys if key not in held]:
            message = f"{need.ref} has no key {', '.join(absent)}"
            fix = f"Its keys are {', '.join(held)}" if held else "It is empty"
        else:
            self.notices += _unusable_values(need, found[0])
            return
        if self.cluster.sandbox:
            self.notices.append(
                warning(need.path, f"{message} in the sandbox. A real cluster needs it")
            )
        else:
            self.notices.append(error(need.path, message, fix))

    def _version(self, need: KubernetesVersion) -> None:
        version = self.cluster.client.version()
        actual = version_numbers(version)[:2]
        if actual < need.minimum:
            message = (
                f"{need.needed_by} needs Kubernetes {need.minimum[0]}.{need.minimum[1]}, and the "
                f"cluster runs {version}"
            )
            self.notices.append(
                error("kind", message, "Upgrade the cluster, or choose an older version")
            )
        elif need.newest_tested and actual > need.newest_tested:
            self.notices.append(
                warning("kind", f"{need.needed_by} is not known to work on Kubernetes {version}")
            )


def _unusable_values(need: NeededObject, secret: Json | None) -> Iterator[Notice]:
    for key in need.keys:
        if need.check and (encoded := dig(secret, "data", key)) and encoded != MASK:
            try:
                need.check(base64.b64decode(encoded).decode(errors="replace"))
            except ValueError as problem:
                yield error(need.path, f"the key {key} of {need.ref} {problem}")
