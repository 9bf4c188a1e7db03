"""Runs the Helm program."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from queue import Empty, SimpleQueue

from moorage.base import tools
from moorage.errors import MoorageError
from moorage.results import Progress, no_progress

# Other Helm variables would choose another cluster, identity, storage or output.
_PASSED_ON = re.compile(r"HELM_(REGISTRY_CONFIG|REPOSITORY_\w+|(CACHE|CONFIG|DATA)_HOME)")
_END_WITH_PARENT = str(Path(__file__).with_name("end_with_parent.py"))
_WATCH_SECONDS = 0.5
_locating_helm = threading.Lock()


class HelmError(MoorageError):
    pass


@cache
def _is_helm_4(path: str) -> bool:
    try:
        answer = subprocess.run([path, "version", "--short"], capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return answer.stdout.startswith(b"v4.")


class Helm:
    def __init__(self, progress: Progress = no_progress) -> None:
        self._progress = progress

    @cached_property
    def program(self) -> str:
        with _locating_helm:
            return tools.locate("helm", tools.HELM, self._progress, _is_helm_4)

    def run(
        self,
        arguments: Sequence[str],
        *,
        stdin: str = "",
        cluster: Mapping[str, str] | None = None,
        watch: Callable[[], None] | None = None,
    ) -> str:
        """Helm's output. `cluster` is the environment that names one; without it there is none.

        `watch` is called twice a second, and ends Helm by raising.
        """
        environment = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("HELM_") or _PASSED_ON.fullmatch(key)
        } | dict({"KUBECONFIG": os.devnull} if cluster is None else cluster)
        environment.setdefault("GOGC", "400")  # Helm is short-lived: trade some memory for CPU
        command = [self.program, *arguments]
        logging.getLogger("moorage").debug(
            "helm %s", " ".join(a for a in arguments if "--api-versions" not in a)
        )
        if cluster is not None:
            command = [sys.executable, "-IS", _END_WITH_PARENT, str(os.getpid()), *command]
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, encoding="utf-8"
        )
        # Helm silently drops a last line that has no end, if its size is a multiple of 4096.
        output, errors = _wait_for(child, f"{stdin}\n", watch)
        if child.returncode:
            raise HelmError(_cause(errors) or f"helm ended with status {child.returncode}")
        return output


def _wait_for(
    child: subprocess.Popen[str], stdin: str, watch: Callable[[], None] | None
) -> tuple[str, str]:
    """Only the reader closes the pipes, wherever a Ctrl-C finds this thread."""
    streams: SimpleQueue[tuple[str, str] | Exception] = SimpleQueue()

    def read() -> None:
        try:
            streams.put(child.communicate(stdin))
        except Exception as problem:
            streams.put(problem)

    try:
        threading.Thread(target=read, daemon=True).start()
        while True:
            with contextlib.suppress(Empty):
                if isinstance(ended := streams.get(timeout=_WATCH_SECONDS), Exception):
                    raise ended
                return ended
            if watch:
                watch()
    except BaseException:
        child.terminate()  # on TERM, Helm marks its revision as failed
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(10)
        child.kill()
        child.wait()
        raise


def _cause(errors: str) -> str:
    _, found, rest = errors.partition("Error: ")
    text = (rest if found else errors).replace("Use --debug flag to render out invalid YAML", "")
    return text.removeprefix("UPGRADE FAILED: ").strip()
