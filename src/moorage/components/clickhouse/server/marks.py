"""Marks are an object's labels and annotations. The operator copies them to the pods."""

from __future__ import annotations

from moorage.objects import Json, dig

SECTIONS = ("labels", "annotations")
KIND_LABEL = "moorage.dev/kind"  # whatever moorage has applied or exported has it
OWNER_LABEL = "applyset.kubernetes.io/part-of"  # the kube engine adds it to every body


def own_marks(obj: Json) -> dict[str, Json]:
    """By section, without those that someone else added, which an apply leaves as they are."""
    return {section: _own(obj, section) for section in SECTIONS}


def _own(obj: Json, section: str) -> Json:
    marks = dig(obj, "metadata", section, default={})
    for entry in dig(obj, "metadata", "managedFields", default=[]):
        if dig(entry, "fieldsV1", "f:spec", "f:defaults") is not None:
            written = dig(entry, "fieldsV1", "f:metadata", f"f:{section}", default={})
            marks = {key: value for key, value in marks.items() if f"f:{key}" in written}
    return {key: value for key, value in marks.items() if key != OWNER_LABEL}
