"""How much disk a runner gets, and how many runners a workload profile's nodes can hold."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from moorage.base.notices import Notice, error, note, warning
from moorage.components.azure_runners.build import jobs
from moorage.components.azure_runners.spec import AzureRunnersSpec, Pool

_MEMORY_PER_CPU = {"D": 4, "E": 8}
# GiB of disk, by the most vCPU that get it.
_DISK = {0.25: 1, 0.5: 2, 1: 4, math.inf: 8}


@dataclass(frozen=True)
class Nodes:
    """Those of one workload profile."""

    profile: str
    type: str
    most: int


def disks(spec: AzureRunnersSpec) -> Iterator[Notice]:
    by_size: dict[int, list[str]] = defaultdict(list)
    for pool in spec.pools:
        by_size[next(size for cpu, size in _DISK.items() if pool.cpu <= cpu)].append(pool.name)
    for size, names in sorted(by_size.items()):
        cause = (
            f"a runner of {', '.join(names)} has {size} GiB of disk for its checkout, tools and "
            "caches, and Azure kills a job that uses more"
        )
        yield note("spec.pools", cause, "More than 1 vCPU gives 8 GiB" if size < 8 else "")


def on_nodes(spec: AzureRunnersSpec, nodes: Nodes) -> Iterator[Notice]:
    """For the D and E series, whose sizes follow from their names."""
    if not (series := re.fullmatch(r"([DE])(\d+)", nodes.type)):
        return
    cpu, memory = int(series[2]), int(series[2]) * _MEMORY_PER_CPU[series[1]]
    node = f"a {nodes.type} node, which has {cpu} vCPU and {memory}Gi"
    fitting: dict[str, Pool] = {}
    for index, pool in enumerate(spec.pools):
        if pool.workload_profile != nodes.profile:
            continue
        path = f"spec.pools[{index}]"
        field = f"{path}.{'cpu' if pool.cpu / cpu >= jobs.gibibytes(pool) / memory else 'memory'}"
        share = max(pool.cpu / cpu, jobs.gibibytes(pool) / memory)
        if share > 1:
            yield error(field, f"does not fit {node}")
            continue
        if share == 1:
            cause = (
                f"asks for the whole of {node}. Azure's runtime reserves part of each node, so "
                "the runner may never start"
            )
            yield warning(field, cause, "Ask for less, or choose a larger node")
        fitting[path] = pool
    needed = math.ceil(
        sum(pool.max_runners / _per_node(pool, cpu, memory) for pool in fitting.values())
    )
    if needed > nodes.most:
        runners = " and ".join(
            f"{pool.max_runners} runners of {pool.cpu:g} vCPU" for pool in fitting.values()
        )
        cause = (
            f"{runners} cannot fit the profile {nodes.profile}: they need about {needed} "
            f"{nodes.type} nodes, and it has at most {nodes.most}. The rest wait for a node"
        )
        yield warning(f"{list(fitting)[-1]}.maxRunners", cause, "Lower it, or allow more nodes")


def _per_node(pool: Pool, cpu: int, memory: int) -> int:
    """The runtime takes a part, so runners that would fill a node exactly are one too many."""
    return max(1, math.ceil(min(cpu / pool.cpu, memory / jobs.gibibytes(pool))) - 1)
