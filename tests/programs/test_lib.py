"""`try` of lib.sh, as Temporal's verify uses it, with a clock that gains 40 s at each look."""

import os
import subprocess

import pytest

from moorage.blueprint.operations import CANNOT_TELL
from moorage.components.shared import script_jobs
from moorage.components.temporal import programs
from tests.programs.shellcheck import COMPONENTS

STAND_INS = {
    "date": "echo >>clock; echo $(($(wc -l <clock) * 40))",
    "sleep": "",
    "temporal": """
        echo "$1 $2 $3" >>calls
        if [ "$1" = task-queue ] && [ "$(grep -c task-queue calls)" -le "$FAILURES" ]; then
          printf 'a remark\nno poller\n' >&2; exit 1
        fi
        echo Direct Scheduled moorage-verify-1""",
}


@pytest.mark.parametrize(
    ("failures", "code", "said"),
    [(0, 0, ""), (2, 0, ""), (3, 1, "The matching service does not answer. no poller\n")],
)
def test_a_step_is_tried_until_the_time_is_up_and_nothing_is_left(tmp_path, failures, code, said):
    for name, text in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    done = subprocess.run(
        script_jobs.command(programs, "verify.sh"),
        env={"PATH": f"{tmp_path}{os.pathsep}{os.defpath}", "FAILURES": str(failures)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout + done.stderr) == (code, said)
    assert (tmp_path / "calls").read_text().endswith("operator namespace delete\n")


def test_moorage_knows_the_words_for_a_check_that_cannot_tell():
    command = ["sh", "-c", '. "$0"; cannot_tell why', COMPONENTS / "shared/programs/lib.sh"]
    assert subprocess.run(command, capture_output=True, text=True).stderr == f"{CANNOT_TELL}why\n"
