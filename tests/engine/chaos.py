"""Spoils one write of a run, and checks that one more run converges.

`python -m tests.engine.chaos [STORY:FAULT ...]` does that at every write.
"""

import contextlib
import itertools
import json
import os
import re
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from moorage.base.objects import Query, dig, labels_of
from moorage.engines.kube.state.record import PART_OF
from tests.engine.chaos_stories import STORIES
from tests.engine.demo import WIDGETS, installed_plugin, start, written
from tests.support import roles
from tests.support.cli import cli
from tests.support.cluster import running_cluster
from tests.support.proxy import Drop, Proxy, Refuse

FAULTS = {
    "kill": None,
    "dropped": Drop(),
    "401": Refuse(401, "Unauthorized", "Unauthorized"),
    "409": Refuse(409, "Conflict", "the object has been modified"),
    "429": Refuse(429, "TooManyRequests", "Too many requests"),
    "503": Refuse(
        503, "ServiceUnavailable", "the server is currently unable to handle the request"
    ),
}
# The transport treats every kind alike, so the real ones get the passing faults in turn.
IN_TURN = "in-turn"
RUNS = [
    *(
        f"{story}:{fault}"
        for story in ("operations", "temporal", "clickhouse")
        for fault in ("kill", IN_TURN)
    ),
    *(f"demo:{fault}" for fault in FAULTS),
]
_COMPARED = (
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "Service",
    "ServiceAccount",
    "NetworkPolicy",
    "Job",
    "Lease",
    "ClickHouseInstallation",
    "ClickHouseKeeperInstallation",
)
# Secret revisions and checksums, which differ with the namespace.
_DIGESTS = re.compile(r'"r[0-9a-f]{15}"|[0-9a-f]{16,}|(?<=-namespaces-)[0-9a-f]{6}')
_numbers = itertools.count()


def objects(cluster, namespace):
    """What two runs must agree on: no ids, times, passwords or Helm history."""
    found = []
    for obj in (obj for kind in _COMPARED for obj in cluster.list(kind, namespace)):
        name = obj["metadata"]["name"]
        if name.startswith("moorage-"):
            record = json.loads(dig(obj, "data", "record.json", default="{}"))
            content = [record.get(key) for key in ("state", "outputs", "manifest", "applying")]
            content += [
                [item["name"] for item in record.get("objects", ())],
                list(record.get("releases", ())),
                [entry["number"] for entry in record.get("journal", ())],
            ]
        elif obj["kind"] in ("Secret", "Job", "Service") or name == "kube-root-ca.crt":
            content = sorted(obj.get("data", ()))
        else:
            content = [obj.get("spec"), obj.get("data"), sorted(obj["metadata"].get("labels", ()))]
        # Each of Helm's revisions may run a schema Job, which is named after it and then expires.
        if not re.match(r"sh\.helm\.release|.*-schema(-\d+){4}$", name):
            text = f"{obj['kind']}/{name}: {json.dumps(content)}"
            found.append(_DIGESTS.sub("", text.replace(namespace, "")))
    statuses = [
        item["metadata"]["labels"]["status"]
        for item in cluster.list("Secret", namespace, owner="helm")
    ]
    crd = cluster.get("CustomResourceDefinition", WIDGETS)
    found += [f"deployed: {statuses.count('deployed')}", f"history: {bool(statuses)}"]
    return sorted([*found, f"crd: {dig(crd, 'spec', 'versions')}"])


def data(cluster, namespace):
    """What must survive: each password, and the identity of each data holder."""
    holders = [
        *cluster.list("PersistentVolumeClaim", namespace),
        *(one for one in cluster.list("Secret", namespace) if PART_OF in labels_of(one)),
    ]
    return {obj["metadata"]["name"]: (obj["metadata"]["uid"], obj.get("data")) for obj in holders}


