"""Runs the command line in this process."""

import contextlib
import io
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from moorage.charts.documents import dump_yaml
from moorage.cli.app import run


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    def json(self):
        return json.loads(self.out)

    def expect(self, code):
        assert self.code == code, self.text
        return self


def cli(*arguments, stdin=""):
    """A dict among the arguments is written to a file, as a user's manifest would be."""
    out, err, real_stdin = io.StringIO(), io.StringIO(), sys.stdin
    with tempfile.TemporaryDirectory() as folder:
        words = []
        for index, argument in enumerate(arguments):
            if isinstance(argument, dict):
                file = Path(folder, f"manifest-{index}.yaml")
                file.write_text(dump_yaml([argument]))
                argument = file
            words.append(str(argument))
        sys.stdin = io.TextIOWrapper(io.BytesIO(stdin.encode()))
        try:
            with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
                code = run(words)
        finally:
            sys.stdin = real_stdin
    return Outcome(code, out.getvalue(), err.getvalue())
