"""The programs that stand in for each image. A pod with any other image gets ErrImagePull."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import certifi

from moorage.base import environment, tools

ENTRYPOINTS = Path(__file__).parent / "entrypoints"
SERVER, SERVER_VERSION = "go.temporal.io/server", "1.31.2"
EARLIER_SERVER_VERSION = "1.30.3"
UI, UI_VERSION = "github.com/temporalio/ui-server/v2", "2.52.0"
CLI = tools.Package("temporalio-cli", "1.7.0")
POSTGRESQL = tools.Package("postgresql", "16.14")
MYSQL = [tools.Package(f"mysql-{part}", "8.4.2") for part in ("server", "client")]
RCLONE = tools.Package("rclone", "1.73.3")
SEAWEEDFS = tools.Package("seaweedfs", "4.18")
# The release that `make test` pins cannot back up to S3.
CLICKHOUSE_VERSION, CHDB = "26.11", ("chdb==4.5.1", "chdb-core==26.11.1")


@dataclass(frozen=True, kw_only=True)
class Image:
    programs: list
    """Folders for PATH."""
    entrypoint: list = field(default_factory=list)
    command: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    """What is found at each path in the container."""
    variables: dict = field(default_factory=dict)
    user: int = 0
    user_is_named: bool = False
    """The image gives its user by name, so a kubelet cannot tell that it is not root."""
    stop_signal: int = signal.SIGTERM


def go_command(module, version, path, name):
    """The folder that holds this command under this name."""
    folder = environment.cache_folder() / "tools" / f"{name}-{version}" / "bin"
    if not (folder / name).exists():
        sys.stderr.write(f"Building {name} {version}\n")
        shutil.rmtree(folder, ignore_errors=True)
        command = ["go", "install", f"{module}/{path}@v{version}"]
        subprocess.run(command, env=os.environ | {"GOBIN": str(folder)}, check=True)
        (folder / Path(path).name).rename(folder / name)
    return folder


def go_source(module, version):
    command = ["go", "mod", "download", "-json", f"{module}@v{version}"]
    return Path(json.loads(subprocess.check_output(command))["Dir"])


def conda(package, program=None):
    return Path(tools.locate(program or package.name, package, suits=lambda path: False)).parent


def busybox():
    """Files for an image whose only tools are those of the machine's BusyBox."""
    folder = environment.cache_folder() / "tools" / "busybox"
    if not (folder / "busybox").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for name in set(subprocess.check_output(["busybox", "--list"], text=True).split()):
            if name != "busybox":
                (folder / name).symlink_to("busybox")
        shutil.copy(shutil.which("busybox"), folder)
    return {"/bin": folder, "/usr/bin": folder}


def _entrypoint(script):
    return {"entrypoint": ["sh", "/entrypoint"], "files": {"/entrypoint": ENTRYPOINTS / script}}


def _temporal(version):
    def built(path, name):
        return go_command(SERVER, version, path, name)

    user = {"user": 1000, "user_is_named": True}
    return {
        f"temporalio/server:{version}": Image(
            programs=[built("cmd/server", "temporal-server")],
            command=["temporal-server", "start"],
            variables={"TEMPORAL_VERSION_CHECK_DISABLED": "1"},  # or it calls home
            **user,
        ),
        f"temporalio/admin-tools:{version}": Image(
            programs=[built("cmd/tools/sql", "temporal-sql-tool"), conda(CLI)],
            command=["sleep", "infinity"],
            files={"/etc/temporal/schema": go_source(SERVER, version) / "schema"},
            **user,
        ),
    }


def _ui(version):
    start = _entrypoint("ui.sh")
    start["files"]["/ui-config.yaml"] = go_source(UI, version) / "config/docker.yaml"
    programs = [go_command(UI, version, "cmd/server", "ui-server")]
    image = Image(programs=programs, user=5000, user_is_named=True, **start)
    return {f"temporalio/ui:{version}": image}


def _clickhouse():
    folder = environment.cache_folder() / "tools" / f"chdb-{CLICKHOUSE_VERSION}"
    if not (folder / ".installed").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--upgrade", "--target", folder, *CHDB], check=True)
        (folder / ".installed").touch()
    files = {
        f"/opt/bin/clickhouse-{role}": ENTRYPOINTS / "clickhouse.sh"
        for role in ("server", "client", "local")
    }
    files["/clickhouse/program.py"] = ENTRYPOINTS.with_name("clickhouse") / "program.py"
    if not sys.base_prefix.startswith("/usr"):
        files[sys.base_prefix] = sys.base_prefix
    variables = {"PYTHON": os.path.realpath(sys.executable), "PYTHONPATH": str(folder)}
    image = Image(
        programs=["/opt/bin"],
        command=["clickhouse-server"],
        files=files,
        variables=variables | {"AWS_EC2_METADATA_DISABLED": "true"},
    )
    return {f"clickhouse/clickhouse-server:{CLICKHOUSE_VERSION}": image}


@cache
def images():
    """Installs what the cache lacks."""
    return {
        **_temporal(SERVER_VERSION),
        **_temporal(EARLIER_SERVER_VERSION),
        **_ui(UI_VERSION),
        **_clickhouse(),
        f"rclone/rclone:{RCLONE.version}": Image(
            programs=[conda(RCLONE)],
            entrypoint=["rclone"],
            files=busybox() | {"/etc/ssl/certs/ca-certificates.crt": Path(certifi.where())},
            variables={"AWS_EC2_METADATA_DISABLED": "true"},
        ),
        "postgres:16": Image(
            programs=[conda(POSTGRESQL)],
            variables={"PGDATA": "/var/lib/postgresql/data", "PGHOST": "/tmp"},
            stop_signal=signal.SIGINT,
            **_entrypoint("postgres.sh"),
        ),
        "mysql:8.4": Image(programs=list(map(conda, MYSQL)), **_entrypoint("mysql.sh")),
    }
