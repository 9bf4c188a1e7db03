"""The fields that mean the same in every kind, applied to the blueprint that a component built."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from moorage.base.notices import Notice, error
from moorage.base.objects import Json, Query, dig
from moorage.base.trees import walk
from moorage.blueprint import Blueprint, Facts, HelmRelease, Resource, Scene
from moorage.blueprint.masking import shown
from moorage.blueprint.workloads import containers_of
from moorage.components import component as registry
from moorage.components.shared import external_secrets
from moorage.components.shared.patches import Patch, with_patches
from moorage.components.shared.specs import ChartSpec, PatchedSpec
from moorage.components.shared.wrong_shapes import reading
from moorage.errors import ManifestError
from moorage.manifest.envelope import Manifest
from moorage.manifest.secret_value import REDACTED
from moorage.manifest.tree import format_path
from moorage.run.plain_credentials import plain_credentials


def finished(manifest: Manifest[Any], facts: Facts) -> Blueprint:
    """Raises ManifestError."""
    if facts.required and (blanks := list(_placeholders(manifest.document))):
        raise ManifestError(blanks)
    built, blueprint = reading(manifest, lambda one: _built(one, facts))
    replaced: list[Notice] = []
    if _patches(manifest) or any(one.overrides for one in built.releases()):
        from moorage.run.replaced_fields import replaced_fields

        replaced += replaced_fields(manifest, facts, built, blueprint)
    # Flaws stop only what would deploy it, so what a record holds can be inspected and destroyed.
    manifest_errors = (*blueprint.manifest_errors, *plain_credentials(manifest))
    if facts.required and manifest_errors:
        raise ManifestError([*replaced, *manifest_errors])
    return replace(
        blueprint, notices=(*blueprint.notices, *replaced), manifest_errors=manifest_errors
    )


def _patches(manifest: Manifest[Any]) -> list[Patch]:
    return manifest.spec.patches if isinstance(manifest.spec, PatchedSpec) else []


def _built(manifest: Manifest[Any], facts: Facts) -> tuple[Blueprint, Blueprint]:
    """As the kind made it, and with the common fields applied."""
    built = registry.get(manifest.kind).build(manifest, facts)
    blueprint = external_secrets.with_their_needs(built)
    blueprint = replace(blueprint, environment=manifest.metadata.env or "")
    if isinstance(manifest.spec, ChartSpec) and (repository := manifest.spec.chart_repository):
        blueprint = blueprint.with_each(lambda item: _pulled_from(repository, item))
    patches = _patches(manifest)
    blueprint = with_patches(blueprint, patches)
    if patches and not blueprint.manifest_errors:
        _read_through(blueprint)
    return built, blueprint


def _read_through(blueprint: Blueprint) -> None:
    """As a plan would, so that what cannot be read fails here, where its field can be found."""
    objects = [shown(item) for item in blueprint.resources() if not isinstance(item, HelmRelease)]
    for obj in objects:
        blueprint.claims_mounted_by(obj)
        list(map(containers_of, blueprint.pods_of(obj)))
    list(blueprint.stores(objects))
    blueprint.retentions_in(objects)
    scene = Scene(live=objects, desired=objects, cluster=_NoCluster(), sandbox=True)
    for rule in () if blueprint.releases() else blueprint.rules:  # they expect a chart's objects
        list(rule(scene))


class _NoCluster:
    def find(self, query: Query) -> list[Json]:
        return []


def _pulled_from(repository: str, resource: Resource) -> Resource:
    if not isinstance(resource, HelmRelease):
        return resource
    return replace(resource, chart=replace(resource.chart, repository=repository))


def _placeholders(document: Any) -> Iterator[Notice]:
    """`import` leaves one where a credential had no field that could refer to it."""
    for place, node in walk(document):
        # A secret field of a recorded manifest has its value in its Secret.
        if (
            isinstance(node, str)
            and REDACTED in node
            and dig(document, *place[:-1]) != {"value": REDACTED}
        ):
            fix = (
                "Have it read from a Secret. If it is no secret, write it back in and add its name "
                "to metadata.public"
            )
            yield error(format_path(place), f"holds {REDACTED} in place of a credential", fix)
