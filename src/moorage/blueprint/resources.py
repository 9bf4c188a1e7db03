"""The things a stage can hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from moorage.base.objects import Json, Ref, merge
from moorage.base.trees import patched
from moorage.blueprint.rules import ClusterView
from moorage.blueprint.secrets import SecretSource


@dataclass(frozen=True)
class KubeObject:
    """One object, applied server-side. Never a Secret: that is a ManagedSecret."""

    body: Json
    keep: bool = False
    """Survives `destroy` unless the data is deleted too."""
    settle: Callable[[Json, Json | None], Json] | None = None
    """Given the body with its tokens resolved and the live object, returns what to apply."""
    next_step: Callable[[Json, Json, ClusterView], Json | None] | None = None
    """For a change that must not reach the object at once. Given the same and the cluster, returns
    a body on the way, which is applied and healthy before it is asked again. None says that the
    final body is next. It keeps no state, so a killed run goes on from the live object.
    A body with the live spec is a pause, which also ends as soon as the answer is another.

    Only a run that waits takes these steps. A rule sees any other by `Scene.stepwise`.
    """

    @property
    def ref(self) -> Ref:
        return Ref.of(self.body)


@dataclass(frozen=True)
class ManagedSecret:
    """A Secret of ours. Plain strings in `data` are not secret (a user name, say)."""

    metadata: Json
    data: Mapping[str, SecretSource | str]
    keep: bool = False
    """Opens data that outlives `destroy`, so it stays until the data is deleted."""

    @property
    def ref(self) -> Ref:
        return Ref("v1", "Secret", self.metadata["name"], self.metadata["namespace"])


@dataclass(frozen=True)
class Chart:
    name: str
    version: str
    repository: str
    """An https chart repository, or the `oci://` folder that holds the chart."""

    def __str__(self) -> str:
        return f"{self.name}-{self.version}"


@dataclass(frozen=True)
class HelmRelease:
    name: str
    namespace: str
    chart: Chart
    values: Json
    overrides: Json = field(default_factory=dict)
    """The user's `helmValues`, merged over `values`."""
    overrides_field: str = "spec.helmValues"
    omitted_version_field: str = ""
    """The manifest's version field, if the user left it out: a default never moves a release."""
    patches: Mapping[str, Json] = field(default_factory=dict)
    """The user's patches of the values, by their fields. They come after `overrides`."""
    looked_up: tuple[str, ...] = ()
    """Keys of `values` that the chart would otherwise find in the cluster, and cannot offline."""

    @property
    def ref(self) -> Ref:
        return Ref("helm.sh/v4", "HelmRelease", self.name, self.namespace)

    @property
    def merged_values(self) -> Json:
        values = merge(self.values, self.overrides)
        for patch in self.patches.values():
            values = patched(values, patch, keep_nulls=True)
        return values

    @property
    def users_values(self) -> dict[str, Json]:
        """What the user gave the chart directly, by the field that holds it."""
        given = {self.overrides_field: self.overrides, **self.patches}
        return {path: values for path, values in given.items() if values}


Resource = KubeObject | ManagedSecret | HelmRelease
