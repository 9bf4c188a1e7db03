"""Upstream material, which tests use when it is present and never fetch: `make upstream` does."""

import os
from functools import cache
from pathlib import Path

import pytest

from moorage.base import environment
from moorage.charts.documents import read_objects
from tests.support import programs

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
FETCHED = environment.cache_folder() / "upstream"


def absent(reason, what):
    """MOORAGE_REQUIRE_UPSTREAM is 1 to require everything, or `charts` to require those."""
    if os.environ.get("MOORAGE_REQUIRE_UPSTREAM") in ("1", what):
        pytest.fail(f"{reason}: run `make upstream`", pytrace=False)
    pytest.skip("upstream charts, CRDs, schemas or manifests are missing (run `make upstream`)")


def require_charts(*charts):
    """Each as `NAME-VERSION`, or as a Chart."""
    for chart in charts:
        if not any(
            (environment.charts_folder() / f"{chart}{end}").exists() for end in ("", ".tgz")
        ):
            absent(f"chart {chart} is not in the chart folder", "charts")
    programs.install_helm()


def located(path):
    """In a `shared` folder beside the checkout, or else among what was fetched. Or None."""
    return next((folder / path for folder in (SHARED, FETCHED) if (folder / path).exists()), None)


def shared(path):
    return located(path) or absent(f"{path} is not in {FETCHED}", "shared")


@cache
def real_crds(pattern):
    """The CRDs of the upstream files that match."""
    files = sorted(shared("crds").glob(pattern))
    assert files, pattern
    return [crd for file in files for crd in read_objects(file.read_bytes(), file.name)]
