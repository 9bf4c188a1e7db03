"""The last commit against the last release: the core's size, and `make demo` from empty caches."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parent.parent
COMMITS = ("cb34d63", "HEAD")


def run(command, folder, environment=None):
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def clone(commit, folder):
    checkout = folder / "moorage"
    run(["git", "clone", "--quiet", "--no-checkout", ROOT, checkout], folder)
    run(["git", "checkout", "--quiet", run(["git", "rev-parse", commit], ROOT).strip()], checkout)
    return checkout


def demo_seconds(commit, folder):
    checkout = clone(commit, folder)
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MOORAGE_", "MAKE"))
    } | {"MOORAGE_CACHE": str(folder / "cache"), "PIP_CACHE_DIR": str(folder / "pip")}
    os.sync()  # or this run would pay for the last one's writes
    start = time.perf_counter()
    try:
        run(["make", "demo", f"PYTHON={sys.executable}"], checkout, environment)
        return time.perf_counter() - start
    finally:
        run([sys.executable, "-m", "moorage", "sandbox", "down"], folder, environment)


def core_mebibytes(commit, folder):
    """A whole virtual environment after a plain `pip install .`, as `du` counts it."""
    checkout, venv = clone(commit, folder), folder / "venv"
    run([sys.executable, "-m", "venv", venv], folder)
    run([venv / "bin/pip", "install", "--constraint", "constraints.txt", "."], checkout)
    return int(run(["du", "-sk", venv], folder).split()[0]) / 1024


def show(title, measure, rounds):
    samples = {commit: [] for commit in COMMITS}
    for _ in range(rounds):
        for commit in COMMITS:
            with tempfile.TemporaryDirectory() as folder:
                samples[commit].append(measure(commit, Path(folder)))
    old, new = map(median, samples.values())
    print(f"| {title} | {old:.1f} | {new:.1f} | {new / old:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of `make demo`; the median counts")
    rounds = parser.parse_args().rounds
    print(f"| Figure | {' | '.join(COMMITS)} | Ratio |\n|---|---|---|---|", flush=True)
    show("`make demo` from empty caches, seconds", demo_seconds, rounds)
    show("The core, installed, MiB", core_mebibytes, 1)


if __name__ == "__main__":
    main()
