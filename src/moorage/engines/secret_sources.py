"""Reads or makes the values that secret tokens stand for."""

from __future__ import annotations

import hmac
import os
import secrets
import string
from collections.abc import Sequence
from pathlib import Path

from moorage.base.notices import error
from moorage.blueprint import FromEnv, FromFile, Generated, Given
from moorage.errors import ManifestError
from moorage.manifest.secret_value import REDACTED

MAX_BYTES = 512 * 1024


class Unavailable(ManifestError):
    """The value cannot be had here, which says nothing of whether it would do."""


def generate(policy: Generated) -> str:
    classes = (
        (string.digits, policy.min_digits),
        (string.ascii_uppercase, policy.min_upper),
        (string.ascii_lowercase, policy.min_lower),
        (policy.specials, policy.min_special),
    )
    alphanumeric = string.ascii_letters + string.digits
    rest = [secrets.choice(alphabet) for alphabet, count in classes for _ in range(count)]
    rest += [secrets.choice(alphanumeric) for _ in range(policy.length - len(rest) - 1)]
    secrets.SystemRandom().shuffle(rest)
    # A leading '-' would read as an option on a command line.
    return secrets.choice(string.ascii_letters) + "".join(rest)


def revision(parts: Sequence[Sequence[str]]) -> str:
    """From each key's Secret uid and value. The uids keep a pod's reader from testing guesses."""
    salt, values = (" ".join(column).encode() for column in zip(*parts, strict=True))
    # The letter keeps a chart that leaves it unquoted from reading a number.
    return "r" + hmac.digest(salt, values, "sha256").hex()[:15]


def read(source: Given | FromEnv | FromFile) -> str:
    """Raises ManifestError, whose message never holds the value."""
    try:
        value = _raw(source)
    except ValueError as problem:
        raise Unavailable([error(source.path, str(problem))]) from None
    try:
        return source.decode(value) if source.decode else value
    except ValueError as problem:
        raise ManifestError([error(source.path, str(problem))]) from None


def _raw(source: Given | FromEnv | FromFile) -> str:
    if isinstance(source, Given):
        if source.value == REDACTED:
            raise ValueError("was redacted: give the secret again")
        return source.value
    if isinstance(source, FromEnv):
        if not os.environ.get(source.name):
            state = "empty" if source.name in os.environ else "not set"
            # Anything but the usual capitals may be the secret itself, in the wrong field.
            name = source.name if source.name.isupper() else "of that name"
            raise ValueError(f"the environment variable {name} is {state}")
        return os.environ[source.name]
    try:
        with Path(source.file).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        text = content.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except OSError as problem:
        raise ValueError(f"{source.file} cannot be read: {problem.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{source.file} is not UTF-8 text") from None
    if not text or len(content) > MAX_BYTES:
        raise ValueError(f"{source.file} is {'too large for a Secret' if text else 'empty'}")
    return text
