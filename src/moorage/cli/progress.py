"""Shows a run's events as lines. On a terminal, unfinished work is a live list."""

from __future__ import annotations

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

from moorage.cli import terminal

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

    from moorage.results import Event

_STYLES = {"working": "dim", "waiting": "dim", "done": "green", "failed": "red"}


class ProgressDisplay:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active: dict[tuple[object, str], tuple[str, float]] = {}
        self._live: Live | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        with self._lock:
            self._active.clear()
            self._stop()

    def __call__(self, event: Event) -> None:
        owner = f"[{event.identity.name}] " if event.identity else ""
        failed = "failed: " if event.state == "failed" and event.detail else ""
        text = f"{owner}{event.subject}: {failed}{event.detail or event.state}"
        key = (event.identity, event.subject)
        with self._lock:
            if not terminal.is_terminal(sys.stderr):
                if not event.is_transient:
                    terminal.say(text)
            elif event.state in ("working", "waiting"):
                self._active[key] = (text, self._active.get(key, ("", time.monotonic()))[1])
                self._start()
            else:
                self._active.pop(key, None)
                if not self._active:
                    self._stop()
                if event.is_transient:
                    return
                if self._live:
                    text = terminal.shown(text, sys.stderr)
                    self._live.console.out(text, style=_STYLES[event.state], highlight=False)
                else:
                    terminal.say((text, _STYLES[event.state]))

    def _start(self) -> None:
        if self._live is None:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._in_progress,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def _stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _in_progress(self) -> RenderableType:
        from rich.text import Text

        now = time.monotonic()
        lines = (
            terminal.wrapped(text, f"{now - since:4.0f}s ", " " * 6)
            for text, since in list(self._active.values())
        )
        return Text("\n".join(terminal.shown(line, sys.stderr) for line in lines))
