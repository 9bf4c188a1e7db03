"""The secret values of one installation during one run. They never leave this object unmasked,
except inside the Secrets that it builds."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

from moorage.base.notices import Notice
from moorage.base.objects import Json, Ref, annotations_of, dig, map_leaves
from moorage.blueprint import Generated, ManagedSecret, SecretRevision, SecretSource
from moorage.blueprint.masking import UNKNOWN_REVISION, secret_object
from moorage.blueprint.secrets import HOLDS_A_HASH
from moorage.engines import secret_sources
from moorage.engines.kube.api.client import Client
from moorage.errors import AccessDenied, ManifestError


class SecretValues:
    def __init__(self, client: Client, namespace: str, recorded: dict[str, str]) -> None:
        self._client = client
        self._namespace = namespace
        self._recorded = recorded
        self._secrets: dict[str, Json | None] = {}
        self._unknown: set[str] = set()
        self._public: set[tuple[str, str]] = set()
        """Secret and key of what is no secret, such as a user's name."""
        self.revisions: dict[str, str] = {}
        self.unavailable: list[Notice] = []
        self.unusable: list[Notice] = []

    def build(
        self,
        secret: ManagedSecret,
        live: Json | None,
        *,
        rotate: bool,
        keeps: Callable[[str], bool] | None = None,
    ) -> Json:
        """The Secret to apply. A value that cannot be had stays as it is, and is a problem."""
        current = dig(live, "data", default={})
        self._public |= {(secret.ref.name, k) for k, v in secret.data.items() if isinstance(v, str)}
        data = {}
        for key, source in secret.data.items():
            try:
                is_kept = (
                    keeps
                    and key in current
                    and not isinstance(source, str | Generated)
                    and keeps(source.path)
                )
                reusable = None if HOLDS_A_HASH in annotations_of(live or {}) else current.get(key)
                data[key] = current[key] if is_kept else _encoded(source, reusable, rotate)
            except ManifestError as failure:
                is_absent = isinstance(failure, secret_sources.Unavailable)
                (self.unavailable if is_absent else self.unusable).extend(failure.problems)
                data[key] = current.get(key, "")
        body = secret_object(secret, data)
        self._secrets[secret.ref.name] = body | {"metadata": dig(live, "metadata", default={})}
        return body

    def stored(self, live: Json) -> None:
        self._secrets[live["metadata"]["name"]] = live

    def unreadable(self, name: str) -> None:
        self._unknown.add(name)

    def resolve(self, tree: Json) -> Json:
        def convert(value: Any) -> Any:
            return self._revision(value) if isinstance(value, SecretRevision) else value

        resolved: Json = map_leaves(tree, convert)
        return resolved

    def holds(self, name: str, key: str, text: str) -> bool:
        return bool(
            dig(self._secret(name), "data", key) == base64.b64encode(text.encode()).decode()
        )

    def _secret(self, name: str) -> Json | None:
        # One that is absent is asked for again: an earlier stage may have had it made.
        if not self._secrets.get(name) and name not in self._unknown:
            try:
                self._secrets[name] = self._client.get(Ref("v1", "Secret", name, self._namespace))
            except AccessDenied:
                self._unknown.add(name)
        return self._secrets.get(name)

    def _revision(self, token: SecretRevision) -> str:
        label = ",".join(f"{name}/{key}" for name, key in token.keys)
        secrets = [self._secret(name) for name, _ in token.keys]
        if self._unknown & {name for name, _ in token.keys}:
            return self._recorded.get(label, UNKNOWN_REVISION)
        if any(secret and "uid" not in secret["metadata"] for secret in secrets):
            return UNKNOWN_REVISION
        parts = [
            (dig(secret, "metadata", "uid", default=""), dig(secret, "data", key, default=""))
            for secret, (_, key) in zip(secrets, token.keys, strict=True)
        ]
        self.revisions[label] = secret_sources.revision(parts)
        return self.revisions[label]

    def scrub(self, text: str) -> str:
        """For text that we did not write: server messages and container logs."""
        for name, secret in self._secrets.items():
            for key, encoded in dig(secret, "data", default={}).items():
                plain = base64.b64decode(encoded).decode(errors="replace")
                if len(plain) >= 6 and (name, key) not in self._public:
                    text = text.replace(encoded, "(hidden)").replace(plain, "(hidden)")
        return text


def _encoded(source: SecretSource | str, current: str | None, rotate: bool) -> str:
    if isinstance(source, Generated):
        if current and not (rotate and source.rotatable):
            return current
        value = secret_sources.generate(source)
    else:
        value = source if isinstance(source, str) else secret_sources.read(source)
    return base64.b64encode(value.encode(errors="surrogateescape")).decode()
