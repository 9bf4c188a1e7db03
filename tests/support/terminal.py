"""Runs the command line on a pseudo-terminal, and gives what stays on the screen."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import termios
from dataclasses import dataclass

COLUMNS = 80
_STYLE = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class Screen:
    code: int
    raw: str

    @property
    def styled_lines(self):
        """Without what a live display drew and then erased."""
        lines, row = [""], 0
        for piece in re.split(r"(\n|\r|\x1b\[(?:1A|2K|\?25[hl]))", self.raw):
            if piece == "\n":
                row += 1
                lines += [""] * (row == len(lines))
            elif piece == "\x1b[1A":
                row -= 1
            elif piece == "\x1b[2K":
                lines[row] = ""
            elif not piece.startswith(("\r", "\x1b[?")):
                lines[row] += piece
        return "\n".join(lines).rstrip().split("\n")

    @property
    def lines(self):
        return [_STYLE.sub("", line) for line in self.styled_lines]


def on_terminal(*arguments, folder=None, environment=None):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, COLUMNS))
    inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")}
    with subprocess.Popen(
        [sys.executable, "-m", "moorage", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
        cwd=folder,
        env=inherited | {"TERM": "xterm"} | (environment or {}),
    ) as child:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as output, contextlib.suppress(OSError):
            while chunk := output.read(65536):  # Linux reports the end as an error
                shown += chunk
    return Screen(child.returncode, shown.decode())
