"""Tokens that stand for secrets. Only an engine turns one into its value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

# Turns a secret as the user keeps it into what the Secret holds. Raises ValueError with a
# message that does not quote the value.
Decoder = Callable[[str], str]

HOLDS_A_HASH = "moorage.dev/holds-a-hash"
"""Marks a Secret whose value must never be taken over as a generated password."""


@dataclass(frozen=True)
class Generated:
    """A random password, made once and then read back from the cluster."""

    length: int = 20
    min_digits: int = 3
    min_upper: int = 3
    min_lower: int = 3
    min_special: int = 2
    specials: str = "-_"  # need no escaping in a connection string
    rotatable: bool = True
    """False where a store keeps its own copy, so that a new one would lock everyone out."""
    opens_data: bool = True
    """False for one that cannot be rotated, but whose loss locks nobody out."""


@dataclass(frozen=True)
class Given:
    """A value written in the manifest at `path`."""

    value: str = field(repr=False)
    path: str
    decode: Decoder | None = field(default=None, repr=False)


@dataclass(frozen=True)
class FromEnv:
    name: str
    path: str
    decode: Decoder | None = field(default=None, repr=False)


@dataclass(frozen=True)
class FromFile:
    file: str
    path: str
    decode: Decoder | None = field(default=None, repr=False)


SecretSource = Generated | Given | FromEnv | FromFile


@dataclass(frozen=True)
class SecretRevision:
    """A short text that changes when these Secret keys change, and is not their plain hash.

    Put it where a string goes in an object or in Helm values, typically a pod annotation, so that
    a new password restarts its readers. The Secrets are in the installation's namespace, and are
    either ours (in an earlier stage) or the user's.
    """

    keys: tuple[tuple[str, str], ...]  # (Secret name, key)
