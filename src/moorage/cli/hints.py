"""Advice for mistakes in using the command line, and commands that are safe to paste."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

_COMMAND = re.compile(r"^( +)(kubectl|helm|moorage) (.*)$", re.MULTILINE)


def for_misuse(message: str, arguments: Sequence[str]) -> str:
    if "--dry-run" in message:
        return "`moorage plan` shows the changes and makes none"
    if arguments[0].startswith("-") and "No such option" in message:
        return "Put the flags after the command, as in `moorage plan --sandbox FILE`"
    return ""


def aimed(advice: str, context: str, kubeconfig: str | None, sandbox: bool) -> str:
    """The indented commands in some advice, pointed at the run's own cluster."""

    def aim(command: re.Match[str]) -> str:
        indent, program, rest = command.groups()
        if sandbox and program != "helm":
            return indent + (
                f"moorage {rest} --sandbox"
                if program == "moorage"
                else f"moorage sandbox kubectl {rest}"
            )
        flags = ["--kubeconfig", kubeconfig] if kubeconfig else []
        flags += (
            ["--kube-context" if program == "helm" else "--context", context] if context else []
        )
        return f"{command[0]} {shlex.join(flags)}".rstrip()

    return _COMMAND.sub(aim, advice)
