"""Undoes, in one installation, what its operator's profile does to results."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.notices import warning
from moorage.base.objects import Json, compact
from moorage.blueprint import Facts, Finding, Scene
from moorage.components.clickhouse import default_profile
from moorage.components.clickhouse.crds import INSTALLATION
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.object_kinds.restarts import (
    restarts_at_any_task,
    restarts_pods,
)
from moorage.components.clickhouse.server.object_kinds.tasks import with_task_id
from moorage.components.clickhouse.server.observed import Observed, pair
from moorage.components.clickhouse.server.settings.spelling import as_text
from moorage.components.clickhouse.server.spec import ClickHouseSpec


def _unwritten(spec: ClickHouseSpec) -> dict[str, str]:
    """The entries of `profiles` that the manifest leaves to moorage, with ClickHouse's values."""
    default = spec.profiles.get("default", {})
    parents = default.get("profile", [])
    names = [parents] if isinstance(parents, str) else parents
    inherited = (spec.profiles.get(name, {}) for name in names)
    written = {key for profile in (default, *inherited) for key in profile}
    files = "".join(text for name, text in spec.files.items() if name.startswith("users.d/"))
    return {
        f"default/{name}": value
        for name, value in default_profile.STOCK.items()
        if name not in written and name not in files
    }


def entries(manifest: ClickHouse, facts: Facts) -> dict[str, str]:
    needed = {f"default/{name}" for name in default_profile.corrections(facts, manifest.namespace)}
    return {key: value for key, value in _unwritten(manifest.spec).items() if key in needed}


def without_restart(spec: ClickHouseSpec, body: Json, live: Json | None) -> Json:
    """Some servers restart at any new task. For them, these entries wait for another change."""
    if live is None:
        return body
    ours = _unwritten(spec).items()
    wanted, present = (Observed(one).section("profiles") for one in (body, live))
    profiles = {key: value for key, value in wanted.items() if (key, value) not in ours}
    profiles = {key: value for key, value in ours if as_text(present.get(key)) == value} | profiles
    configuration = compact(body["spec"]["configuration"] | {"profiles": profiles})
    as_it_runs = body | {"spec": body["spec"] | {"configuration": configuration}}
    would_restart = [restarts_pods(live, with_task_id(one, live)) for one in (body, as_it_runs)]
    return as_it_runs if would_restart == [True, False] else body


def held_back(wanted: dict[str, str], scene: Scene) -> Iterator[Finding]:
    before, after = pair(scene, INSTALLATION)
    if not (before and after and restarts_at_any_task(after)):
        return
    if keys := sorted(wanted.keys() - after.section("profiles").keys()):
        lines = ", ".join(f"{key.partition('/')[2]}: {wanted[key]}" for key in keys)
        yield warning(
            "spec.profiles",
            "the operator's profile can change what queries return, and moorage corrects that only "
            "at these servers' next restart",
            f"To restart them now, set these under spec.profiles.default: {lines}",
        )
