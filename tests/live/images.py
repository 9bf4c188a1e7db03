"""The programs that stand in for each image. A pod with any other image gets ErrImagePull."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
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
JAVA = tools.Package("openjdk", "11.0.30")
CASSANDRA_VERSION, ELASTICSEARCH_VERSION = "4.0.17", "7.17.27"
CQLSH_VERSION = "6.1.2"  # Cassandra 4.1's, since that of 4.0 does not run on Python 3.11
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
    writable: dict = field(default_factory=dict)
    """By path in the container: a folder to copy at each start, or None for an empty one."""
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


def maven(group, name, version, packaging="jar"):
    """The folder that holds this artifact, and all that it needs to run."""
    folder = environment.cache_folder() / "tools" / f"{name}-{version}"
    if not (folder / ".installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        names = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        wanted = f"{names.format(group, name, version)}<type>{packaging}</type>"
        with tempfile.TemporaryDirectory() as project:
            Path(project, "pom.xml").write_text(
                f"<project><modelVersion>4.0.0</modelVersion>{names.format('live', 'live', 1)}"
                f"<dependencies><dependency>{wanted}</dependency></dependencies></project>"
            )
            goal = "copy" if packaging == "jar" else "unpack"
            command = ["mvn", "--quiet", "--batch-mode", f"dependency:{goal}-dependencies"]
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
            subprocess.run([*command, *options], cwd=project, check=True)
        (folder / ".installed").touch()
    return folder


def _python(name, *arguments):
    """The files and variables with which $PYTHON finds what pip installs from these arguments."""
    folder = environment.cache_folder() / "tools" / name
    if not (folder / ".installed").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--upgrade", "--target", folder, *arguments], check=True)
        (folder / ".installed").touch()
    files = {} if sys.base_prefix.startswith("/usr") else {sys.base_prefix: sys.base_prefix}
    return files, {"PYTHON": os.path.realpath(sys.executable), "PYTHONPATH": str(folder)}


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


def _temporal(version, *stores):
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
            programs=[
                *(built(f"cmd/tools/{one}", f"temporal-{one}-tool") for one in stores),
                conda(CLI),
            ],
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
    files, variables = _python(f"chdb-{CLICKHOUSE_VERSION}", "--no-deps", *CHDB)
    files |= {
        f"/opt/bin/clickhouse-{role}": ENTRYPOINTS / "clickhouse.sh"
        for role in ("server", "client", "local")
    }
    files["/clickhouse/program.py"] = ENTRYPOINTS.with_name("clickhouse") / "program.py"
    image = Image(
        programs=["/opt/bin"],
        command=["clickhouse-server"],
        files=files,
        variables=variables | {"AWS_EC2_METADATA_DISABLED": "true"},
    )
    return {f"clickhouse/clickhouse-server:{CLICKHOUSE_VERSION}": image}


def _cassandra():
    files, variables = _python(f"cqlsh-{CQLSH_VERSION}", f"cqlsh=={CQLSH_VERSION}")
    files["/opt/bin/docker-entrypoint.sh"] = ENTRYPOINTS / "cassandra.sh"
    files["/opt/bin/cqlsh"] = ENTRYPOINTS / "cqlsh.sh"
    variables |= {
        "JARS": str(maven("org.apache.cassandra", "cassandra-all", CASSANDRA_VERSION)),
        "CASSANDRA_CONF": "/opt/conf",
        "CASSANDRA_VERSION": CASSANDRA_VERSION,
    }
    image = Image(
        programs=["/opt/bin", conda(JAVA, "java")],
        entrypoint=["docker-entrypoint.sh"],
        files=files,
        writable={"/opt/conf": ENTRYPOINTS / "cassandra-conf"},
        variables=variables,
    )
    return {"cassandra:4.0": image}


def _elasticsearch():
    """Elastic's build for tests. It has the security module, and none that calls home."""
    version = ELASTICSEARCH_VERSION
    folder = maven("org.elasticsearch.distribution.integ-test-zip", "elasticsearch", version, "zip")
    release = folder / f"elasticsearch-{version}"
    descriptor = release / "modules/mapper-extras/plugin-descriptor.properties"
    if not descriptor.exists():  # Temporal's index has a field type of this module
        jars = maven("org.elasticsearch.plugin", "mapper-extras-client", version)
        shutil.copytree(jars, descriptor.parent, dirs_exist_ok=True)
        descriptor.write_text(
            f"name=mapper-extras\ndescription=Field types\nversion={version}\njava.version=1.8\n"
            f"elasticsearch.version={version}\n"
            "classname=org.elasticsearch.index.mapper.MapperExtrasPlugin\n"
        )
    variables = {
        "RELEASE": str(release),
        "ES_JAVA_HOME": str(conda(JAVA, "java").parent),
    }
    image = Image(
        programs=[],
        entrypoint=["/entrypoint"],
        files={"/entrypoint": ENTRYPOINTS / "elasticsearch.sh"},
        writable={"/usr/share": None},  # its volume is mounted in there
        variables=variables,
    )
    return {f"elasticsearch:{version}": image}


@cache
def images():
    """Installs what the cache lacks."""
    return {
        **_temporal(SERVER_VERSION, "sql", "cassandra", "elasticsearch"),
        **_temporal(EARLIER_SERVER_VERSION, "sql"),
        **_ui(UI_VERSION),
        **_clickhouse(),
        **_cassandra(),
        **_elasticsearch(),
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
