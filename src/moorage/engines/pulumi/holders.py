"""Which data an installation's holders have. Pulumi's state keeps that in place of a record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from moorage.base.objects import Json, Ref, dig
from moorage.blueprint import Blueprint
from moorage.engines import translation
from moorage.engines.kube.reviewer import Reviewer

OUTPUT = "moorage:holders"
"""Among the outputs of the installation's component, which are not the stack's."""


def stored(holders: Mapping[Ref, str]) -> list[list[str]]:
    return [
        [ref.api_version, ref.kind, ref.name, ref.namespace, identity]
        for ref, identity in sorted(holders.items())
    ]


def read(resources: Sequence[Json]) -> dict[Ref, str]:
    entries = (one for item in resources for one in dig(item, "outputs", OUTPUT, default=[]))
    return {Ref(*parts): identity for *parts, identity in entries}


def after_update(
    reviewer: Reviewer, blueprint: Blueprint, known: Mapping[Ref, str]
) -> dict[Ref, str]:
    """One that does not say which data it has stays as it was known."""
    objects = [
        obj
        for resource in blueprint.resources()
        for obj in translation.objects_of(resource, reviewer.renderer)
    ]
    stores = blueprint.stores(objects)
    copies = {copy.holder: copy for store in stores for copy in store.copies if copy.holder}
    found = {ref: identity for ref, identity in known.items() if ref in copies}
    for live in reviewer.read(copies):
        ref = Ref.of(live)
        is_unused = live["kind"] == "PersistentVolumeClaim" and not dig(live, "spec", "volumeName")
        identities = [] if is_unused and not reviewer.sandbox else copies[ref].identities(live)
        if identities and found.get(ref) not in identities:
            found[ref] = identities[0]
    return found
