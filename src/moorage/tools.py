"""Programs that moorage runs: taken from PATH, or installed into the cache from conda-forge."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from moorage import settings
from moorage.errors import MoorageError
from moorage.results import Event, Progress, no_progress


@dataclass(frozen=True)
class Package:
    name: str
    version: str

    @property
    def prefix(self) -> Path:
        return settings.cache_folder() / "tools" / f"{self.name}-{self.version}"


HELM = Package("kubernetes-helm", "4.2.0")
ETCD = Package("etcd", "3.4.16")
KUBERNETES = Package("kubernetes-server", "1.34.3")
PULUMI = Package("pulumi-core", "3.125.0")
KUBECTL = Package("kubernetes-client", "1.34.3")


def locate(
    program: str,
    package: Package,
    progress: Progress = no_progress,
    suits: Callable[[str], bool] = lambda path: True,
) -> str:
    """The path of a program. One on PATH wins if it suits."""
    if (found := shutil.which(program)) and suits(found):
        return found
    finished = package.prefix / ".installed"
    if not finished.exists():
        if settings.is_offline():
            raise MoorageError(
                f"{program} {package.version} is neither on PATH nor in the cache, and "
                "MOORAGE_OFFLINE is set. Put it on PATH, or run once without MOORAGE_OFFLINE"
            )
        from filelock import FileLock

        package.prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{package.prefix}.lock"):
            if not finished.exists():
                subject = f"{package.name} {package.version}"
                progress(Event(None, subject, "working", "installing from conda-forge"))
                _install(program, package)
                finished.touch()
                progress(Event(None, subject, "done", "installed"))
    return str(package.prefix / "bin" / program)


def _install(program: str, package: Package) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    cache = settings.cache_folder() / "conda"

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"{package.name}=={package.version}"],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, package.prefix, cache_dir=cache / "packages", show_progress=False
        )

    shutil.rmtree(package.prefix, ignore_errors=True)  # what a killed install left
    try:
        # In a thread of its own, because the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, solve_and_install()).result()
    except Exception as problem:  # rattler's errors share no base class
        raise MoorageError(
            f"could not install {package.name} {package.version} from conda-forge: {problem}. "
            f"Check the network, or put {program} on PATH"
        ) from None
