"""Turns a manifest's secret field into the Secret key that pods read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Ref
from moorage.blueprint import (
    FromEnv,
    FromFile,
    Generated,
    Given,
    KubeObject,
    ManagedSecret,
    NeededObject,
    SecretRevision,
    SecretSource,
)
from moorage.blueprint.secrets import HOLDS_A_HASH, Decoder
from moorage.components.shared import external_secrets
from moorage.components.shared.common import AnyManifest, metadata
from moorage.manifest.secret_value import REDACTED, SecretValue

REVISION_ANNOTATION = "moorage.dev/secret-revision"


@dataclass(frozen=True)
class BoundSecret:
    """Where a secret is found in the cluster. We make that Secret, or need it."""

    name: str
    key: str
    managed: ManagedSecret | KubeObject | None = None
    """Our Secret, or the ExternalSecret that makes it."""
    needed: NeededObject | None = None

    @property
    def key_ref(self) -> Json:
        """The shape of a `secretKeyRef`."""
        return {"name": self.name, "key": self.key}


def source_of(value: SecretValue, path: str, decode: Decoder | None = None) -> SecretSource | None:
    """The token for a secret that the user hands over. None for one that stays in the cluster."""
    if value.env is not None:
        return FromEnv(value.env, path, decode)
    if value.file is not None:
        return FromFile(value.file, path, decode)
    if value.value is not None:
        return Given(value.value.get_secret_value(), path, decode)
    return None


def bind(
    manifest: AnyManifest,
    value: SecretValue | None,
    path: str,
    name: str,
    key: str,
    *,
    keep: bool = False,
    check: Decoder | None = None,
    is_hash: bool = False,
) -> BoundSecret:
    """A referenced Secret is used in place. Anything else goes into our Secret `name`.

    With no value, the password is generated. `check` returns a usable value as it is, and raises
    ValueError for any other, whichever source it comes from.
    """
    if value is not None and (ref := value.secret_ref):
        secret = Ref("v1", "Secret", ref.name, manifest.namespace)
        needed = NeededObject(secret, path, (ref.key,), check=check)
        return BoundSecret(ref.name, ref.key, needed=needed)
    if value is not None and value.external_secret:
        name = external_secrets.secret_name(name)
        fetching = external_secrets.fetching(manifest, name, key, value.external_secret)
        secret = Ref("v1", "Secret", name, manifest.namespace)
        return BoundSecret(name, key, fetching, NeededObject(secret, path, (key,), check=check))
    source = (source_of(value, path, check) if value else None) or Generated()
    marked = metadata(manifest, name, annotations={HOLDS_A_HASH: "true"} if is_hash else {})
    return BoundSecret(name, key, ManagedSecret(marked, {key: source}, keep))


def revision_annotation(*secrets: BoundSecret) -> Json:
    """For a pod template: pods read secrets at start, so a new one must restart them."""
    keys = tuple(sorted({(secret.name, secret.key) for secret in secrets}))
    return {REVISION_ANNOTATION: SecretRevision(keys)} if keys else {}


def check_literal(path: str, secret: SecretValue | None, rule: Decoder | None) -> Iterator[Notice]:
    """A value from any other source meets its rule when a run reads it."""
    text = secret.value.get_secret_value() if secret and secret.value else REDACTED
    if rule and text != REDACTED:  # a stored manifest has left its value in the Secret
        try:
            rule(text)
        except ValueError as problem:
            yield error(path, str(problem))
