"""The Blueprint: all that an engine needs to know about one installation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from moorage.base.notices import Notice
from moorage.base.objects import Json, Query, Ref
from moorage.blueprint.data import Default, Retention, Store
from moorage.blueprint.needs import Crd, Need
from moorage.blueprint.object_kinds import ObjectKind
from moorage.blueprint.object_rules import Guard
from moorage.blueprint.operations import VerifyStep
from moorage.blueprint.resources import HelmRelease, Resource
from moorage.blueprint.rules import ClusterView, HealthRule, Obstacle, Rule
from moorage.blueprint.upkeep import Upkeep
from moorage.blueprint.workloads import built_in_claims, built_in_pods

if TYPE_CHECKING:
    from moorage.blueprint.azure import AzureTemplate
    from moorage.blueprint.backups import Backups

Output = str | int | bool | list[str]


@dataclass(frozen=True, order=True)
class Identity:
    """What makes an installation the same one from run to run."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    def spellings(self, scope: str) -> tuple[str, ...]:
        """The ways to name it in a flag, the usual ones first. The last is always unique."""
        full = f"{self.kind}/{self.namespace}/{self.name}"
        return self.name, str(self), full, f"{self.namespace}/{self.name}", f"{full}@{scope}"


@dataclass(frozen=True)
class Stage:
    """Resources that are applied together, and are healthy before the next stage starts."""

    name: str
    resources: tuple[Resource, ...]
    rank: int = field(default=0, compare=False)
    """Its place among all the stages that its kind can have. Argo CD's waves come from it, and an
    operator may copy those to its pods, so a change can restart them."""


@dataclass(frozen=True)
class TeardownStep:
    """Work that `destroy` finishes before it removes the stages in reverse, or after that."""

    remove: tuple[Query, ...]
    """Selects among the installation's own objects, those of its charts included."""
    await_gone: tuple[Query, ...] = ()
    """What an operator removes in response."""
    delete_data_patch: tuple[Query, Json] | None = None
    """A merge patch for our own objects, sent first, and only under `--delete-data`."""
    await_jobs: Query | None = None
    """Jobs that an operator starts in response. They must complete, and are then deleted."""
    obstacle: Obstacle | None = None
    """Is asked about each removed object that is still there. A failure ends the wait."""


@dataclass(frozen=True)
class Opening:
    """A way in, or a way out for a secret, that the manifest must close or expressly choose."""

    field: str
    risk: str
    """As it follows the field's name."""
    advice: str


