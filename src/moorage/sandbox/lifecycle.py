"""Starts and stops the sandbox."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from moorage.base import environment, tools
from moorage.base.objects import Json
from moorage.errors import MoorageError
from moorage.results import Event, Progress, no_progress
from moorage.sandbox import programs

FORMAT = 1
_STATE = "sandbox.json"
_START_SECONDS = 120
_KEYS = ("ca.crt", "server.crt", "server.key", "admin.crt", "admin.key", "service-accounts.key")
_PACKAGES = {
    "etcd": tools.ETCD,
    "kube-apiserver": tools.KUBERNETES,
    "kube-controller-manager": tools.KUBERNETES,
}


class Sandbox:
    """Its objects last until `down`. After a reboot, `up` brings them back."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder).absolute() if folder else environment.sandbox_folder()

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def is_running(self) -> bool:
        state = self._state()
        is_whole = bool(state.get("ready")) and self._has_files(*_KEYS, self.kubeconfig.name)
        return is_whole and len(self._processes(state)) == len(_PACKAGES)

    def _has_files(self, *names: str) -> bool:
        files = (self.folder / name for name in names)
        return all(file.is_file() and file.stat().st_size for file in files)

    def up(self, progress: Progress = no_progress) -> Path:
        """Starts it unless it runs, and returns its kubeconfig."""
        if not self.is_running:
            paths = _locate_programs(progress)
            with self._locked():
                if not self.is_running:
                    progress(Event(None, "sandbox", "working", "starting"))
                    self._stop()
                    try:
                        self._start(paths)
                    except BaseException:
                        self._stop()
                        raise
                    progress(Event(None, "sandbox", "done", "started"))
        return self.kubeconfig

    def down(self) -> bool:
        """Stops it and deletes all that it stored. False if there was none."""
        if not (self.folder / _STATE).exists():
            return False
        with self._locked():
            self._stop()
            shutil.rmtree(self.folder)
        return True

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        # `down` deletes the folder, so it must be ours alone.
        names = {entry.name for entry in self.folder.iterdir()} - {"lock"}
        if names and _STATE not in names:
            raise MoorageError(
                f"{self.folder} holds other files. Give MOORAGE_SANDBOX an empty folder"
            )
        self.folder.chmod(0o700)
        with FileLock(self.folder / "lock"):
            yield

    def _state(self) -> Json:
        try:
            state: Json = json.loads((self.folder / _STATE).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        if state.get("format", FORMAT) > FORMAT:
            raise MoorageError(f"the sandbox in {self.folder} was made by a newer moorage")
        return state

    def _save(self, state: Json) -> None:
        (self.folder / _STATE).write_text(json.dumps(state))

    def _processes(self, state: Json) -> list[psutil.Process]:
        """A process id may have been reused, but only ours work in our folder."""
        alive = []
        pids = list(state.get("processes", {}).values())
        if not state and (self.folder / _STATE).exists():  # it is damaged, and they may still run
            everything = psutil.process_iter(["name"])
            pids = [process.pid for process in everything if process.info["name"] in _PACKAGES]
        for pid in pids:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if self.folder.samefile(process.cwd()) and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def _stop(self) -> None:
        state = self._state()
        for process in reversed(self._processes(state)):
            with contextlib.suppress(psutil.Error):
                process.kill()  # etcd has synced every write that it acknowledged
        self._await(lambda: not self._processes(state), {})

    def _start(self, paths: dict[str, str]) -> None:
        state: Json = {
            "format": FORMAT,
            "port": _free_port(self._state().get("port", 0)),
            "processes": {},
        }
        self._save(state)
        if not self._has_files(*_KEYS):
            from moorage.sandbox import certificates

            certificates.create(self.folder)
        programs.write_configuration(self.folder, state["port"])
        for stale in self.folder.glob("*.sock:0"):
            stale.unlink()
        children: dict[str, subprocess.Popen[bytes]] = {}

        def launch(name: str, arguments: list[str], is_up: Callable[[], bool]) -> None:
            with (self.folder / f"{name}.log").open("wb") as log:
                children[name] = subprocess.Popen(
                    [paths[name], *arguments],
                    cwd=self.folder,
                    # The user's ETCD_* and proxy variables must not change what it does.
                    env={"PATH": os.environ.get("PATH", ""), "ETCD_UNSUPPORTED_ARCH": "arm64"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            state["processes"][name] = children[name].pid
            self._save(state)
            self._await(is_up, children)

        port = state["port"]
        launch("etcd", programs.etcd(), (self.folder / "etcd.sock:0").exists)
        launch("kube-apiserver", programs.api_server(port), lambda: self._answers(port, "/readyz"))
        first_account = "/api/v1/namespaces/default/serviceaccounts/default"
        launch(
            "kube-controller-manager",
            programs.controller_manager(),
            lambda: self._answers(port, first_account),
        )
        self._save(state | {"ready": True})
        for child in children.values():
            child.returncode = 0  # they outlive us on purpose, so Popen must not warn of a leak

    def _await(
        self, is_done: Callable[[], bool], children: dict[str, subprocess.Popen[bytes]]
    ) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not is_done():
            for name, child in children.items():
                if child.poll() is not None:
                    log = self.folder / f"{name}.log"
                    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                    raise MoorageError(
                        f"the sandbox's {name} stopped: {last}. See {log}, or start afresh with "
                        "`moorage sandbox down`"
                    )
            if time.monotonic() > deadline:
                raise MoorageError(
                    f"the sandbox is stuck after {_START_SECONDS} s. Its logs are in {self.folder}"
                )
            time.sleep(0.05)

    def _answers(self, port: int, path: str) -> bool:
        context = ssl.create_default_context(cafile=self.folder / "ca.crt")
        context.load_cert_chain(self.folder / "admin.crt", self.folder / "admin.key")
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=5, context=context)
        with (
            contextlib.closing(connection),
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            connection.request("GET", path)
            return connection.getresponse().status == 200
        return False


def _locate_programs(progress: Progress) -> dict[str, str]:
    """Side by side, since on first use they are downloaded."""
    from concurrent.futures import ThreadPoolExecutor

    try:
        with ThreadPoolExecutor() as pool:
            paths = pool.map(lambda name: tools.locate(name, _PACKAGES[name], progress), _PACKAGES)
            return dict(zip(_PACKAGES, paths, strict=True))
    except tools.NoBuild:
        wanted = ", ".join(f"{name} {package.version}" for name, package in _PACKAGES.items())
        raise MoorageError(
            f"conda-forge lacks some of the sandbox's programs for this {tools.platform_name()}: "
            f"it has them all only for Linux x86-64. Put these on PATH: {wanted}. Or leave out "
            "--sandbox, and name a test cluster with --context"
        ) from None


def _free_port(preferred: int) -> int:
    """The old port if it is free, so that a copy of the kubeconfig keeps working."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
