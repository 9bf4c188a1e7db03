"""Measures whole processes."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil

from tests.support.proxy import Proxy

# A child's peak memory starts from its parent's, so a bare interpreter stands in between.
_STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Sample:
    wall: float
    cpu: float
    megabytes: float


def measure(command, cluster=None):
    environment = dict(os.environ)
    if cluster:
        _until_quiet(cluster)
        environment |= {
            "KUBECONFIG": str(cluster.kubeconfig),
            "MOORAGE_SANDBOX": str(cluster.folder),
        }
    done = subprocess.run(
        [sys.executable, "-IS", "-c", _STOPWATCH, *command],
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    wall, cpu, peak = json.loads(done.stdout)
    return Sample(wall, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def count_requests(command, cluster, folder):
    """In a run of its own, through a proxy that would distort the times."""
    direct = cluster.kubeconfig.read_text()
    with Proxy(cluster, folder) as proxy:
        cluster.kubeconfig.write_text(proxy.kubeconfig.read_text())
        try:
            measure(command, cluster)
        finally:
            cluster.kubeconfig.write_text(direct)
        return len(proxy.requests)


def _until_quiet(cluster):
    """The control plane goes on working after a run, and would slow the next one."""
    pids = json.loads((cluster.folder / "sandbox.json").read_text())["processes"].values()
    processes = [psutil.Process(pid) for pid in pids]
    for _ in range(600):
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(0.3)
        if sum(sum(process.cpu_times()[:2]) for process in processes) - before < 0.04:
            return
