"""One server minor at a time, with the user's values respelt for each chart on the way."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from moorage.base.objects import Json, dig, merge
from moorage.base.trees import nested, pruned
from moorage.blueprint.operations import Move
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed, Upgrader
from moorage.components.shared.version_line import dotted
from moorage.components.temporal import versions
from moorage.components.temporal.hazards import catalogue
from moorage.components.temporal.layout import Temporal, release_ref
from moorage.errors import MoorageError

# Temporal's advice, so that every shard has been loaded by the new version.
SOAK_SECONDS = 600
_PERSISTENCE = "server.config.persistence"
_SUBCHARTS = ("cassandra", "elasticsearch", "prometheus", "grafana", "mysql", "postgresql")


def _store_moves(role: str) -> Iterator[tuple[str, str]]:
    old, new = f"{_PERSISTENCE}.{role}", f"{_PERSISTENCE}.datastores.{role}"
    yield f"{old}.sql.database", f"{new}.sql.databaseName"
    yield f"{old}.sql.driver", f"{new}.sql.pluginName"
    yield from ((f"{old}.{kind}", f"{new}.{kind}") for kind in ("sql", "cassandra"))


# Each value's place in the charts 0.x and 1.x. An inner one stands before its block.
_MOVED = (
    ("server.internalFrontend", "server.internal-frontend"),
    ("server.config.numHistoryShards", f"{_PERSISTENCE}.numHistoryShards"),
    *_store_moves("default"),
    *_store_moves("visibility"),
    ("schema.setup.backoffLimit", "schema.backoffLimit"),
    *(
        (f"server.metrics.{key}", f"server.config.metrics.{key}")
        for key in ("tags", "excludeTags", "prefix", "prometheus")
    ),
)


def respelt(values: Json, chart: str) -> tuple[Json, list[str]]:
    """The values as this chart takes them, and what was done to them.

    No block is left empty, since chart 1.x refuses some even then.
    """
    is_0x, done = chart.startswith("0."), []
    for source, target in (pair[::-1] if is_0x else pair for pair in _MOVED):
        steps = tuple(source.split("."))
        if (rest := pruned(values, steps)) != values:
            values = merge(rest, nested(target.split("."), dig(values, *steps)))
            done.append(f"{source} is {target}")
    for name in () if is_0x else _SUBCHARTS:
        if values.get(name) == {"enabled": False}:
            values = pruned(values, (name,))
            done.append(f"{name} is gone")
    return values, done


def _fields_for(manifest: Temporal, chart: str) -> tuple[Json, list[str]]:
    """Those of `helmValues` and `patches` that must differ on this chart, and in what."""
    spec, done = manifest.spec, []

    def adapted(values: Json) -> Json:
        values, changes = respelt(values, chart)
        done.extend(changes)
        # A pinned image belongs to the last step.
        for part in () if chart == spec.version else ("server", "admintools", "web"):
            values = pruned(values, (part, "image", "tag"))
        return values

    written = {
        "helmValues": spec.helm_values,
        "patches": [one.as_written() for one in spec.patches],
    }
    fields: Json = {"helmValues": adapted(spec.helm_values), "patches": []}
    for patch in spec.patches:
        is_for_the_chart = patch.target.selects(release_ref(manifest))
        if changes := adapted(patch.merge) if is_for_the_chart else patch.merge:
            fields["patches"].append(patch.as_written() | {"merge": changes})
    return {key: value for key, value in fields.items() if value != written[key]}, done


def _moves(manifests: Sequence[Temporal], installed: Installed) -> Iterator[Move]:
    (manifest,) = manifests
    identity, wanted = common.identity(manifest), manifest.spec.version
    charts: list[str] = []
    with contextlib.suppress(MoorageError):  # the hazards say why there is no way
        charts = versions.VERSIONS.steps(installed.charts.get(identity) or wanted, wanted)
    for chart in charts[:-1]:
        fields, _ = _fields_for(manifest, chart)
        yield Move(identity, _title(chart), {"version": chart, **fields}, SOAK_SECONDS)
    fields, done = _fields_for(manifest, wanted)
    if charts or done:
        changed = " and ".join(fields)
        note = f"Before the next apply, change {changed} as this step does: {'; '.join(done)}"
        yield Move(identity, _title(wanted), fields, SOAK_SECONDS, note=note if done else "")


def _title(chart: str) -> str:
    return f"go to chart {chart}, server {dotted(versions.step_of(chart).server)}"


UPGRADER = Upgrader(moves=_moves, solves=(catalogue.SKIP_VERSION,))
