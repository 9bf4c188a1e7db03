"""Runs inside the copy: finds the tests that reach each mutant, and runs them without its rule."""

import ast
import importlib
import multiprocessing
import os
import pickle
import sys
from pathlib import Path

import pytest

import moorage
from moorage.components import component as registry
from tests.mutants.switch import LOG, REMOVED

PURE_TESTS = [
    "tests/*/test_rules.py",
    "tests/clickhouse/test_hazards.py",
    "tests/clickhouse/test_advice.py",
    "tests/clickhouse/test_stores.py",
    "tests/clickhouse/test_root.py",
    "tests/components/test_backups.py",
]
ENGINE_TESTS = ["tests/engine", "tests/azure"]
SLOW_IMPORTS = ["hypothesis.strategies", "tests.support.cluster", "tests.support.scenes"]
OUTPUT = Path("pytest.log")


def _pytest(tests, environment):
    os.environ.update(environment)
    with OUTPUT.open("w") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        sys.exit(pytest.main(["-q", "-x", "--tb=short", "-p", "no:cacheprovider", *tests]))


def run(tests, environment):
    """pytest's exit code. In a fork, which has the imports done already."""
    process = multiprocessing.get_context("fork").Process(target=_pytest, args=(tests, environment))
    process.start()
    process.join()
    return process.exitcode


def tests_by_mutant(tests):
    """Runs them with nothing removed, which must pass, and sees which hazards each one meets."""
    log = Path("reached.log").absolute()
    log.write_text("")
    if tests and run(tests, {LOG: str(log)}) != pytest.ExitCode.OK:
        sys.exit(f"{OUTPUT.read_text()}\nerror: the tests fail with no rule removed")
    found = {}
    for line in dict.fromkeys(log.read_text().splitlines()):
        number, test = line.split(" ", 1)
        found.setdefault(int(number), []).append(test)
    return found


def engine_tests_that_name(hazard_names):
    files = (file for folder in ENGINE_TESTS for file in sorted(Path(folder).rglob("test_*.py")))
    for file in files:
        for node in ast.parse(file.read_text()).body:
            is_test = isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
            if is_test and any(name in ast.unparse(node) for name in hazard_names):
                yield f"{file}::{node.name}"


def survivors_of(mutants, tests):
    reaching = tests_by_mutant(tests)
    survivors = []
    for mutant in mutants:
        own = reaching.get(mutant.number)
        if own and run(own, {REMOVED: str(mutant.number)}) == pytest.ExitCode.TESTS_FAILED:
            say(f"caught    {mutant.place}: {mutant.what}")
        else:
            survivors.append(mutant)
    return survivors


def say(line):
    print(line, flush=True)  # noqa: T201


def main():
    assert Path(moorage.__file__).is_relative_to(Path.cwd()), "the copy is not what is imported"
    mutants = pickle.load(sys.stdin.buffer)
    for kind in registry.kinds():
        registry.get(kind)
    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    pure = [str(file) for pattern in PURE_TESTS for file in sorted(Path().glob(pattern))]
    left = survivors_of(mutants, [*pure, "-m", "not long"])
    in_engines = [mutant for mutant in left if mutant.is_in_engine]
    names = {name for mutant in in_engines for name in mutant.hazard_names}
    survivors = [mutant for mutant in left if not mutant.is_in_engine]
    survivors += survivors_of(in_engines, list(engine_tests_that_name(names)))
    for mutant in survivors:
        say(f"SURVIVED  {mutant.place}: {mutant.what}")
    say(
        f"{len(mutants)} removed in turn: {len(mutants) - len(left)} caught by pure tests, "
        f"{len(left) - len(survivors)} by the engines' tests, {len(survivors)} survived"
    )
    sys.exit(1 if survivors else 0)


if __name__ == "__main__":
    main()
