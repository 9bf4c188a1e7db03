"""The path under which an installation keeps its state in an external Keeper."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from moorage.base.notices import Notice
from moorage.blueprint import Finding, Scene
from moorage.blueprint.data import Default
from moorage.components.clickhouse.crds import INSTALLATION, KEEPER
from moorage.components.clickhouse.server.hazards import catalogue
from moorage.components.clickhouse.server.hazards.catalogue import RESTORE_REPLICAS
from moorage.components.clickhouse.server.layout import Layout
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.shared.common import must_be_written

FIELD = "spec.coordination.externalConfig.root"
_SETTING = "zookeeper/root"


def _on_one_keeper(scene: Scene) -> tuple[Observed, Observed] | None:
    before, after = pair(scene, INSTALLATION)
    return (before, after) if before and after and before.nodes & after.nodes else None


def changed_root(scene: Scene) -> Iterator[Finding]:
    if not (both := _on_one_keeper(scene)) or both[0].root == both[1].root:
        return
    before, after = both
    has_field = any(one.section("zookeeper").get("root") for one in both)
    if has_field and _SETTING not in after.section("settings") and not scene.after(KEEPER.query()):
        advice = f"Set {FIELD}: {before.root or '/'}"
    else:
        advice = f"Set spec.settings.{_SETTING}: {before.root or '/'}"
    yield catalogue.CHANGE_COORDINATION.hazard(
        f"the replication state is under {before.root or '/'}, where the servers would no longer "
        "look, so replicated tables turn read-only",
        f"{advice}. Or allow this, and then {RESTORE_REPLICAS}",
    )


def _running(default: str, scene: Scene) -> str | None:
    both = _on_one_keeper(scene)
    return "/" if both and (both[0].root, both[1].root) == ("", default) else None


def defaults(layout: Layout) -> Iterator[Default]:
    if layout.root and layout.is_root_default:
        yield Default(
            field=FIELD,
            value=layout.root,
            running=partial(_running, layout.root),
            effect="the replication state would stay behind at the top of the Keeper, and "
            "replicated tables would be read-only until SYSTEM RESTORE REPLICA",
            raises=(catalogue.CHANGE_COORDINATION, catalogue.ERASE_UNPERSISTED),
        )


def first_export_errors(layout: Layout) -> Iterator[Notice]:
    if layout.is_root_default:
        yield must_be_written(
            FIELD,
            "the servers that run",
            f"For a new installation, set it to {layout.root}. For one that runs without, to /",
        )
