"""Where a run goes, and the engine that serves each of its manifests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from moorage.base import environment
from moorage.base.notices import Notice, note
from moorage.base.objects import Json
from moorage.blueprint import Lookup
from moorage.blueprint.member import RunMember
from moorage.engines import pulumi
from moorage.engines.azure.access import AzureAccess, require_sdks
from moorage.errors import MoorageError
from moorage.manifest.envelope import Manifest
from moorage.results import Progress
from moorage.run import order

if TYPE_CHECKING:
    from moorage.charts.rendering import Renderer
    from moorage.engines.base import Engine
    from moorage.engines.kube.api.kubeconfig import Kubeconfig
    from moorage.engines.kube.cluster import Cluster
    from moorage.engines.kube.engine import KubeEngine


@dataclass(frozen=True, kw_only=True)
class Target:
    """With no field set, the cluster that kubectl would use."""

    kubeconfig: str | os.PathLike[str] | None = None
    context: str | None = None
    """Wins over each manifest's metadata.context."""
    sandbox: bool = False
    """Manifests for Azure are then skipped."""
    engine: Literal["kube", "pulumi"] | None = None
    """For Kubernetes manifests. Wins over each one's metadata.engine."""
    stack: str | None = None
    """For the pulumi engine. Wins over metadata.stack, and defaults to the context's name."""
    azure: AzureAccess = field(default_factory=AzureAccess)
    """The credential and endpoints for manifests that go to Azure."""

    def __post_init__(self) -> None:
        if self.engine == "pulumi":
            pulumi.require_sdks()
        if self.sandbox and (self.kubeconfig or self.context):
            raise MoorageError(
                "--sandbox is a cluster of its own: leave out --kubeconfig and --context"
            )


@runtime_checkable
class AzureSpec(Protocol):
    """The spec of a kind that goes to Azure, so that no kubeconfig is read for it."""

    @property
    def azure_subscription(self) -> str: ...


class Engines:
    """Connects on first use, so that a run touches only the targets that its manifests name."""

    def __init__(self, target: Target, progress: Progress) -> None:
        self._target = target
        self.progress = progress
        self._clusters: dict[str, KubeEngine] = {}
        self._stacks: dict[str, Engine] = {}

    @cached_property
    def _kubeconfig(self) -> Kubeconfig:
        from moorage.engines.kube.api.kubeconfig import Kubeconfig

        if not self._target.sandbox:
            return Kubeconfig(self._target.kubeconfig)
        from moorage.sandbox import Sandbox

        return Kubeconfig(Sandbox().up(self.progress))

    @cached_property
    def _renderer(self) -> Renderer:
        from moorage.charts.rendering import Renderer

        return Renderer(self.progress)

    @cached_property
    def _azure(self) -> Engine:
        if self._target.sandbox:
            from moorage.engines.azure.left_out import LeftOut

            return LeftOut()
        require_sdks()
        from moorage.engines.azure.engine import AzureEngine

        return AzureEngine(self._target.azure)

    def default_place(self) -> str:
        return self._target.context or self._kubeconfig.current

    def place_of(self, manifest: Manifest[Any]) -> str:
        if isinstance(manifest.spec, AzureSpec):
            return "azure:"  # one place, since subscriptions can share a GitHub queue and quota
        if self._target.sandbox or self._target.context:
            return self.default_place()
        return manifest.metadata.context or self.default_place()

    def cluster(self, place: str) -> KubeEngine:
        from moorage.engines.kube.engine import KubeEngine

        if place not in self._clusters:
            connection = self._kubeconfig.connection(place)
            self._clusters[place] = KubeEngine(
                connection, self._renderer, sandbox=self._target.sandbox
            )
        return self._clusters[place]

    def members(
        self, manifests: Sequence[Manifest[Any]], *, facts_required: bool
    ) -> list[RunMember]:
        return order.assemble(
            manifests, place_of=self.place_of, ask=self.look_up, facts_required=facts_required
        )

    def without_cache(self) -> Engines:
        """One that remembers nothing that was read from a cluster."""
        other = Engines(self._target, self.progress)
        other._renderer = self._renderer
        return other

    def look_up(self, place: str, lookup: Lookup) -> Sequence[Json] | None:
        return self.cluster(place).look_up(lookup)

    def serving(self, member: RunMember) -> Engine:
        if not member.blueprint.is_on_kubernetes:
            if self._target.engine == "pulumi" and not self._target.sandbox:
                raise MoorageError(
                    "--engine pulumi is for Kubernetes. For Azure use `moorage export pulumi`"
                )
            return self._azure
        return (
            self._pulumi(member.place)
            if self.engine_of(member) == "pulumi"
            else self.cluster(member.place)
        )

    def needing_kube_engine(self, member: RunMember, verb: str) -> Cluster:
        if not member.blueprint.is_on_kubernetes or self.engine_of(member) != "kube":
            raise MoorageError(f"`{verb}` needs the kube engine, since it works step by step")
        return self.cluster(member.place).cluster

    def engine_of(self, member: RunMember) -> str:
        """A try in the sandbox needs no Pulumi unless it asks for it."""
        labelled = None if self._target.sandbox else member.manifest.metadata.engine
        return self._target.engine or labelled or "kube"

    def notices(self, member: RunMember) -> Iterator[Notice]:
        metadata = member.manifest.metadata
        if self.engine_of(member) == "kube" and (
            metadata.engine == "pulumi" or metadata.stack or self._target.stack
        ):
            message = "uses the kube engine, and no Pulumi stack"
            yield member.manifest.locate(note("kind", message, "Pass --engine pulumi for that"))

    def _pulumi(self, place: str) -> Engine:
        pulumi.require_sdks()
        from moorage.engines.pulumi.engine import PulumiEngine
        from moorage.engines.pulumi.stacks import Workspace

        if place not in self._stacks:
            workspace = Workspace(
                environment.sandbox_folder() if self._target.sandbox else None, self.progress
            )
            self._stacks[place] = PulumiEngine(
                self.cluster(place).reviewer, workspace, self._target.stack
            )
        return self._stacks[place]
