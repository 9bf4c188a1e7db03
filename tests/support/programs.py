"""Lets tests, which run offline, install a program when they first need it."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from moorage.base import environment, tools

# With package lists of its own, so that it needs no root. Newer releases split promtool off.
_UNPACK = """
[ ! -e "$1/usr/bin/promtool" ] || exit 0
apt="apt-get -qq -o Dir::State::Lists=$PWD -o Dir::Cache=$PWD -o APT::Sandbox::User=$(id -un)"
$apt update
$apt download promtool || $apt download prometheus
dpkg-deb --extract ./*.deb "$1.partial"
mv "$1.partial" "$1"
"""


def allow_installing(patch):
    """In this process, and only into the usual cache: a test with its own cache stays offline."""
    usual = environment.cache_folder()

    def is_offline():
        return environment.is_offline() and environment.cache_folder() != usual

    patch.setattr(
        tools, "environment", SimpleNamespace(**vars(environment) | {"is_offline": is_offline})
    )


def install_helm():
    """For tests that start moorage as a process, which cannot install it."""
    tools.locate("helm", tools.HELM, suits=lambda path: False)


@cache
def promtool():
    """From PATH, or unpacked from the system's package into the cache. conda-forge has none."""
    folder = environment.cache_folder() / "tools" / "promtool"
    program = shutil.which("promtool") or folder / "usr/bin/promtool"
    if not Path(program).exists():
        if not shutil.which("apt-get"):
            pytest.skip("promtool is not on PATH (install Prometheus)")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["sh", "-ec", _UNPACK, "sh", folder], cwd=scratch, check=True)
    return program
