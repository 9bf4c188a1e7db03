"""Changes of the servers' logins that cut off a replica or a user."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import Notice
from moorage.blueprint import Finding, Scene
from moorage.blueprint.data import Default
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.build import interserver
from moorage.components.clickhouse.server.build.interserver import FIELD, STEPS, step_of
from moorage.components.clickhouse.server.build.logins import NO_RIGHTS
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.observed import pair
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.shared.common import must_be_written


def skipped_step(scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, INSTALLATION)
    if not (before and after and before.nodes and min(before.replicas, after.replicas) > 1):
        return
    old, new = (STEPS.index(step_of(one)) for one in (before, after))
    if abs(new - old) > 1:
        yield catalogue.INTERRUPT_REPLICATION.hazard(
            f"the interserver credentials would go from {STEPS[old]} to {STEPS[new]}, so replicas "
            "would refuse each other's fetches until the last has restarted",
            f"Set {FIELD}: {STEPS[old + (1 if new > old else -1)]} and apply. Go on from there, "
            f"one step for each apply: {', '.join(STEPS if new > old else STEPS[::-1])}",
        )


def revoked_rights(scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, INSTALLATION)
    if not before or not after:
        return
    old = before.section("users")
    known = {"default", *(key.partition("/")[0] for key in old)}
    losing = [
        key.partition("/")[0]
        for key, grants in after.section("users").items()
        if grants == NO_RIGHTS and key not in old
    ]
    if users := sorted(known.intersection(losing)):
        yield catalogue.REVOKE_ALL.hazard(
            f"{', '.join(users)} may now do everything, and with `grants: []` could do nothing",
            "Remove `grants` to keep those rights, or list the ones that are needed. Or allow this",
        )


def _running(scene: Scene) -> str | None:
    before, after = pair(scene, INSTALLATION)
    if before and after and len(before.hosts) > 1 and step_of(before) != step_of(after):
        return step_of(before)
    return None


def defaults(spec: ClickHouseSpec) -> Iterator[Default]:
    if interserver.is_by_default(spec):
        yield Default(
            field=FIELD,
            value="required",
            running=_running,
            effect="the servers would restart, and replicas may refuse each other's fetches "
            f"meanwhile. They do not if each apply takes one step: {', '.join(STEPS)}",
            raises=(catalogue.INTERRUPT_REPLICATION, catalogue.ERASE_UNPERSISTED),
        )


def first_export_errors(spec: ClickHouseSpec) -> Iterator[Notice]:
    if interserver.is_by_default(spec):
        yield must_be_written(
            FIELD,
            "the servers that run",
            "For a new installation, set it to required. For one that runs without, to none",
        )
