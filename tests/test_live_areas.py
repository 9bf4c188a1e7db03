"""`make live AREA=...`, without running any check."""

import subprocess
import sys

from tests.live.areas import AREAS, files_of
from tests.support.upstream import ROOT


def test_every_check_file_is_in_exactly_one_area():
    listed = [name for area in AREAS for name in files_of(area)]
    assert sorted(listed) == sorted(file.name for file in (ROOT / "tests/live").glob("check_*.py"))


def test_an_unknown_area_lists_them():
    command = [sys.executable, "-m", "tests.live", "--area", "backups"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2
    assert [area for area in AREAS if area not in done.stderr] == []
