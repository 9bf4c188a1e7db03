"""Earlier releases, out of git."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.support.upstream import ROOT

FIRST, LAST = "cb34d63", "28995fe"


def unpack(commit, folder):
    command = ["git", "archive", commit, "src", "examples"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout has no commit {commit}: run `git fetch --unshallow`")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def run_release(folder, cluster, *arguments, program=("-m", "moorage")):
    """The command line of the release that is unpacked there. It must succeed."""
    variables = {"PYTHONPATH": str(folder / "src"), "MOORAGE_SANDBOX": str(cluster.folder)}
    command = [sys.executable, *program, *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
