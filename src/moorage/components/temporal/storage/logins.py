"""Secrets that Temporal's programs would garble. No message here quotes one."""

from __future__ import annotations

import stringprep
import unicodedata

import yaml

from moorage.blueprint.secrets import Decoder


def _postgresql_password(password: str) -> str:
    if " " in password:
        raise ValueError(
            "holds a space, which Temporal sends to PostgreSQL as '+', so the login would fail. "
            "Choose a password without one"
        )
    # PostgreSQL stores a password after these steps of SASLprep. Temporal's driver skips them.
    is_mapped = any(stringprep.in_table_b1(c) or stringprep.in_table_c12(c) for c in password)
    if is_mapped or not unicodedata.is_normalized("NFKC", password):
        raise ValueError(
            "holds a character that PostgreSQL normalises and Temporal does not, such as a "
            "no-break space or a ligature, so the login would fail. Choose a password without one"
        )
    return password


def password_rule(backend: str) -> Decoder | None:
    return _postgresql_password if backend == "postgresql" else None


def ui_client_secret(secret: str) -> str:
    """The UI writes it into its YAML config as it is."""
    try:
        read = yaml.load(f"secret: {secret}", yaml.BaseLoader)["secret"]
    except yaml.YAMLError:
        read = None
    is_quoted = isinstance(read, str) and secret.startswith(("'", '"'))
    if read != secret.strip() and not is_quoted:
        raise ValueError(
            "would not be read as it is, because the web UI puts it into YAML unquoted. "
            "Put single quotes around it, as part of the value"
        )
    return secret
