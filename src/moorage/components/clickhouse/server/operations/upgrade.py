"""The steps between two versions. Within each, `apply` rolls the Keepers and then the servers.

Servers of two versions run side by side meanwhile. ClickHouse supports that while fewer than two
long-term releases lie between them, which is about a year.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from moorage.base.notices import warning
from moorage.base.units import version_numbers
from moorage.blueprint import Crd, Finding, Scene
from moorage.blueprint.operations import Move
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.build import keeper
from moorage.components.clickhouse.server.layout import ClickHouse, layout_of
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.clickhouse.server.observed.hosts import version_of
from moorage.components.clickhouse.server.spec import SERVER_IMAGE
from moorage.components.shared import common
from moorage.components.shared.upgrading import Installed, Upgrader

SOAK_SECONDS = 600
_LONG_TERM_MONTHS = (3, 8)
_FIRST_LONG_TERM_YEAR = 20


def _stops(servers: Observed, wanted: str) -> list[str]:
    """Every second long-term release on the way. A single server needs none."""
    old, new = version_numbers(servers.version)[:2], version_numbers(wanted)[:2]
    if len(servers.hosts) == 1 or len(old) < 2 or len(new) < 2:
        return []
    years = range(max(old[0], _FIRST_LONG_TERM_YEAR), min(new[0], 99) + 1)
    long_term = ((year, month) for year in years for month in _LONG_TERM_MONTHS)
    between = [f"{year}.{month}" for year, month in long_term if old < (year, month) < new]
    return between[1::2]


def wide_gap(scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, INSTALLATION)
    if before and after and (stops := _stops(before, after.version)):
        yield warning(
            "spec.version",
            f"in one step, servers of {before.version} and {after.version} would run side by "
            "side, and queries between them may fail",
            f"Go by way of {' and '.join(stops)}, as `moorage upgrade` does with the usual image",
        )


def _moves(manifests: Sequence[ClickHouse], installed: Installed) -> Iterator[Move]:
    (manifest,) = manifests
    identity, spec, layout = common.identity(manifest), manifest.spec, layout_of(manifest)

    def live(crd: Crd, name: str) -> Observed | None:
        found = installed.cluster.find(crd.query(manifest.namespace, name))
        return Observed(found[0]) if found else None

    if identity not in installed.charts or not (servers := live(INSTALLATION, layout.installation)):
        return
    keepers = live(KEEPER, layout.keeper) if layout.keepers else None
    keeper_tags = (
        {version_of(template, KEEPER) for template in keepers.replica_templates}
        if keepers
        else set()
    )
    newest_keeper = max(keeper_tags, key=version_numbers, default="")
    wanted = spec.version.partition("@")[0]
    # Another repository has tags of its own, which cannot be guessed.
    for stop in _stops(servers, wanted) if spec.image_repository == SERVER_IMAGE else ():
        fields = {"version": stop + ("-alpine" if wanted.endswith("-alpine") else "")}
        is_ahead = version_numbers(newest_keeper)[:2] > version_numbers(stop)
        if is_ahead and not layout.keeper_config.version:
            fields["coordination.keeperConfig.version"] = newest_keeper
        note = f"The mirror must hold the tag {fields['version']}" if spec.image_registry else ""
        yield Move(identity, f"go to ClickHouse {stop}", fields, SOAK_SECONDS, note=note)
    keeper_tag = keeper.tag(manifest, layout).partition("@")[0]
    if servers.version != wanted:
        yield Move(identity, f"go to ClickHouse {wanted}", soak_seconds=SOAK_SECONDS)
    elif keeper_tags - {keeper_tag}:
        yield Move(identity, f"go to Keeper {keeper_tag}", soak_seconds=SOAK_SECONDS)


UPGRADER = Upgrader(moves=_moves)
