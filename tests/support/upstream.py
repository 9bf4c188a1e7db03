"""Upstream material, which tests use when it is present and never fetch."""

import os
from functools import cache
from pathlib import Path

import pytest

from moorage import settings
from moorage.charts.documents import read_objects

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"


def absent(reason, what):
    """MOORAGE_REQUIRE_UPSTREAM is 1 to require everything, or `charts` to require those."""
    if os.environ.get("MOORAGE_REQUIRE_UPSTREAM") in ("1", what):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_charts(*charts):
    """Each as `NAME-VERSION`, or as a Chart."""
    for chart in charts:
        if not any((settings.charts_folder() / f"{chart}{end}").exists() for end in ("", ".tgz")):
            absent(f"chart {chart} is not in the chart folder: run `make charts`", "charts")


def shared(path):
    if not (SHARED / path).exists():
        absent(f"../shared/{path} is not present", "shared")
    return SHARED / path


@cache
def real_crds(pattern):
    """The CRDs of the files in ../shared/crds that match."""
    files = sorted(shared("crds").glob(pattern))
    assert files, pattern
    return [crd for file in files for crd in read_objects(file.read_bytes(), file.name)]