class Trial:
    def __init__(self, story, cluster, proxy, folder):
        self.story = story
        self.cluster, self.proxy, self.folder = cluster, proxy, folder
        self.expected, self.writes, self.survived = {}, {}, Counter()
        self.run(None, None)

    def run(self, fault, index):
        """All phases in a fresh namespace, each spoilt at its write number `index`."""
        cluster, namespace = self.cluster, f"chaos-{next(_numbers)}"
        self.story.before_install(cluster)
        kept = {}
        for phase, (command, documents) in self.story.phases(namespace).items():
            arguments = [
                *command,
                "--yes",
                written(self.folder, *documents),
                "--kubeconfig",
                self.proxy.kubeconfig,
            ]
            if fault and index < len(self.writes[phase]):
                self.survived[phase] += self._spoilt(arguments, fault, index) == 0
                kept = data(cluster, namespace) | kept
            self.proxy.spoil, self.proxy.requests = lambda request: None, []
            outcome = cli(*arguments)
            where = f"{phase}, after {fault} at write {index}"
            assert outcome.code == 0, f"{where}: {outcome.text}"
            if phase == "install":
                cluster.put_secret("bystander", namespace, {"keeps": "the namespace"})
                self.story.after_install(cluster, namespace)
            self.writes.setdefault(phase, [one for one in self.proxy.requests if one.is_write])
            actual = objects(cluster, namespace)
            expected = self.expected.setdefault(phase, actual)
            extra, lacking = (
                Counter(actual) - Counter(expected),
                Counter(expected) - Counter(actual),
            )
            assert actual == expected, f"{where}: has {list(extra)}, lacks {list(lacking)}"
            if phase != "delete-data":
                before, kept = kept, data(cluster, namespace)
                assert before.items() <= kept.items(), where

    def _spoilt(self, arguments, fault, index):
        count, process = itertools.count(), None

        def kill():
            os.killpg(process.pid, signal.SIGKILL)

        def spoil(request):
            return (
                (FAULTS[fault] or Drop(kill)) if request.is_write and next(count) == index else None
            )

        self.proxy.spoil = spoil
        if fault != "kill":
            code = cli(*arguments).code
        else:
            process = start(*arguments)
            output = process.communicate()[0]
            code = process.returncode
            assert code == -signal.SIGKILL, output
        assert next(count) > index, "the run never reached that write"
        return code


@contextlib.contextmanager
def trial(cluster, folder, story="demo"):
    def kubelet(cluster):
        for pod in cluster.client.find(
            Query("v1", "Pod"), selector=STORIES[story].started_pods, fields="status.phase=Pending"
        ):
            roles.start_pod(cluster, pod)

    with Proxy(cluster, folder) as proxy, cluster.playing(kubelet):
        yield Trial(STORIES[story], cluster, proxy, folder)


def every_write(run):
    """By phase, the number of writes and of spoilt runs that finished regardless."""
    story, _, fault = run.partition(":")
    faults = itertools.cycle(list(FAULTS)[1:] if fault == IN_TURN else [fault])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            installed_plugin(folder)
            if story in ("demo", "operations")
            else contextlib.nullcontext(),
            running_cluster(folder / "sandbox") as cluster,
            trial(cluster, folder, story) as ready,
        ):
            for index in range(max(map(len, ready.writes.values()))):
                ready.run(next(faults), index)
            return {
                phase: (len(writes), ready.survived[phase])
                for phase, writes in ready.writes.items()
            }


def main(names):
    with ProcessPoolExecutor(2) as pool:
        runs = {pool.submit(every_write, name): name for name in names}
        for run in as_completed(runs):
            if failure := run.exception():
                report = f"FAILED: {failure}"
            else:
                report = "converged after each write of " + ", ".join(
                    f"{phase} {count} ({alone} finished regardless)"
                    for phase, (count, alone) in run.result().items()
                )
            sys.stdout.write(f"{runs[run]}: {report}\n")
            sys.stdout.flush()
    return any(run.exception() for run in runs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or RUNS))
