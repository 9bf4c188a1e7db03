"""An installation with backups. `run` makes one Job by hand, for what no command would ask."""

import contextlib
import hashlib
import itertools
import json
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from xml.etree import ElementTree

from moorage.base.objects import Ref, dig
from moorage.blueprint.backups import job_from, reported
from tests.live.images import CLICKHOUSE_VERSION
from tests.support.cluster import eventually
from tests.support.manifests import manifest, with_spec
from tests.support.pod_security import enforce

NEVER = "0 0 29 2 *"
USERS = ("default", "moorage_backup", "moorage_restore")
_numbers = itertools.count()


@dataclass
class Outcome:
    passed: bool
    log: str

    def ok(self):
        assert self.passed, self.log
        return self

    def fails(self, *words):
        """moorage shows the last line."""
        assert not self.passed, self.log
        assert all(word in self.log.splitlines()[-1] for word in words), self.log

    @property
    def backup(self):
        (only,) = reported(self.ok().log)
        return only


class House:
    def __init__(self, node, bucket, folder, namespace, name, changes):
        self.node, self.cluster, self.bucket, self.namespace = node, node.cluster, bucket, namespace
        self.name, self.prefix, self.logs = name, f"{namespace}/{name}", []
        self.file = folder / f"{name}.json"
        backup = {"s3": bucket.spec(), "schedule": NEVER, "drill": {"enabled": False}}
        spec = {"namespace": namespace, "version": CLICKHOUSE_VERSION, "backup": backup}
        spec["pods"] = {"security": "restricted"}
        self.document = manifest("KubernetesClickHouse", name, spec)
        enforce(self.cluster, namespace)
        self.change(changes or {})

    def change(self, changes):
        self.document = with_spec(self.document, changes)
        self.file.write_text(json.dumps(self.document))
        return self

    def apply(self):
        self.cluster.run("apply", "--yes", "--timeout", "3m", self.file).expect(0)
        return self

    def moorage(self, code, *arguments):
        outcome = self.cluster.run(*arguments, self.file).expect(code)
        self.logs.append(outcome.text)
        return outcome

    def told(self, code, *arguments):
        return " ".join(self.moorage(code, *arguments).text.split())

    def backup(self, verb, *flags):
        found = self.moorage(0, "backup", verb, "-o", "json", *flags).json()
        return found["installations"][0]["backups"]

    def create(self, *flags):
        (made,) = self.backup("create", *flags)
        return made

    def restore(self, *flags):
        outcome = self.moorage(0, "restore", "--yes", "-o", "json", *flags).json()
        assert {step["state"] for step in outcome["steps"]} == {"passed"}
        return outcome

    @property
    def server(self):
        return self.node.pods(self.namespace, "chi-")[0]

    @property
    def data(self):
        """The folder of the first server's volume."""
        return Path(self.server.fill_volumes()["data-volume"])

    def sql(self, query, user="default"):
        password = self._password(user)
        container = self.server.containers[0]
        words = ["--host", f"chi-{self.name}-{self.name}-0-0", "--user", user, "--query", query]
        words += ["--port=9440", "--secure"] if "tls" in self.document["spec"] else ["--port=9000"]
        done = container.exec(
            ["env", f"CLICKHOUSE_PASSWORD={password}", "clickhouse-client", *words]
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @contextlib.contextmanager
    def session(self):
        """One connection as `default`. Gives a function that says whether a query passed."""
        password = self._password("default")
        with socket.create_connection((self.server.address, 9000)) as line:
            answers = line.makefile()

            def passes(query):
                request = [["--user", "default", "--query", query], password]
                line.sendall(json.dumps(request).encode() + b"\n")
                return json.loads(answers.readline())[0] == 0

            yield passes

    def restore_until(self, step, *flags):
        """The run is killed as it comes to that step."""
        command = [sys.executable, "-m", "moorage", "restore", "--yes", self.file, *flags]
        command += ["--kubeconfig", self.cluster.kubeconfig]
        with subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, text=True) as process:
            told = ""
            while f"{step}: step " not in told:
                line = process.stdout.readline()
                assert line, told
                told += line
            process.kill()

    def _password(self, user):
        if user == "default":
            return self.cluster.secret(f"{self.name}-password", self.namespace, "admin-password")
        name = f"{self.name}-{user.removeprefix('moorage_')}-password"
        return self.cluster.secret(name, self.namespace, "password")

    def assert_no_secret_shows(self):
        """In a query, a client's arguments, a pod's spec, a log, moorage's output or the bucket."""
        server = self.bucket.server
        secrets = [server.key_id, server.key, *map(self._password, USERS)]
        requests = (self.data / "requests").read_text()
        stored = self.bucket.read(self.prefix).decode(errors="replace")
        pods = [self.cluster.list(kind, self.namespace) for kind in ("Pod", "Job", "CronJob")]
        logs = [one.read_text() for one in self.server.containers[0].log.parents[1].glob("*/*.log")]
        assert "BACKUP" in requests
        assert "<base_backup>" in stored
        assert any("TO S3(" in log for log in logs)
        texts = [requests, stored, json.dumps(pods), *logs, *self.logs]
        assert [one for one in secrets for text in texts if one in text] == []

    def queries(self):
        requests = map(json.loads, (self.data / "requests").read_text().splitlines())
        return [words[words.index("--query") + 1] for words in requests]

    def backups(self):
        """The ids of those with a description."""
        paths = self.bucket.list(self.prefix)
        return [path.partition("/")[0] for path in paths if path.endswith("/backup.json")]

    def start(self, task, **variables):
        cron_job = f"{self.name}-{'drill' if task == 'drill' else 'backup'}"
        name = f"{task}-{next(_numbers)}-job"
        live = self.cluster.get("CronJob", cron_job, self.namespace)
        self.cluster.put(job_from(live, name, variables | {"TASK": task}))
        return name

    def pod(self, job):
        return eventually(lambda: self.node.pods(self.namespace, job))[0]

    def outcome(self, job):
        def ended():
            time.sleep(0.3)
            pods = self.cluster.list("Pod", self.namespace, **{"job-name": job})
            return [one for one in pods if dig(one, "status", "phase") in ("Succeeded", "Failed")]

        (pod,) = eventually(ended, 240)
        status = pod["status"]
        log = "".join(
            self.cluster.client.logs(Ref.of(pod), one["name"], previous=False, lines=1000)
            for one in (*status.get("initContainerStatuses", ()), *status["containerStatuses"])
            if "terminated" in one["state"]
        )
        self.cluster.delete("Job", job, self.namespace)
        return Outcome(status["phase"] == "Succeeded", log)

    def run(self, task, **variables):
        return self.outcome(self.start(task, **variables))

    def hold_after(self, answers):
        """The server answers so many queries. It runs the next one, and stays silent."""
        (self.data / "held").unlink(missing_ok=True)
        (self.data / "hold").write_text(str(answers))

    def await_held(self):
        eventually((self.data / "held").exists)

    def _rewrite(self, backup, name, change):
        """One of its files/, with the description's checksum made to fit. Returns what it held."""
        folder = f"{self.prefix}/{backup}"
        files = {one: self.bucket.read(f"{folder}/files/{one}") for one in ("shards", "tables")}
        old, files[name] = files[name], change(files[name].decode()).encode()
        sums = "".join(
            f"{hashlib.sha256(text).hexdigest()}  {one}\n" for one, text in files.items()
        )
        description = self.bucket.read(f"{folder}/backup.json").decode()
        checksum = json.loads(description)["checksum"]
        description = description.replace(checksum, hashlib.sha256(sums.encode()).hexdigest())
        self.bucket.write(f"{folder}/files/{name}", files[name])
        self.bucket.write(f"{folder}/backup.json", description.encode())
        return old.decode()

    @contextlib.contextmanager
    def listing(self, backup, change):
        """As if the servers had listed other tables."""
        old = self._rewrite(backup, "tables", change)
        try:
            yield
        finally:
            self._rewrite(backup, "tables", lambda text: old)

    def join_as_shards(self, first, second):
        """Makes the second full backup one of two shards, as ON CLUSTER lays them out."""
        data = {one: f"{self.prefix}/{one}/data" for one in (first, second)}
        indexes = [
            ElementTree.fromstring(self.bucket.read(f"{one}/.backup")) for one in data.values()
        ]
        for shard, (index, place) in enumerate(zip(indexes, ("first/", ""), strict=True), start=1):
            for file in index.iter("file"):
                name, stored = file.find("name"), file.find("data_file")
                stored = ElementTree.SubElement(file, "data_file") if stored is None else stored
                stored.text = place + (stored.text or name.text)
                name.text = f"shards/{shard}/replicas/1/{name.text}"
        indexes[1].find("contents").extend(indexes[0].find("contents"))
        paths = (f":s3:{self.bucket.name}/{one}" for one in (data[first], f"{data[second]}/first"))
        assert self.bucket.server.rclone("copy", *paths).returncode == 0
        self.bucket.write(f"{data[second]}/.backup", ElementTree.tostring(indexes[1]))
        tables = self.bucket.read(f"{self.prefix}/{first}/files/tables").decode()
        self._rewrite(second, "tables", lambda text: f"{tables}2{text[1:]}")
        self._rewrite(second, "shards", lambda text: "2\n")
