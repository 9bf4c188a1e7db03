"""Refuses a credential in a field that is stored as plain text, and says where it belongs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from moorage.base import credentials
from moorage.base.notices import Notice, error
from moorage.base.objects import Json, dig
from moorage.manifest.envelope import Manifest
from moorage.manifest.tree import format_path

_REFERENCE = "{name: SECRET, key: KEY}"
_CEPH = (
    f"From Rook 1.17, write the option as {_REFERENCE} under "
    "spec.helmValues.cephClusterSpec.cephConfigFromSecret.SECTION"
)
# By a field on the way to the credential. A concept has one name in every kind.
_HOMES = {
    "cephConfig": _CEPH,
    "configOverride": _CEPH,
    "keyData": "Mount the key from a Secret, and name that file in keyFile",
}
# By the spec's own field: the field that must be there too, and the advice.
_SIBLINGS = {
    "settings": ("secret_settings", "Move it to spec.secretSettings"),
    "files": ("secret_variables", "Move it to spec.secretVariables, and read it with from_env"),
    "pools": ("pools", "Keep it among the workflow's secrets in GitHub"),
}


def plain_credentials(manifest: Manifest[Any]) -> Iterator[Notice]:
    document = manifest.to_mapping()
    for found in credentials.found_in(document):
        verb = "looks like" if found.rest is None else "holds what looks like"
        yield error(
            format_path(found.steps),
            f"{verb} a credential, and would be stored in clear",
            f"{_home(manifest, document, found)}. If it is no secret, add '{found.name}' to "
            "metadata.public",
        )


def _home(manifest: Manifest[Any], document: Json, found: credentials.Found) -> str:
    section, field = map(str, found.steps[:2])
    is_passed_on = field == "patches" or field.lower().endswith("helmvalues")
    if found.steps[-1] == "value" and dig(document, *found.steps[:-1], "name"):
        if is_passed_on:
            return f"In place of value, write valueFrom: {{secretKeyRef: {_REFERENCE}}}"
        return f"In place of value, write secretRef: {_REFERENCE}"
    if home := next((_HOMES[str(step)] for step in found.steps if step in _HOMES), None):
        return home
    sibling, advice = _SIBLINGS.get(field, ("", ""))
    if section == "spec" and hasattr(manifest.spec, sibling):
        return advice
    return (
        "Give it through a field that takes a secretRef, or put it into a Secret that the pods "
        "read as a variable or a file"
    )
