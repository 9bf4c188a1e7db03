"""Turns blueprints into what both tools deploy: parts, each a row of steps of plain objects."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref, digest, matching
from moorage.blueprint import Blueprint, HelmRelease, Identity, KubeObject, ManagedSecret, Stage
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Capabilities, Renderer, placed
from moorage.engines import translation
from moorage.errors import ManifestError
from moorage.exports.gitops import guard, secrets
from moorage.exports.gitops.options import GitOps

_LONGEST_NAME = 63  # both tools put their objects' names into labels
NAMESPACES, GUARD = "namespaces", "guard"


@dataclass(frozen=True)
class Release:
    release: HelmRelease
    values: Json
    objects: list[Json]
    """What the chart renders, hooks included."""
    crds: list[Json]
    """Those of its `crds/` folder."""


@dataclass(frozen=True)
class Wave:
    name: str
    rank: int
    """Rises from step to step, and stays when an earlier step comes or goes."""
    objects: list[Json] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)

    def everything(self) -> Iterator[Json]:
        yield from self.objects
        for one in self.releases:
            yield from (*one.crds, *one.objects)


@dataclass(frozen=True)
class Part:
    """One installation."""

    member: RunMember
    steps: list[Wave]
    holders: list[Ref]
    """What holds its data."""
    protected: frozenset[Ref]
    """What must stay in the cluster when it leaves the folder."""
    depth: int
    """The length of the longest row of installations that it waits for."""

    @property
    def name(self) -> str:
        return name_of(self.member.identity)

    def metadata(self, name: str, namespace: str) -> Json:
        """For an object that the export adds."""
        return translation.metadata_for(self.member, name, namespace)

    def everything(self) -> list[Json]:
        return [obj for step in self.steps for obj in step.everything()]


def name_of(identity: Identity, *more: str) -> str:
    """From the identity alone: a tool deletes what an object of an earlier name had made."""
    kind = identity.kind.removeprefix("Kubernetes").lower()
    name = ".".join((kind, identity.namespace, identity.name, *more))
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 9].rstrip('-.')}-{digest(name)[:8]}"


def parts_of(
    members: Sequence[RunMember],
    renderer: Renderer,
    options: GitOps,
    *,
    allow: Collection[str],
    delete_data: bool,
) -> list[Part]:
    """In the order of applying, whatever the order of the manifests. Raises ManifestError."""
    translation.context_of(members)
    _refuse([(one, problem) for one in members for problem in _problems(one)])
    ordered = sorted(members, key=lambda member: (_depth(member), member.identity))
    unplaced = {
        Ref.of(obj).name: obj for member in reversed(ordered) for obj in member.blueprint.namespaces
    }
    parts = []
    for member in ordered:
        blueprint, public = member.blueprint, member.manifest.metadata.public
        steps = list(_steps(blueprint, renderer))
        _refuse(
            [
                (member, problem)
                for one in (one for step in steps for one in step.releases)
                for problem in secrets.in_chart(one.release, one.objects, public)
            ]
        )
        objects = [obj for step in steps for obj in step.everything()]
        kept = [resource for resource in blueprint.resources() if getattr(resource, "keep", False)]
        holders = [Ref.of(obj) for obj in matching(objects, blueprint.data_holders)]
        holders += [one.ref for one in kept if isinstance(one, KubeObject)]
        holders = list(dict.fromkeys(holders))
        # A namespace comes with the first installation that has anything to do with it.
        used = sorted({Ref.of(obj).namespace for obj in objects} | _own_namespaces(blueprint))
        namespaces = [unplaced.pop(name) for name in used if name in unplaced]
        protected = [Ref.of(obj) for obj in objects if obj["kind"] == "CustomResourceDefinition"]
        if not delete_data:
            protected += [*holders, *map(Ref.of, (*namespaces, *_passwords(blueprint)))]
        policies: list[Json] = []
        if options.guard:
            name = f"moorage.{name_of(member.identity)}"
            policies += guard.against_changes(name, member, objects, allow)
            policies += guard.against_deletion(name, member, [] if delete_data else holders)
        first = (Wave(NAMESPACES, -2, namespaces), Wave(GUARD, -1, policies))
        steps = [*(step for step in first if step.objects), *steps]
        parts.append(Part(member, steps, holders, frozenset(protected), _depth(member)))
    return parts


def _problems(member: RunMember) -> Iterator[Notice]:
    if not member.blueprint.is_on_kubernetes:
        cause = (
            f"{member.identity} does not run on Kubernetes, so neither Flux nor Argo CD deploys it"
        )
        yield error("kind", cause, "Leave it out, and apply it or export it to OpenTofu or Pulumi")
    else:
        yield from secrets.problems(member)


def _refuse(problems: Sequence[tuple[RunMember, Notice]]) -> None:
    if problems:
        raise ManifestError(member.manifest.locate(problem) for member, problem in problems)


def _depth(member: RunMember) -> int:
    return max((_depth(other) + 1 for other in member.after), default=0)


def _own_namespaces(blueprint: Blueprint) -> set[str]:
    return {blueprint.identity.namespace, *(Ref.of(obj).name for obj in blueprint.namespaces)}


def _passwords(blueprint: Blueprint) -> Iterator[Json]:
    for resource in blueprint.resources():
        if isinstance(resource, ManagedSecret) and resource.keep:
            yield from secrets.objects(resource)


def _steps(blueprint: Blueprint, renderer: Renderer) -> Iterator[Wave]:
    rank, names = -1, {NAMESPACES, GUARD}
    for stage in blueprint.stages:
        rank = max(rank + 1, stage.rank)
        name = re.sub(r"[^a-z0-9]+", "-", stage.name.lower()).strip("-")
        name = f"{name or 'stage'}-{rank}" if name in names or not name else name
        names.add(name)
        yield _step(stage, name, rank, renderer)


def _step(stage: Stage, name: str, rank: int, renderer: Renderer) -> Wave:
    step = Wave(name, rank)
    for resource in stage.resources:
        if isinstance(resource, ManagedSecret):
            step.objects.extend(secrets.objects(resource))
        elif isinstance(resource, KubeObject):
            body = secrets.without_revisions(resource.body)
            step.objects.append(translation.first_body(replace(resource, body=body)))
        else:
            values = secrets.without_revisions(resource.merged_values)
            rendered = renderer.objects(resource, values, Capabilities())
            objects = [placed(obj, resource.namespace) for obj in rendered]
            crds = [crd.body() for crd in renderer.store.get(resource.chart).crds]
            step.releases.append(Release(resource, values, objects, crds))
    return step
