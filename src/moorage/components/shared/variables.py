"""Further environment variables for a container."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import model_validator

from moorage.base.objects import Json, digest
from moorage.components.shared import common
from moorage.components.shared.secret_fields import BoundSecret, bind
from moorage.manifest.fields import matches
from moorage.manifest.model import Model
from moorage.manifest.secret_value import ExternalSecret, SecretRef, SecretValue


class Variable(Model):
    name: Annotated[str, matches(r"[-._a-zA-Z][-._\w]*", "a variable name")]
    """The variable's name."""
    value: str | None = None
    """Its text. It is stored readably, so give a secret one of the other sources."""
    secret_ref: SecretRef | None = None
    """The Secret key that holds its text."""
    external_secret: ExternalSecret | None = None
    """The secret in an outside store that holds its text."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = (self.value, self.secret_ref, self.external_secret)
        if len([source for source in sources if source is not None]) > 1:
            raise ValueError("takes only one of value, secretRef and externalSecret")
        return self


def secrets_of(
    manifest: common.AnyManifest, variables: Sequence[Variable], path: str, prefix: str
) -> dict[str, BoundSecret]:
    """By variable. `prefix` starts the name of a Secret that is fetched for one."""
    secrets, taken = {}, set()
    for index, one in enumerate(variables):
        name = "-".join([prefix, *re.findall("[a-z0-9]+", one.name.lower())])
        if one.external_secret:
            if name in taken:  # as with HTTP_PROXY and http_proxy
                name += f"-{digest(one.name)[:6]}"
            taken.add(name)
        if one.secret_ref or one.external_secret:
            source = SecretValue(secret_ref=one.secret_ref, external_secret=one.external_secret)
            secrets[one.name] = bind(manifest, source, f"{path}[{index}]", name, "value")
    return secrets


def environment(variables: Sequence[Variable], secrets: dict[str, BoundSecret]) -> list[Json]:
    """A container's `env`."""
    return [
        {"name": variable.name, "valueFrom": {"secretKeyRef": secrets[variable.name].key_ref}}
        if variable.name in secrets
        else {"name": variable.name, "value": variable.value or ""}
        for variable in variables
    ]


def as_field(entry: Json) -> Json:
    """For `import`: an entry of a container's `env` as a Variable, if it has that shape."""
    ref = (entry.get("valueFrom") or {}).get("secretKeyRef")
    return {"name": entry.get("name"), "secretRef": ref} if ref else entry
