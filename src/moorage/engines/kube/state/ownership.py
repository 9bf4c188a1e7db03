"""The marks that tell whose an object is."""

from __future__ import annotations

from typing import Any

from moorage.base.objects import Json, Ref, dig, labels_of, merge
from moorage.blueprint import Identity
from moorage.engines.kube.api.client import Client
from moorage.engines.kube.state.record import PART_OF, applyset_id, identity_labels
from moorage.manifest.envelope import Manifest

_OTHER_ENGINES = {"pulumi": "Pulumi", "terraform": "OpenTofu", "hashicorp": "OpenTofu"}


def labelled(obj: Json, owner: str) -> Json:
    return merge(obj, {"metadata": {"labels": {PART_OF: owner}}})


def owner_of(live: Json) -> str:
    return labels_of(live).get(PART_OF, "")


def is_copy(live: Json, identity: Identity) -> bool:
    """Whether it came from a namesake's namespace, when that was cloned or restored here."""
    is_namesake = identity_labels(identity).items() <= labels_of(live).items()
    is_here = Ref.of(live).namespace == identity.namespace
    return is_namesake and is_here and owner_of(live) not in ("", applyset_id(identity))


def marks(manifest: Manifest[Any]) -> Json:
    """The labels and annotations that a manifest wants on all that is made for it."""
    metadata = manifest.metadata
    return {"labels": metadata.all_labels(manifest.kind), "annotations": metadata.annotations}


def owners(client: Client, obj: Json) -> list[Json]:
    """The metadata of those of its owner references that still exist."""
    found = []
    for link in dig(obj, "metadata", "ownerReferences", default=[]):
        ref = Ref(link["apiVersion"], link["kind"], link["name"], Ref.of(obj).namespace)
        owner = client.get(ref, metadata_only=True)
        if owner and owner["metadata"]["uid"] == link["uid"]:
            found.append(owner)
    return found


def other_engine(live: Json) -> str:
    """The infrastructure tool that has written this object, if any."""
    for entry in dig(live, "metadata", "managedFields", default=[]):
        for prefix, name in _OTHER_ENGINES.items():
            if entry["manager"].lower().startswith(prefix):
                return name
    return ""
