"""Every program that runs in a pod can be read by what runs it."""

import subprocess

import pytest

from tests.clickhouse import engine
from tests.programs.shellcheck import COMPONENTS, PROGRAMS


def those(suffix):
    files = [file for file in PROGRAMS if file.suffix == suffix]
    assert files
    return pytest.mark.parametrize(
        "file", files, ids=lambda file: str(file.relative_to(COMPONENTS))
    )


def test_there_is_no_other_language():
    assert {file.suffix for file in PROGRAMS} == {".sh", ".py", ".awk", ".sql"}


@those(".sh")
def test_shell(file):
    shells = {"#!/bin/sh": "sh", "#!/bin/bash": "bash", "#!/usr/bin/env bash": "bash"}
    subprocess.run([shells[file.read_text().partition("\n")[0]], "-n", file], check=True)


@those(".py")
def test_python(file):
    assert compile(file.read_text(), file, "exec").co_names


@those(".awk")
def test_awk(file):
    subprocess.run(["awk", "-f", file], stdin=subprocess.DEVNULL, check=True)


@those(".sql")
def test_sql(file):
    with engine.started({}) as ask:
        assert "SelectQuery" in ask(f"EXPLAIN AST {file.read_text()}")
