"""Amounts that are well formed, and too small for a server to work."""

from __future__ import annotations

import math
from collections.abc import Iterator

from moorage.base.notices import Notice, error
from moorage.base.units import quantity
from moorage.components.clickhouse.server.settings.values import number
from moorage.components.clickhouse.server.spec import ClickHouseSpec

# MergeTree waits for this many free places in the pool of merges, so it needs a pool that has them.
_FREE_ENTRIES = {
    "merge_tree/number_of_free_entries_in_pool_to_lower_max_size_of_merge": 8,
    "merge_tree/number_of_free_entries_in_pool_to_execute_mutation": 20,
    "merge_tree/number_of_free_entries_in_pool_to_execute_optimize_entire_partition": 25,
}
_POOL_SIZE, _POOL_RATIO = "background_pool_size", "background_merges_mutations_concurrency_ratio"
_POOL: dict[str, float] = {_POOL_SIZE: 16, _POOL_RATIO: 2, **_FREE_ENTRIES}  # with their defaults
_OTHER_POOLS = ("common", "fetches", "move", "schedule")
_LEAST_SERVER_MEMORY, _LEAST_KEEPER_MEMORY = "256Mi", "64Mi"


def check_floors(spec: ClickHouseSpec) -> Iterator[Notice]:
    yield from _merge_pool(spec)
    yield from _memory(spec)
    for key in (f"background_{pool}_pool_size" for pool in _OTHER_POOLS):
        if number(spec.settings.get(key)) == 0:
            yield error(f"spec.settings.{key}", "must be at least 1: tables need this pool")
    yield from _granules(spec, "merge_tree")
    yield from _granules(spec, "replicated_merge_tree")


def _merge_pool(spec: ClickHouseSpec) -> Iterator[Notice]:
    # A server still reads the pool's size from the default profile, where it used to be.
    profile = spec.profiles.get("default", {})
    fields = {key: f"spec.profiles.default.{key}" for key in profile}
    fields |= {key: f"spec.settings.{key}" for key in spec.settings}
    texts = profile | spec.settings
    given = {key: value for key in _POOL if (value := number(texts.get(key))) is not None}
    values = _POOL | given
    places = max(0, int(values[_POOL_SIZE] * values[_POOL_RATIO]))
    needed = {key: values[key] for key in _FREE_ENTRIES}
    if too_high := [key for key, entries in needed.items() if entries > places]:
        yield error(
            fields[next(iter(given))],
            f"leaves the pool of merges {places} places, too few for any MergeTree table to open",
            f"Make {_POOL_SIZE} times {_POOL_RATIO} at least {max(needed.values()):g} (at the "
            f"usual ratio of 2, a size of {math.ceil(max(needed.values()) / 2)}), or set "
            f"{' and '.join(too_high)} to at most {places}",
        )


def _memory(spec: ClickHouseSpec) -> Iterator[Notice]:
    memory = number(spec.settings.get("max_server_memory_usage"))
    if memory and memory < quantity(_LEAST_SERVER_MEMORY):
        cause = "is in bytes, and less than an idle server uses, so every query would fail"
        yield error("spec.settings.max_server_memory_usage", cause, "Give a size such as 3Gi")
    containers = [("container", spec.container.resources, _LEAST_SERVER_MEMORY)]
    if spec.coordination:
        resources = spec.coordination.keeper_config.resources
        containers.append(("coordination.keeperConfig", resources, _LEAST_KEEPER_MEMORY))
    for field, resources, least in containers:
        if (limit := resources.limits.memory) and 0 < quantity(limit) < quantity(least):
            path = f"spec.{field}.resources.limits.memory"
            yield error(path, "is too little to keep the process alive", f"Give at least {least}")


def _granules(spec: ClickHouseSpec, section: str) -> Iterator[Notice]:
    def given(name: str) -> float | None:
        return number(spec.settings.get(f"{section}/{name}"))

    if given("index_granularity") == 0:
        path = f"spec.settings.{section}/index_granularity"
        yield error(path, "must be at least 1, or no table would open")
    size, least = given("index_granularity_bytes"), given("min_index_granularity_bytes")
    if size and size < (least := 1024 if least is None else least):
        path = f"spec.settings.{section}/index_granularity_bytes"
        yield error(path, f"must be 0 or at least {least:.0f}, or no table would open")
