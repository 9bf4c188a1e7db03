"""What a user may add to a runner's pod, in the shapes that Kubernetes has for it."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from moorage.components.shared.variables import Variable
from moorage.manifest.fields import DnsLabel, ObjectName, PullPolicy, Resources, matches, unique
from moorage.manifest.model import Model, all_defaults


def _printable(text: str) -> str:
    if not text or not text.isprintable():
        raise ValueError("must be one line of printable text")
    return text


Line = Annotated[str, Field(max_length=255), AfterValidator(_printable)]
MountPath = Annotated[Line, matches(r"/.*", "an absolute path")]


class VolumeMount(Model):
    name: DnsLabel
    """One of volumes or persistentVolumes."""
    mount_path: MountPath
    """Where it appears in the container."""
    read_only: bool = False
    """Mount it read-only."""
    sub_path: (
        Annotated[Line, matches(r"(?!/)(?!(.*/)?\.\.(/|$)).+", "a relative path without '..'")]
        | None
    ) = None
    """Mount only this folder of the volume."""


class Source(Model):
    name: ObjectName
    """In the namespace."""
    optional: bool | None = None
    """Start even if it does not exist."""


class EnvFrom(Model):
    config_map_ref: Source | None = None
    """A ConfigMap whose keys become variables."""
    secret_ref: Source | None = None
    """A Secret whose keys become variables."""
    prefix: Line | None = None
    """Put before each variable's name."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.config_map_ref) == bool(self.secret_ref):
            raise ValueError("needs exactly one of configMapRef and secretRef")
        return self


class Container(Model):
    name: DnsLabel
    """The container's name."""
    image: Annotated[str, matches(r"\w[-\w.:/@]*", "an image")]
    """Its image, with the tag."""
    image_pull_policy: PullPolicy | None = None
    """Kubernetes' default is Always for `latest`, else IfNotPresent."""
    command: list[str] = []
    """Replaces the image's entrypoint."""
    args: list[str] = []
    """Arguments of the command."""
    env: Annotated[list[Variable], unique()] = []
    """Variables, in this order."""
    env_from: list[EnvFrom] = []
    """ConfigMaps and Secrets whose keys become variables."""
    resources: Resources = all_defaults()
    """None by default."""
    volume_mounts: list[VolumeMount] = []
    """In DIND and KUBERNETES, the runner's volume `work` may be among them."""
    security_context: dict[str, Any] = {}
    """As Kubernetes takes it. It comes after what pods.security sets."""


class InitContainer(Container):
    restart_policy: Literal["Always"] | None = None
    """Makes it a sidecar, which starts before the runner and stops with it."""


class Volume(Model):
    """Has one source, written as Kubernetes takes it."""

    name: DnsLabel
    """What volumeMounts call it. In DIND and KUBERNETES, `work` replaces the runner's own."""
    empty_dir: dict[str, Any] | None = None
    """Scratch space, such as `{sizeLimit: 20Gi}`."""
    config_map: dict[str, Any] | None = None
    """A ConfigMap, by its `name`."""
    secret: dict[str, Any] | None = None
    """A Secret, by its `secretName`."""
    persistent_volume_claim: dict[str, Any] | None = None
    """A claim of yours, by its `claimName`."""
    ephemeral: dict[str, Any] | None = None
    """A claim for each runner, from its `volumeClaimTemplate`."""
    projected: dict[str, Any] | None = None
    """Several `sources` in one folder, such as a token of the pod's account."""
    host_path: dict[str, Any] | None = None
    """A `path` on the node. Needs the Pod Security level `privileged`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if len(self.as_written()) != 2:
            raise ValueError("needs exactly one source, such as `emptyDir: {}`")
        return self
