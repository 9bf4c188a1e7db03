"""`spec.pods` and the further variables, as the temporal chart takes them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, compact
from moorage.components.shared import pods, variables
from moorage.components.shared.secret_fields import BoundSecret
from moorage.components.temporal.layout import Temporal
from moorage.components.temporal.spec.text import misread
from moorage.manifest.fields import is_misread

# The images name their users, and a kubelet needs a number to know that they are not root.
SERVER_USER, TOOLS_USER, UI_USER = 1000, 1000, 5000
# The chart has no value for a priority class. It writes the account's name unquoted into every
# pod, at one depth, so the class can follow the name on a line of its own. The pod of `helm test`
# lies less deep, and the block scalar keeps its YAML valid.
_WITH_PRIORITY = '>2-\n        {name}\n      priorityClassName: "{priority}"'


def account(manifest: Temporal) -> Json:
    """We make the account. The chart's is a hook, which each upgrade deletes under its pods."""
    wanted = manifest.spec.pods
    name = pods.account_name(manifest, wanted)
    if wanted.priority_class_name:
        name = _WITH_PRIORITY.format(name=name or "default", priority=wanted.priority_class_name)
    return compact({"name": name})


def account_and_priority(value: str) -> tuple[str, str | None]:
    """What `account` put into the chart's `serviceAccount.name`."""
    both = re.fullmatch(_WITH_PRIORITY.format(name="(.*)", priority="(.*)"), value)
    return (both[1], both[2]) if both else (value, None)


def for_pods(manifest: Temporal, user: int, annotations: Json | None = None) -> Json:
    """The same keys serve under `server`, `web`, `admintools` and `schema`."""
    wanted = manifest.spec.pods
    return compact(
        {
            "podLabels": wanted.labels,
            "podAnnotations": wanted.annotations | (annotations or {}),
            "securityContext": wanted.pod_security(user),
        }
    )


def for_containers(manifest: Temporal) -> Json:
    return compact({"containerSecurityContext": manifest.spec.pods.container_security()})


def server_secrets(manifest: Temporal) -> dict[str, BoundSecret]:
    return variables.secrets_of(manifest, manifest.spec.env, "spec.env", f"{manifest.name}-env")


def ui_secrets(manifest: Temporal) -> dict[str, BoundSecret]:
    listed = [] if manifest.spec.disable_web_ui else manifest.spec.services.web_ui.env
    return variables.secrets_of(manifest, listed, "spec.services.webUi.env", f"{manifest.name}-ui")


def check(manifest: Temporal) -> Iterator[Notice]:
    wanted = manifest.spec.pods
    yield from pods.check(wanted)
    for section in ("labels", "annotations"):
        for key in filter(is_misread, getattr(wanted, section)):
            yield error(f'spec.pods.{section}["{key}"]', misread(key), "Choose another key")
    if is_misread(name := wanted.service_account.name or ""):
        yield error("spec.pods.serviceAccount.name", misread(name), "Choose another")
    if account(manifest) and "serviceAccount" in manifest.spec.helm_values:
        cause = "collides with the account and the priority class of spec.pods"
        yield error("spec.helmValues.serviceAccount", cause, "Use spec.pods.serviceAccount")
    for index, variable in enumerate(manifest.spec.env):
        if variable.name in ("POD_IP", "SERVICES") or variable.name.endswith("_STORE_PASSWORD"):
            yield error(f"spec.env[{index}].name", "is a variable that the chart sets itself")


@dataclass(frozen=True)
class Mount:
    name: str
    secret: str
    files: Mapping[str, str]
    """The Secret's key, by file name. Its other keys stay out of the pod."""

    @property
    def folder(self) -> str:
        return f"/etc/temporal/tls/{self.name}"

    def path(self, file: str) -> str:
        return f"{self.folder}/{file}"


def volumes(mounts: Sequence[Mount]) -> list[Json]:
    return [
        {
            "name": mount.name,
            "secret": {
                "secretName": mount.secret,
                "items": [{"key": key, "path": file} for file, key in mount.files.items()],
            },
        }
        for mount in mounts
    ]


def volume_mounts(mounts: Sequence[Mount]) -> list[Json]:
    return [{"name": mount.name, "mountPath": mount.folder, "readOnly": True} for mount in mounts]


def chart_values(mounts: Sequence[Mount]) -> Json:
    return compact(
        {"additionalVolumes": volumes(mounts), "additionalVolumeMounts": volume_mounts(mounts)}
    )
