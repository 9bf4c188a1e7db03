"""An installation with backups, and its Jobs, made from its CronJobs as an operator would."""

import contextlib
import hashlib
import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from moorage.blueprint.backups import reported
from moorage.blueprint.workloads import containers_of
from moorage.objects import dig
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
    def __init__(self, node, bucket, folder, namespace, changes=None):
        self.node, self.cluster, self.bucket, self.namespace = node, node.cluster, bucket, namespace
        self.file, self.prefix, self.logs = folder / f"{namespace}.json", f"{namespace}/db", []
        backup = {"s3": bucket.spec(), "schedule": NEVER, "drill": {"enabled": False}}
        spec = {"namespace": namespace, "version": CLICKHOUSE_VERSION, "backup": backup}
        spec["pods"] = {"security": "restricted"}
        self.document = manifest("KubernetesClickHouse", "db", spec)
        enforce(self.cluster, namespace)
        self.change(changes or {})

    def change(self, changes):
        self.document = with_spec(self.document, changes)
        self.file.write_text(json.dumps(self.document))
        return self

    def apply(self):
        self.cluster.run("apply", "--yes", "--timeout", "3m", self.file).expect(0)
        return self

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
        words = ["--host", "chi-db-db-0-0", "--user", user, "--query", query]
        words += ["--port=9440", "--secure"] if "tls" in self.document["spec"] else ["--port=9000"]
        done = container.exec(
            ["env", f"CLICKHOUSE_PASSWORD={password}", "clickhouse-client", *words]
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _password(self, user):
        if user == "default":
            return self.cluster.secret("db-password", self.namespace, "admin-password")
        name = f"db-{user.removeprefix('moorage_')}-password"
        return self.cluster.secret(name, self.namespace, "password")

    def assert_no_secret_shows(self):
        """In a query, in the log of a Job or a server, in the arguments of a client, or in S3."""
        server = self.bucket.server
        secrets = [server.key_id, server.key, *map(self._password, USERS)]
        texts = [
            *self.logs,
            (self.data / "requests").read_text(),
            self.server.containers[0].log.read_text(),
        ]
        texts.append(self.bucket.read(self.prefix).decode(errors="replace"))
        assert "BACKUP" in texts[-3]
        assert "<base_backup>" in texts[-1]
        assert [one for one in secrets for text in texts if one in text] == []

    def queries(self):
        requests = map(json.loads, (self.data / "requests").read_text().splitlines())
        return [words[words.index("--query") + 1] for words in requests]

    def backups(self):
        """The ids of those with a description."""
        paths = self.bucket.list(self.prefix)
        return [path.partition("/")[0] for path in paths if path.endswith("/backup.json")]

    def start(self, task, **variables):
        cron_job = "db-drill" if task == "drill" else "db-backup"
        job = self.cluster.get("CronJob", cron_job, self.namespace)["spec"]["jobTemplate"]
        variables |= {"TASK": task}
        for container in containers_of(job["spec"]["template"]):
            others = [one for one in container["env"] if one["name"] not in variables]
            container["env"] = others + [{"name": k, "value": v} for k, v in variables.items()]
        job["spec"]["backoffLimit"] = 0
        name = f"{task}-{next(_numbers)}-job"
        metadata = {"name": name, "namespace": self.namespace}
        self.cluster.put(job | {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata})
        return name

    def pod(self, job):
        return eventually(lambda: self.node.pods(self.namespace, job))[0]

    def outcome(self, job):
        def ended():
            pods = self.cluster.list("Pod", self.namespace, **{"job-name": job})
            return [one for one in pods if dig(one, "status", "phase") in ("Succeeded", "Failed")]

        (pod,) = eventually(ended, 240)
        status = pod["status"]
        log = "".join(
            self.cluster.kubectl("logs", "-n", self.namespace, f"job/{job}", "-c", one["name"])
            for one in (*status["initContainerStatuses"], *status["containerStatuses"])
            if "terminated" in one["state"]
        )
        self.logs.append(log)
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
