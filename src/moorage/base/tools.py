"""Programs that moorage runs: taken from PATH, or installed into the cache from conda-forge."""

from __future__ import annotations

import itertools
import json
import os
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from moorage.base import environment
from moorage.errors import MoorageError
from moorage.results import Event, Progress, no_progress

if TYPE_CHECKING:
    from rattler.install import InstallerReporter

_FINISHED = ".installed"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    without: tuple[str, ...] = ()
    """Packages that it depends on, and that the programs which we run do not need."""

    @property
    def prefix(self) -> Path:
        return environment.cache_folder() / "tools" / f"{self.name}-{self.version}"


class NoBuild(MoorageError):
    """conda-forge has no build of a package for this machine."""


def platform_name() -> str:
    return f"{platform.system()} {platform.machine()}".replace("Darwin", "macOS")


HELM = Package("kubernetes-helm", "4.2.0")
ETCD = Package("etcd", "3.4.16")
KUBERNETES = Package("kubernetes-server", "1.34.3", without=("kubernetes-node",))
PULUMI = Package("pulumi-core", "3.125.0")
KUBECTL = Package("kubernetes-client", "1.34.3")
AGE = Package("age", "1.3.1")


def locate(
    program: str,
    package: Package,
    progress: Progress = no_progress,
    suits: Callable[[str], bool] = lambda path: True,
) -> str:
    """The path of a program. One on PATH wins if it suits."""
    if (found := shutil.which(program)) and suits(found):
        return found
    if not _is_installed(program, package):
        if environment.is_offline():
            raise MoorageError(
                f"{program} {package.version} is neither on PATH nor intact in the cache, and "
                "MOORAGE_OFFLINE is set. Put it on PATH, or run once without MOORAGE_OFFLINE"
            )
        from filelock import FileLock

        package.prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{package.prefix}.lock"):
            if not _is_installed(program, package):
                subject = f"{package.name} {package.version}"

                def tell(amount: str) -> None:
                    progress(Event(None, subject, "working", amount, is_transient=True))

                progress(Event(None, subject, "working", "installing from conda-forge"))
                _install(program, package, tell)
                (package.prefix / _FINISHED).touch()
                progress(Event(None, subject, "done", "installed"))
    return str(package.prefix / "bin" / program)


def _is_installed(program: str, package: Package) -> bool:
    """The install finished, and the program still has the size that conda recorded for it."""
    file = package.prefix / "bin" / program
    try:
        for record in package.prefix.glob(f"conda-meta/{package.name}-{package.version}-*.json"):
            for entry in json.loads(record.read_bytes())["paths_data"]["paths"]:
                if entry["_path"] == f"bin/{program}":
                    # Installing edits a file that has a placeholder, and a link has no size.
                    is_as_packed = not (entry.get("prefix_placeholder") or file.is_symlink())
                    if is_as_packed and file.stat().st_size != entry["size_in_bytes"]:
                        return False
                    if not os.access(file, os.X_OK):
                        return False
    except (OSError, ValueError, KeyError):
        return False
    return (package.prefix / _FINISHED).exists()


def _reporter(total_bytes: int, tell: Callable[[str], None]) -> InstallerReporter:
    from rattler.install import InstallerReporter

    class Downloads(InstallerReporter):
        def __init__(self) -> None:
            self._numbers = itertools.count()
            self._received: dict[int, int] = {}
            self._told = -1

        def on_download_start(self, cache_entry: int) -> int:
            return next(self._numbers)

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            self._received[download_idx] = progress
            if (megabytes := sum(self._received.copy().values()) // 10**6) != self._told:
                self._told = megabytes
                tell(f"downloading from conda-forge, {megabytes} of {total_bytes // 10**6} MB")

    return Downloads()  # type: ignore[abstract]  # the other callbacks do nothing


def _install(program: str, package: Package, tell: Callable[[str], None]) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler
    from rattler.exceptions import SolverError

    cache = environment.cache_folder() / "conda"
    # A folder for each, because rattler locks it whole, and installs would wait for each other.
    unpacked = cache / "packages" / package.prefix.name

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"{package.name}=={package.version}"],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        records = [record for record in records if record.name.normalized not in package.without]
        await rattler.install(
            records,
            package.prefix,
            cache_dir=unpacked,
            show_progress=False,
            reporter=_reporter(sum(record.size or 0 for record in records), tell),
        )

    # What a killed or damaged install left. Its files are hard links to the unpacked package's.
    for folder in (package.prefix, unpacked):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        # In a thread of its own, because the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, solve_and_install()).result()
    except SolverError:
        raise NoBuild(
            f"conda-forge has no {package.name} {package.version} that runs on this "
            f"{platform_name()}. Put {program} {package.version} on PATH"
        ) from None
    except Exception as problem:  # rattler's errors share no base class
        raise MoorageError(
            f"could not install {package.name} {package.version} from conda-forge: {problem}. "
            f"Check the network, or put {program} on PATH"
        ) from None
