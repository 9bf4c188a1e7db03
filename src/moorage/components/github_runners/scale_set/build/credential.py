"""The GitHub credential. Its Secret is outside the release, because Helm keeps old values."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace

from moorage.blueprint import KubeObject, ManagedSecret, NeededObject, SecretRevision, SecretSource
from moorage.components.github_runners.scale_set.layout import ScaleSet, needed_object
from moorage.components.shared import common, external_secrets
from moorage.components.shared.secret_fields import source_of

TOKEN_KEY = "github_token"
APP_KEYS = ("github_app_id", "github_app_installation_id", "github_app_private_key")


@dataclass(frozen=True)
class Credential:
    secret_name: str
    managed: ManagedSecret | None = None
    needed: NeededObject | None = None
    fetching: KubeObject | None = None
    """The ExternalSecret that makes the needed Secret."""

    @property
    def revision(self) -> SecretRevision:
        return SecretRevision(tuple((self.secret_name, key) for key in (TOKEN_KEY, *APP_KEYS)))


def pem(text: str) -> str:
    """Variables often carry a key's line breaks as backslash-n."""
    key = text.replace("\\n", "\n").strip() + "\n"
    if not key.startswith("-----BEGIN ") or "PRIVATE KEY-----" not in key:
        raise ValueError("is not a private key in PEM form")
    return key


def pem_from_base64(text: str) -> str:
    try:
        decoded = base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        raise ValueError("is not base64. For a key in PEM form, use privateKey") from None
    return pem(decoded)


def handed_over(manifest: ScaleSet) -> dict[str, SecretSource | str | None]:
    """The keys of our Secret. None stands for a secretRef or an externalSecret."""
    github = manifest.spec.github
    if github.pat_token:
        return {
            TOKEN_KEY: source_of(github.pat_token.token, "spec.github.patToken.token", str.strip)
        }
    if app := github.github_app:
        path = "spec.github.githubApp.privateKey"
        key = source_of(app.private_key, path, pem) if app.private_key else None
        if app.private_key_base64:
            key = source_of(app.private_key_base64, f"{path}Base64", pem_from_base64)
        return dict(zip(APP_KEYS, (app.app_id, app.installation_id, key), strict=True))
    return {}


def credential(manifest: ScaleSet) -> Credential:
    github = manifest.spec.github

    def theirs(name: str, path: str, *keys: str) -> Credential:
        return Credential(name, needed=needed_object(manifest, "Secret", name, path, *keys))

    if github.existing_secret_name:
        return theirs(github.existing_secret_name, "spec.github.existingSecretName")
    if github.pat_token and (ref := github.pat_token.token.secret_ref):
        return theirs(ref.name, "spec.github.patToken.token", TOKEN_KEY)
    name = f"{manifest.name}-github-secret"
    data = {key: source for key, source in handed_over(manifest).items() if source is not None}
    app = github.github_app
    for key, path, value in (
        (TOKEN_KEY, "patToken.token", github.pat_token and github.pat_token.token),
        (APP_KEYS[-1], "githubApp.privateKey", app and app.private_key),
    ):
        if value and value.external_secret:
            name = external_secrets.secret_name(name)
            ids = {one: text for one, text in data.items() if isinstance(text, str)}
            fetching = external_secrets.fetching(manifest, name, key, value.external_secret, ids)
            return replace(theirs(name, f"spec.github.{path}", key), fetching=fetching)
    return Credential(name, ManagedSecret(common.metadata(manifest, name), data))
