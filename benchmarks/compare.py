"""moorage, helmfile and plain Helm do the same work on the sandbox, in interleaved rounds."""

import argparse
import compileall
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.contenders import MOORAGE, clickhouse, command, temporal, the_stack
from benchmarks.measuring import count_requests, measure
from tests.support.cluster import running_cluster
from tests.support.upstream import EXAMPLES, ROOT

TOOLS = ("moorage", "helmfile", "helm")
STACK = {"Stack, first install": 3, "Stack, nothing changed": 3, "Stack, one field changed": 4}


class Table:
    def __init__(self):
        self.samples, self.requests = defaultdict(list), {}

    def show(self, work, baseline):
        base = median(sample.wall for sample in self.samples[baseline])
        for (name, tool), samples in self.samples.items():
            if name == work:
                wall, cpu, peak = (
                    median(getattr(one, key) for one in samples)
                    for key in ("wall", "cpu", "megabytes")
                )
                requests = self.requests.get((name, tool), "")
                print(
                    f"| {name} | {tool} | {wall:.2f} | {wall / base:.2f} | {cpu:.2f} | {peak:.0f} "
                    f"| {requests} |",
                    flush=True,
                )


def stack(table, folder, rounds):
    """Each tool gets an empty sandbox in each round. The first round counts and warms up."""
    for number in range(rounds + 1):
        for tool in TOOLS:
            with running_cluster(folder / "sandbox") as cluster:
                for work, replicas in STACK.items():
                    line = command(tool, the_stack(replicas), folder)
                    if number:
                        table.samples[work, tool].append(measure(line, cluster))
                    else:
                        table.requests[work, tool] = count_requests(line, cluster, folder)
    for work in STACK:
        table.show(work, (work, "helmfile"))


def fleet(table, folder, rounds):
    twenty, many = "20 Temporals, nothing changed", "200 Temporals, nothing changed"
    overview = "200 Temporals, status of the cluster"
    with running_cluster(folder / "sandbox") as cluster:
        lines = {}
        for tool in TOOLS:
            (folder / tool).mkdir()
            lines[tool] = command(tool, [temporal(f"{tool}-{n}") for n in range(20)], folder / tool)
            measure(lines[tool], cluster)
            table.requests[twenty, tool] = count_requests(lines[tool], cluster, folder)
        for _ in range(rounds):
            for tool, line in lines.items():
                table.samples[twenty, tool].append(measure(line, cluster))
        table.show(twenty, (twenty, "helmfile"))
        line = command("moorage", [temporal(f"moorage-{n}") for n in range(200)], folder)
        measure(line, cluster)
        table.requests[many, "moorage"] = count_requests(line, cluster, folder)
        status = [MOORAGE, "status", "--sandbox"]
        table.requests[overview, "moorage"] = count_requests(status, cluster, folder)
        for _ in range(rounds):
            table.samples[many, "moorage"].append(measure(line, cluster))
            table.samples[overview, "moorage"].append(measure(status, cluster))
        table.show(many, (twenty, "moorage"))
        table.show(overview, (many, "moorage"))


def scale(table, folder, rounds):
    """Each fleet has a sandbox of its own, so that the two can take turns."""
    runs = {}
    with ExitStack() as sandboxes:
        for count in (200, 2000):
            own = folder / str(count)
            own.mkdir()
            cluster = sandboxes.enter_context(running_cluster(own / "sandbox"))
            line = command("moorage", [clickhouse(f"house-{n}") for n in range(count)], own)
            measure(line, cluster)
            runs[f"{count:,} ClickHouses, nothing changed"] = line, cluster
        for _ in range(rounds):
            for work, (line, cluster) in runs.items():
                table.samples[work, "moorage"].append(measure(line, cluster))
    smaller, _ = runs
    for work in runs:
        table.show(work, (smaller, "moorage"))


def start_up(table, folder, rounds):
    work = "Validate one manifest"
    lines = {
        "moorage": [MOORAGE, "validate", EXAMPLES / "clickhouse.yaml"],
        "imports": [sys.executable, "-c", "import yaml; from pydantic import BaseModel"],
    }
    for _ in range(rounds * 6):
        for tool, line in lines.items():
            table.samples[work, tool].append(measure(line))
    table.show(work, (work, "imports"))


def main():
    parts = {"start-up": start_up, "stack": stack, "fleet": fleet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=[*parts, "scale"])
    compileall.compile_dir(ROOT / "src", quiet=1)  # as installing a wheel does
    given, table = parser.parse_args(), Table()
    print(
        "| Work | Tool | Wall s | Ratio | CPU s | Peak MB | Requests "
        "|\n|---|---|---|---|---|---|---|"
    )
    for name in [given.only] if given.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            (parts | {"scale": scale})[name](table, Path(folder), given.rounds)


if __name__ == "__main__":
    main()
