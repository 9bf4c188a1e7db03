"""A validated manifest: kind, metadata and spec, with the way back to its source."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, SecretStr

from moorage.base.notices import Notice
from moorage.base.objects import Json, map_leaves
from moorage.manifest.fields import Annotations, DnsLabel, Labels, LabelValue
from moorage.manifest.model import Model
from moorage.manifest.secret_value import REDACTED
from moorage.manifest.tree import Block, follow, parse_path

API_VERSION = "moorage/v1"
HELM_NAME_LIMIT = 53
ENVIRONMENT_LABEL = "moorage.dev/env"

SpecT = TypeVar("SpecT", bound=Model, covariant=True)


def _fits_helm(name: str) -> str:
    if len(name) > HELM_NAME_LIMIT:
        raise ValueError(f"is {len(name)} characters long; the limit is {HELM_NAME_LIMIT}")
    return name


class Relationship(Model):
    kind: str | None = None
    """The other manifest's kind."""
    name: str
    """The other manifest's name. If it is in the same run, it is applied first."""


class Metadata(Model):
    name: Annotated[DnsLabel, AfterValidator(_fits_helm)]
    """Names the installation and its objects. Another name is another installation."""
    id: LabelValue | None = None
    """Becomes the label moorage.dev/id."""
    org: LabelValue | None = None
    """Becomes the label moorage.dev/org."""
    env: LabelValue | None = None
    """Becomes the label moorage.dev/env."""
    labels: Labels = {}
    """Further labels for the objects that moorage makes."""
    annotations: Annotations = {}
    """Annotations for the objects that moorage makes."""
    context: str | None = None
    """The kubeconfig context to deploy to. --context wins over it."""
    engine: Literal["kube", "pulumi"] | None = None
    """The engine that deploys it. --engine wins over it."""
    stack: str | None = None
    """The stack for the pulumi engine. --stack wins over it."""
    relationships: list[Relationship] = []
    """Manifests to apply before this one, beyond those it evidently needs."""
    public: list[str] = []
    """Names of variables, settings, files and keys whose values only look like credentials."""

    def all_labels(self, kind: str) -> dict[str, str]:
        ours = {"name": self.name, "kind": kind, "id": self.id, "org": self.org, "env": self.env}
        return self.labels | {f"moorage.dev/{key}": value for key, value in ours.items() if value}


@dataclass(frozen=True, kw_only=True)
class Manifest(Generic[SpecT]):
    kind: str
    metadata: Metadata
    spec: SpecT
    notices: tuple[Notice, ...] = field(default=(), compare=False)
    refers_to: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Kind and name of the manifests that its `valueFrom` fields read."""
    document: Block | None = field(default=None, compare=False, repr=False)
    """The tree it was read from. None for a manifest built in Python and not yet loaded."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return getattr(self.spec, "namespace", None) or self.name

    def gives(self, path: str) -> bool:
        """Whether the user wrote this field, as opposed to a default filling it."""
        if self.document is None:
            return False
        origin, present = follow(self.document, parse_path(path))
        return present and not origin.filled

    def locate(self, notice: Notice) -> Notice:
        """The notice with the position of its field."""
        if notice.position or self.document is None:
            return notice
        return replace(notice, position=follow(self.document, parse_path(notice.field))[0].position)

    def to_mapping(self, *, redact: bool = True) -> Json:
        """As a `moorage/v1` document that holds the fields that were set."""

        def reveal(value: Any) -> Any:
            if isinstance(value, SecretStr):
                return REDACTED if redact else value.get_secret_value()
            return value

        sections: dict[str, Model] = {"metadata": self.metadata, "spec": self.spec}
        return {"apiVersion": API_VERSION, "kind": self.kind} | {
            key: map_leaves(model.model_dump(by_alias=True, exclude_unset=True), reveal)
            for key, model in sections.items()
        }
