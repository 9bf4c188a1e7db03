"""`make live`: installs the real programs, then runs the checks where only loopback exists.

`--area NAME` runs one of `areas.py`. Other arguments go to pytest: `python -m tests.live -k nexus`.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from moorage.base import environment, tools
from moorage.components.temporal.versions import CHART_VERSIONS
from moorage.errors import MoorageError
from tests.live.areas import AREAS, files_of
from tests.live.images import SEAWEEDFS, conda, images

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NEEDED = {
    "go": "Go",
    "unshare": "util-linux",
    "mount": "util-linux",
    "ip": "iproute2",
    "busybox": "BusyBox",
    "mvn": "Maven",
    "curl": "curl",
}
# When its first process ends, the kernel ends all others in a PID namespace.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-ec", 'ip link set lo up; exec "$@"', "sh"),
]


def require_machine():
    for program, package in NEEDED.items():
        if not shutil.which(program):
            raise MoorageError(f"`{program}` is not on PATH. Install {package}")
    for chart in (environment.charts_folder() / f"temporal-{one}" for one in CHART_VERSIONS[-2:]):
        if not any(Path(f"{chart}{end}").exists() for end in ("", ".tgz")):
            raise MoorageError(f"chart {chart.name} is not in {chart.parent}. Run `make upstream`")
    trial = subprocess.run([*ISOLATED, "true"], capture_output=True, text=True)
    if trial.returncode:
        raise MoorageError(
            f"this user may not make namespaces: {trial.stderr.strip()}. On Ubuntu, run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
        )


def install():
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    clients = ("temporalio", "confluent-kafka")
    subprocess.run([*pip, "--constraint", ROOT / "constraints.txt", *clients], check=True)
    for package in (tools.HELM, tools.ETCD, tools.KUBERNETES, tools.KUBECTL):
        tools.locate(package.name, package, suits=lambda path: False)
    conda(SEAWEEDFS, "weed")
    images()


def main():
    parser = argparse.ArgumentParser(prog="make live", add_help=False, allow_abbrev=False)
    parser.add_argument("--area", choices=AREAS, metavar="AREA")
    chosen, for_pytest = parser.parse_known_args()
    files = [str(HERE / name) for name in files_of(chosen.area)] if chosen.area else []
    # Containers see the cache at its real path.
    os.environ["MOORAGE_CACHE"] = str(cache := environment.cache_folder().resolve())
    os.environ["PATH"] += ":/usr/sbin:/sbin"  # where `ip` may be
    cache.mkdir(parents=True, exist_ok=True)
    try:
        require_machine()
        with FileLock(cache / "live.lock"):  # another area may be starting too
            install()
    except (MoorageError, subprocess.CalledProcessError) as problem:
        sys.exit(f"make live cannot run: {problem}")
    # A proxy is out of reach in there, and must not be asked for loopback.
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    variables |= {"MOORAGE_OFFLINE": "1", "MOORAGE_REQUIRE_UPSTREAM": "1", "GOPROXY": "off"}
    # The files are not called test_*, so that `make test` does not collect them.
    options = ["-v", "--noconftest", "-p", "tests.live.fixtures", "-o", "python_files=check_*.py"]
    command = [sys.executable, "-m", "pytest", *options, "-o", f"testpaths={HERE}"]
    command += [*files, *for_pytest]
    os.chdir(ROOT)
    os.execvpe(ISOLATED[0], [*ISOLATED, *command], variables)


if __name__ == "__main__":
    main()
