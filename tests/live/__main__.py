"""`make live`: installs the real programs, then runs the checks where only loopback exists.

Arguments go to pytest: `python -m tests.live -k nexus`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from moorage.base import environment, tools
from moorage.components.temporal.versions import CHART_VERSIONS
from moorage.errors import MoorageError
from tests.live.images import SEAWEEDFS, conda, images

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NEEDED = {
    "go": "Go",
    "unshare": "util-linux",
    "mount": "util-linux",
    "ip": "iproute2",
    "busybox": "BusyBox",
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
    os.environ["PATH"] += ":/usr/sbin:/sbin"  # where `ip` may be
    try:
        require_machine()
        install()
    except (MoorageError, subprocess.CalledProcessError) as problem:
        sys.exit(f"make live cannot run: {problem}")
    # A proxy is out of reach in there, and must not be asked for loopback.
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    variables |= {"MOORAGE_OFFLINE": "1", "MOORAGE_REQUIRE_UPSTREAM": "1", "GOPROXY": "off"}
    # The files are not called test_*, so that `make test` does not collect them.
    options = ["-v", "--noconftest", "-p", "tests.live.fixtures", "-o", "python_files=check_*.py"]
    command = [sys.executable, "-m", "pytest", *options, "-o", f"testpaths={HERE}", *sys.argv[1:]]
    os.chdir(ROOT)
    os.execvpe(ISOLATED[0], [*ISOLATED, *command], variables)


if __name__ == "__main__":
    main()
