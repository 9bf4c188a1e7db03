"""An S3 server on loopback, which pods reach too. It is SeaweedFS."""

import contextlib
import json
import subprocess

from tests.live.images import RCLONE, SEAWEEDFS, conda
from tests.live.surroundings import Authority
from tests.support.cluster import eventually

HOST = "127.0.0.1"
PORTS = {
    "master.port": 19333,
    "volume.port": 19080,
    "filer.port": 19888,
    "s3.port": 19000,
    "s3.port.https": 19443,
    "s3.port.iceberg": 0,
}
# Its parts talk through sockets with fixed names in /tmp, where two runs would reach each other's.
# The folder in $0 stays in sight, also if it is under /tmp.
OWN_TMP = """
case $0 in /tmp/*) mkdir -p "${0#/tmp/}"; mount --rbind "$0" "${0#/tmp/}" ;; esac
mount --rbind . /tmp; cd /tmp; exec "$@"
"""


class S3:
    endpoint = f"http://{HOST}:{PORTS['s3.port']}"
    tls_endpoint = f"https://{HOST}:{PORTS['s3.port.https']}"
    """Its certificate is signed by `authority`."""
    dead_endpoint = f"http://{HOST}:19001"
    key_id, key = "LIVEKEYID7Q2", "live/Secret+Key4Tz9"

    def __init__(self, folder):
        self.folder, self.authority = folder, Authority("s3")

    @contextlib.contextmanager
    def serving(self):
        credentials = [{"accessKey": self.key_id, "secretKey": self.key}]
        identity = {"name": "tester", "credentials": credentials, "actions": ["Admin"]}
        given = self.authority.issue(HOST) | {"s3.json": json.dumps({"identities": [identity]})}
        for name, text in given.items():
            (self.folder / name).write_text(text)
        options = PORTS | {
            "ip": HOST,
            "ip.bind": HOST,
            "dir": "/tmp",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 2000,  # each bucket takes several
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "s3.json",
            "s3.cert.file": "tls.crt",
            "s3.key.file": "tls.key",
        }
        command = ["unshare", "--mount", "sh", "-ec", OWN_TMP, SEAWEEDFS.prefix]
        command += [conda(SEAWEEDFS, "weed") / "weed", "server", "-s3"]
        command += [f"-{name}={value}" for name, value in options.items()]
        variables = {"HOME": "/tmp", "AWS_EC2_METADATA_DISABLED": "true"}
        with (
            (self.folder / "log").open("wb") as log,
            subprocess.Popen(
                command, cwd=self.folder, env=variables, stdout=log, stderr=log
            ) as weed,
        ):
            try:
                eventually(lambda: self.rclone("touch", ":s3:ready/mark").returncode == 0, 120)
                yield self
            finally:
                weed.kill()

    def rclone(self, *arguments, content=b""):
        variables = {
            "RCLONE_CONFIG": "/dev/null",
            "RCLONE_LOW_LEVEL_RETRIES": "2",
            "RCLONE_S3_PROVIDER": "Other",
            "RCLONE_S3_ENDPOINT": self.endpoint,
            "RCLONE_S3_ACCESS_KEY_ID": self.key_id,
            "RCLONE_S3_SECRET_ACCESS_KEY": self.key,
        }
        command = [conda(RCLONE) / "rclone", *arguments]
        return subprocess.run(command, env=variables, input=content, capture_output=True)

    def bucket(self, name):
        """Makes it."""
        return Bucket(self, name)


class Bucket:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self._run("mkdir", "")

    def spec(self, **more):
        """For `spec.backup.s3`."""
        keys = {"accessKeyId": self.server.key_id, "secretAccessKey": self.server.key}
        return {"endpoint": self.server.endpoint, "bucket": self.name} | keys | more

    def list(self, folder=""):
        """The objects under a folder, by their paths from there."""
        return sorted(self._run("lsf", folder, "-R", "--files-only").decode().splitlines())

    def read(self, path):
        """Of a folder, the bytes of all its objects, one after another."""
        return self._run("cat", path)

    def write(self, path, content):
        self._run("rcat", path, content=content)

    def delete(self, path):
        """An object, or all under a folder."""
        self._run("delete", path)

    def _run(self, verb, path, *options, content=b""):
        done = self.server.rclone(verb, f":s3:{self.name}/{path}", *options, content=content)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout
