"""The one verb that needs no engine. It has a module of its own so that it imports none."""

from __future__ import annotations

from moorage.base.notices import Notice, warning
from moorage.errors import ManifestError
from moorage.loading import Source, load
from moorage.run import order


def validate(source: Source) -> list[Notice]:
    """The warnings and notes. Raises ManifestError. Needs no cluster, chart or Helm."""
    loaded = load(source)
    members = order.assemble(loaded, facts_required=False)
    if flawed := [member for member in members if member.blueprint.manifest_errors]:
        raise ManifestError(
            notice
            for one in flawed
            for notice in (*one.notices, *map(one.manifest.locate, one.blueprint.manifest_errors))
        )
    openings = (
        member.manifest.locate(warning(one.field, f"{one.risk}. It will be refused", one.advice))
        for member in members
        for one in member.blueprint.openings
    )
    return [*loaded.notices, *(one for member in members for one in member.notices), *openings]