@dataclass(frozen=True)
class Replaceable:
    """Objects that hold no data, and are deleted and made again when these fields change."""

    objects: Query
    fields: tuple[str, ...]
    """Dotted paths. Write a server-side default out, or it reads as a change."""


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    identity: Identity
    stages: tuple[Stage, ...]
    outputs: Mapping[str, Output]
    namespaces: tuple[Json, ...] = ()
    """Namespace objects: made before anything else in the run, and never pruned."""
    azure: AzureTemplate | None = None
    """In place of stages, for an installation on Azure."""
    notices: tuple[Notice, ...] = ()
    environment: str = ""
    """The manifest's `metadata.env`. The run fills it in."""

    needs: tuple[Need, ...] = ()
    provides: tuple[Crd | Ref, ...] = ()
    """What its charts make that other manifests may need. Plain objects count by themselves."""

    data_holders: tuple[Query, ...] = ()
    """Own objects whose removal loses data. Pruning one is a hazard, and the record remembers
    each, so that rules still see it once it is gone."""
    remembered: tuple[Query, ...] = ()
    """Further own objects that the rules compare. Never Secrets."""
    volumes: tuple[Query, ...] = ()
    """Claims that a controller makes for it. `destroy` keeps them; `--delete-data` does not."""
    replaceable: tuple[Replaceable, ...] = ()
    stores: Callable[[Sequence[Json]], Iterable[Store]] = lambda objects: ()
    """Reads them from its objects, live or rendered, with the charts expanded."""
    retentions: tuple[Callable[[Sequence[Json]], Iterable[Retention]], ...] = ()
    """Each reads some from its objects, in the same way."""
    defaults: tuple[Default, ...] = ()

    object_kinds: tuple[ObjectKind, ...] = ()
    resource_fields: Mapping[Query, str] = field(default_factory=dict)
    """The manifest field that sizes a workload's pods, to name when a quota refuses them."""
    other_images: Callable[[Sequence[Json]], Iterable[str]] | None = None
    """Given its final objects, the images that its operator starts beyond those of their pods."""

    rules: tuple[Rule, ...] = ()
    manifest_errors: tuple[Notice, ...] = ()
    """Why `helmValues` or a patch leaves it unable to work, or which plain field holds a
    credential. It can still be destroyed."""
    openings: tuple[Opening, ...] = ()
    """With any of these, no engine or export deploys it. It still validates and renders."""
    first_export_errors: tuple[Notice, ...] = ()
    """Why it must not go to a tool that applies it unchecked, unless the manifest consents. A first
    export has nothing to be compared with, and a Pulumi program takes no `--allow`."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """Advice for a failed apply, by a pattern that its message has."""
    guards: tuple[Guard, ...] = ()
    """What `export --guard` has the cluster refuse."""
    upkeep: Upkeep | None = None

    verification: Callable[[], Iterable[VerifyStep]] | None = None
    """What `verify` checks once its objects are healthy."""
    backups: Backups | None = None
    recovery: Callable[[ClusterView], Sequence[Json]] | None = None
    """For a system whose data is not backed up: the objects without which its disks are useless."""

    teardown: tuple[TeardownStep, ...] = ()
    late_teardown: tuple[TeardownStep, ...] = ()
    """Steps after the stages are gone, for byproducts that a running operator would make again."""
    byproducts: tuple[Query, ...] = ()
    """What its operator makes and never removes. They count as its own for `teardown` and
    `late_teardown`, which must remove them."""
    leaked_finalizers: tuple[str, ...] = ()
    """Finalizers that nothing clears from the objects we prune or uninstall, so we do."""

    @property
    def is_on_kubernetes(self) -> bool:
        return self.azure is None

    @property
    def cloud_account(self) -> str:
        """Where its name is unique, if that is not a cluster."""
        return self.azure.subscription_id.lower() if self.azure else ""

    def steps(self) -> Iterator[tuple[Resource | AzureTemplate, ...]]:
        """All that it deploys, on any platform. Each step needs the one before."""
        if self.azure:
            yield (self.azure,)
        yield from (stage.resources for stage in self.stages)

    @property
    def health(self) -> dict[str, HealthRule]:
        """By object kind. Kubernetes' own have rules already (`moorage.blueprint.workloads`)."""
        return {one.of.kind: one.health_rule for one in self.object_kinds if one.health_rule}

    def kind_of(self, obj: Json) -> ObjectKind:
        own = (one for one in self.object_kinds if one.of.kind == obj["kind"])
        return next(own, None) or ObjectKind(Query(obj["apiVersion"], obj["kind"]))

    def claims_mounted_by(self, obj: Json) -> list[str]:
        return list((self.kind_of(obj).claims or built_in_claims)(obj))

    def retentions_in(
        self, objects: Sequence[Json], earlier: Iterable[Retention] = ()
    ) -> dict[str, Retention]:
        """By what they keep. What the objects say replaces an earlier one."""
        found = [one for read in self.retentions for one in read(objects)]
        ranked = sorted((*earlier, *found), key=lambda one: not one.is_assumed)
        return {one.what: one for one in ranked}

    def pods_of(self, obj: Json) -> list[Json]:
        """The templates of the pods that this object leads to."""
        return list((self.kind_of(obj).pods or built_in_pods)(obj))

    def with_each(self, change: Callable[[Resource], Resource]) -> Blueprint:
        stages = (
            replace(stage, resources=tuple(map(change, stage.resources))) for stage in self.stages
        )
        return replace(self, stages=tuple(stages))

    def resources(self) -> Iterator[Resource]:
        for stage in self.stages:
            yield from stage.resources

    def releases(self) -> list[HelmRelease]:
        return [item for item in self.resources() if isinstance(item, HelmRelease)]
